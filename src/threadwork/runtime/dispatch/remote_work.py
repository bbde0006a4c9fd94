"""Remote work that outlived its step, as when a run is cancelled while no process makes its call."""

import asyncio
from functools import partial
from typing import Any

import msgspec

from threadwork.runtime.commits import log
from threadwork.runtime.dispatch.call_rows import RecordRows
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers
from threadwork.skills.base import Skill
from threadwork.skills.secrets import Secrets

_FINISH_SECONDS = 5
_UNATTENDED = """
    SELECT run, step, skill, memory FROM call_records AS kept
    WHERE memory IS NOT NULL AND skill IN (SELECT skill FROM worker_skills WHERE worker = ?)
    AND NOT EXISTS (SELECT 1 FROM claims WHERE claims.run = kept.run AND claims.step = kept.step)
"""


class RemoteWork:
    def __init__(
        self, storage: Storage, workers: Workers, secrets: SecretStore, record_rows: RecordRows, hooks: Hooks
    ) -> None:
        self._db, self._commits, self._runs, self._workers = (
            storage.db,
            storage.commits,
            storage.runs,
            workers,
        )
        self._secrets, self._record_rows, self._hooks = secrets, record_rows, hooks
        self._tasks: dict[tuple[int, int], asyncio.Task[None]] = {}

    def sweep(self) -> None:
        if not self._workers.accepting:
            return
        with self._runs.reading():
            for number, step, name, memory in self._db.all(_UNATTENDED, (self._workers.id,)):
                run = self._runs.get(number)
                if run.state.steps[step].live:
                    continue
                secrets = self._secrets.for_call(run.row.workspace, run.id)
                # After the reads. The skill may have been unloaded, which the store learns a little later.
                if (number, step) not in self._tasks and (skill := self._hooks.skills.get(name)) is not None:
                    work = self._abandon(run, step, skill, msgspec.json.decode(memory), secrets)
                    self._tasks[number, step] = asyncio.create_task(work)

    async def finish(self) -> None:
        """What is not done in time is left for the next process."""
        if tasks := [*self._tasks.values()]:
            await asyncio.wait(tasks, timeout=_FINISH_SECONDS)
        for task in tasks:
            task.cancel()

    async def _abandon(self, run: LiveRun, step: int, skill: Skill, memory: Any, secrets: Secrets) -> None:
        try:
            await skill.abandon(memory, secrets.get)
        except Exception as error:
            why = secrets.scrub(str(error))
            log.warning("the skill '%s' could not stop its work for run %s: %s", skill.name, run.id, why)
        self._commits.post(partial(self._record_rows.forget, run.number, step))
        del self._tasks[run.number, step]
