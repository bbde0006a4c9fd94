"""The stored side of an outside call: who has it, and whether its result still counts."""

from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from threadwork.actions.base import CallSkill
from threadwork.core import inputs
from threadwork.core.state import Activation
from threadwork.errors import NotFoundError
from threadwork.runtime import callbacks
from threadwork.runtime.calls import Call, Result
from threadwork.runtime.runs import LiveRun

if TYPE_CHECKING:
    from threadwork.runtime.runtime import Runtime

_ONE = "run = ? AND step = ? AND worker = ? AND lease = ?"
_DELETE = f"DELETE FROM claims WHERE {_ONE}"
_HAND_ON = f"UPDATE claims SET step = ?, lease = ?, progress = NULL WHERE {_ONE}"
_DELETE_WANTED = f"{_DELETE} AND stopping = 0"
_RESULTS_PER_JOB = 32


class Claims:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._db = runtime, runtime.db
        self._leases = count(1)
        self._wanted: set[int] = set()
        """Leases that hold for certain, as long as the epoch is this one."""
        self._epoch = -1
        self._spent: tuple[int, int, str, int] | None = None
        """The row of the call that this job settles. Its run's next call takes it, which spares a write."""
        self._results: list[tuple[Call, Result]] = []
        self._job = partial(self._settle_each, self._results)
        """The job that was posted last, and above it the results that it will settle."""

    def claim(self, run: LiveRun, step: Activation, request: CallSkill) -> None:
        runtime = self._runtime
        key = run.effect_id(step.number) if step.key is None else runtime.keys.for_context(run, step)
        call = Call(next(self._leases), run, step, step.attempts, request.name, request.arguments, key)
        if self._epoch != runtime.commits.epoch:
            self._epoch, self._wanted = runtime.commits.epoch, set()
        self._wanted.add(call.lease)
        if (spent := self._spent) is not None and spent[0] == run.number:
            self._spent = None
            self._db.write(_HAND_ON, (step.number, call.lease, *spent))
        else:
            self._db.write(
                "INSERT INTO claims (run, step, worker, lease) VALUES (?, ?, ?, ?)",
                (run.number, step.number, runtime.workers.id, call.lease),
            )
        runtime.flow.feed(run, inputs.Began(step.number, holds="call"))
        runtime.calls.start_after_commit(call)

    def settle_soon(self, call: Call, result: Result) -> None:
        """One run's results that come in a row share a job, and so a row of its journal."""
        commits, results = self._runtime.commits, self._results
        has_room = 0 < len(results) < _RESULTS_PER_JOB and results[0][0].run is call.run
        if has_room and commits.is_last_in_line(self._job):
            results.append((call, result))
            return
        self._results = [(call, result)]
        self._job = partial(self._settle_each, self._results)
        commits.post(self._job)

    def _settle_each(self, results: list[tuple[Call, Result]]) -> None:
        if len(results) > 1:
            self._runtime.commits.on_rollback(partial(self._split, results))
        for call, result in results:
            self._runtime.calls.mask_anew(call, result)
            self.settle(call, result)
            self._runtime.flow.react()  # One result may stop the call that brought the next.

    def _split(self, results: list[tuple[Call, Result]]) -> None:
        """Gives each a job of its own, so that one that cannot be stored fails alone."""
        for each in results[1:]:
            self._runtime.commits.post(partial(self._settle_each, [each]))
        del results[1:]

    def settle(self, call: Call, result: Result) -> None:
        """What follows a call. A result whose lease was taken over is only evidence."""
        runtime, step = self._runtime, call.step.number
        claim = (call.run.number, step, runtime.workers.id, call.lease)
        if wanted := (self._epoch == runtime.commits.epoch and call.lease in self._wanted):
            self._wanted.remove(call.lease)
            if type(result) is inputs.Succeeded and not call.has_record:
                self._go_on(call, claim, result)
                return
            self._db.write(_DELETE, claim)
        else:
            wanted = self._db.execute(_DELETE_WANTED, claim) > 0
        stopping = not wanted and self._db.execute(_DELETE, claim)
        if call.has_record and (wanted or stopping) and not isinstance(result, inputs.Lost):
            callbacks.drop_report(runtime, call)
            if isinstance(result, inputs.Succeeded):
                runtime.calls.leftovers.forget(call.run.number, step)
        runtime.calls.vacate(call)
        runtime.backlog.fill(call.skill)
        try:
            run = runtime.runs.get(call.run.number)
        except NotFoundError:
            return
        if wanted:
            runtime.flow.feed(run, result)
            return
        if isinstance(result, inputs.Succeeded):
            runtime.flow.feed(run, inputs.Note(step, "late_result", {"output": result.output}))
        if stopping:
            self.stopped(run, step)

    def _go_on(self, call: Call, claim: tuple[int, int, str, int], result: inputs.Succeeded) -> None:
        runtime = self._runtime
        runtime.calls.vacate(call)
        self._spent = claim
        try:
            runtime.backlog.fill(call.skill)
            runtime.flow.feed(runtime.runs.get(claim[0]), result)
            runtime.flow.react()
        finally:
            spent, self._spent = self._spent, None
        if spent is not None:
            self._db.write(_DELETE, spent)

    def stop(self, run: LiveRun, step: int) -> bool:
        """Asks whoever makes the step's call to stop. False if there is no call."""
        runtime = self._runtime
        row = self._db.one(
            "UPDATE claims SET stopping = 1 WHERE run = ? AND step = ? RETURNING worker, lease",
            (run.number, step),
        )
        if row is not None and row[0] == runtime.workers.id:
            self._wanted.discard(row[1])
            runtime.commits.after_commit(lambda: runtime.calls.cancel(row[1]))
        return row is not None

    def stopped(self, run: LiveRun, step: int) -> None:
        self._runtime.permits.release(run, step)
        self._runtime.flow.feed(run, inputs.Stopped(step))

    def follow_other_processes(self) -> None:
        """Stops the calls that another process has abandoned, or taken over."""
        runtime = self._runtime
        if leases := runtime.calls.leases():
            wanted = self._db.column(
                "SELECT lease FROM claims WHERE worker = ? AND stopping = 0", (runtime.workers.id,)
            )
            for lease in leases.difference(wanted):
                runtime.calls.cancel(lease)

    def release_all(self, worker: str, *, crashed: bool) -> None:
        runtime = self._runtime
        self._wanted.clear()
        rows = self._db.all("DELETE FROM claims WHERE worker = ? RETURNING run, step, stopping", (worker,))
        for number, step, stopping in sorted(rows):
            if stopping:
                self.stopped(runtime.runs.get(number), step)
            else:
                runtime.flow.feed(runtime.runs.get(number), inputs.Lost(step, crashed))
