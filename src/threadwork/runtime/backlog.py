"""Effects that wait for a process to take them up, and how this one does."""

from typing import TYPE_CHECKING

from threadwork.actions.base import CallSkill
from threadwork.core import inputs
from threadwork.core.state import Activation
from threadwork.runtime.effects import MAX_PER_JOB
from threadwork.runtime.runs import LiveRun

if TYPE_CHECKING:
    from threadwork.runtime.runtime import Runtime

ANY_PROCESS = ""


class Backlog:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._db = runtime, runtime.db
        self._lines: set[str] = set()
        """The skills of this process for which effects may be in line."""
        self._sweep_is_posted = False

    def call_or_add(self, run: LiveRun, step: Activation, call: CallSkill, *, jump_line: bool) -> None:
        runtime = self._runtime
        in_turn = jump_line or call.name not in self._lines
        serves = runtime.workers.serves(run)
        if serves and not runtime.skill_fit.fits(run.version, call.name):
            self._store(run, step, call.name, "parked")
        elif in_turn and serves and runtime.calls.room(call.name):
            if (admitted := runtime.outbound.step_calls.admit(run, step, call)) is not None:
                runtime.claims.claim(run, step, admitted)
        else:
            self.add(run, step, call.name)

    def add(self, run: LiveRun, step: Activation, skill: str = ANY_PROCESS, *, paused: bool = False) -> None:
        runtime = self._runtime
        state = "paused" if paused else "ready" if not skill or runtime.workers.has(skill) else "parked"
        self._store(run, step, skill, state)

    def _store(self, run: LiveRun, step: Activation, skill: str, state: str) -> None:
        runtime = self._runtime
        self._db.execute(
            "INSERT INTO backlog (run, step, skill, state) VALUES (?, ?, ?, ?)",
            (run.number, step.number, skill, state),
        )
        if state != "ready":
            runtime.flow.feed(run, inputs.Parked(step.number))
        elif skill == ANY_PROCESS:
            self.sweep_soon()
        elif skill in runtime.calls.skills and runtime.workers.serves(run):
            self._lines.add(skill)

    def remove(self, run: LiveRun, step: int) -> None:
        self._db.execute("DELETE FROM backlog WHERE run = ? AND step = ?", (run.number, step))

    def unpause(self, workflow: int) -> None:
        self._db.execute(
            "UPDATE backlog SET state = 'ready'"
            " WHERE state = 'paused' AND (SELECT workflow FROM runs WHERE number = run) = ?",
            (workflow,),
        )
        self.sweep_soon()

    def park_unserved(self) -> None:
        """After a worker has gone: runs that need what only it had are now waiting."""
        rows = self._db.all(
            "UPDATE backlog SET state = 'parked' WHERE state = 'ready' AND skill <> ''"
            " AND skill NOT IN (SELECT skill FROM worker_skills) RETURNING run, step"
        )
        for run, step in rows:
            self._runtime.flow.feed(self._runtime.runs.get(run), inputs.Parked(step))

    def has_work(self) -> bool:
        """For this process."""
        return any(self._next(skill, 1) for skill in self._takeable())

    def sweep_soon(self) -> None:
        if not self._sweep_is_posted and self._runtime.workers.accepting:
            self._sweep_is_posted = True
            self._runtime.commits.post(self.sweep)

    def sweep(self) -> None:
        self._sweep_is_posted = False
        for skill in self._takeable():
            self._take(skill)

    def fill(self, skill: str) -> None:
        """After a call has ended, the next in line takes its place."""
        if skill in self._lines and self._runtime.workers.accepting:
            self._take(skill)

    def _takeable(self) -> list[str]:
        return [ANY_PROCESS, *self._runtime.calls.skills] if self._runtime.workers.accepting else []

    def _take(self, skill: str) -> None:
        runtime = self._runtime
        room = runtime.calls.room(skill) if skill else MAX_PER_JOB + 1
        limit = max(0, min(room, runtime.effects.allowance))
        rows = self._next(skill, limit + 1)
        if len(rows) > limit:
            self._lines.add(skill)
            if room > limit:
                self.sweep_soon()
        elif skill in self._lines:
            self._lines.remove(skill)
            runtime.commits.on_rollback(lambda: self._lines.add(skill))
        for number, step_number in rows[:limit]:
            run = runtime.runs.get(number)
            self.remove(run, step_number)
            if (step := run.state.steps[step_number]).phase in ("requested", "parked"):
                runtime.effects.start(run, step, from_backlog=True)

    def _next(self, skill: str, limit: int) -> list[tuple[int, int]]:
        condition, roots = self._runtime.workers.focus_condition()
        if unfit := self._runtime.skill_fit.unfit_versions(skill):
            # Once parked, they are left for another process.
            version = "(SELECT version FROM runs WHERE number = run)"
            condition += f" AND (state = 'ready' OR {version} NOT IN ({', '.join(map(str, unfit))}))"
        return self._db.all(
            f"SELECT run, step FROM backlog WHERE skill = ? AND state <> 'paused'{condition}"
            " ORDER BY number LIMIT ?",
            (skill, *roots, limit),
        )
