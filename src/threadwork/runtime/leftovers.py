"""Remote work that outlived its step, as when a run is cancelled while no process makes its call."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from threadwork.runtime.commits import log
from threadwork.runtime.runs import LiveRun
from threadwork.skills.base import Skill

if TYPE_CHECKING:
    from threadwork.runtime.runtime import Runtime

_FINISH_SECONDS = 5
_UNATTENDED = """
    SELECT run, step, skill, memory FROM call_records AS kept
    WHERE memory IS NOT NULL AND skill IN (SELECT skill FROM worker_skills WHERE worker = ?)
    AND NOT EXISTS (SELECT 1 FROM claims WHERE claims.run = kept.run AND claims.step = kept.step)
"""


class Leftovers:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._tasks: dict[tuple[int, int], asyncio.Task[None]] = {}

    def sweep(self) -> None:
        runtime = self._runtime
        if not runtime.workers.accepting:
            return
        with runtime.reading():
            for number, step, name, memory in runtime.db.all(_UNATTENDED, (runtime.workers.id,)):
                run = runtime.runs.get(number)
                if (number, step) not in self._tasks and not run.state.steps[step].live:
                    work = self._abandon(run, step, runtime.calls.skills[name], msgspec.json.decode(memory))
                    self._tasks[number, step] = asyncio.create_task(work)

    async def finish(self) -> None:
        """What is not done in time is left for the next process."""
        if tasks := [*self._tasks.values()]:
            await asyncio.wait(tasks, timeout=_FINISH_SECONDS)
        for task in tasks:
            task.cancel()

    def forget(self, run: int, step: int) -> None:
        self._runtime.db.execute(
            "UPDATE call_records SET memory = NULL WHERE run = ? AND step = ?", (run, step)
        )

    async def _abandon(self, run: LiveRun, step: int, skill: Skill, memory: Any) -> None:
        secrets = self._runtime.secrets.for_call(run.origin.workspace)
        try:
            await skill.abandon(memory, secrets.get)
        except Exception as error:
            why = secrets.scrub(str(error))
            log.warning("the skill '%s' could not stop its work for run %s: %s", skill.name, run.id, why)
        self._runtime.commits.post(partial(self.forget, run.number, step))
        del self._tasks[run.number, step]
