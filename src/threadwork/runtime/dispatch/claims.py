"""The stored side of an outside call: who has it, and whether its result still counts."""

from functools import partial
from itertools import count

from threadwork.actions.base import CallSkill
from threadwork.core import inputs
from threadwork.core.state import StepRun
from threadwork.errors import NotFoundError
from threadwork.runtime.dispatch.call_records import CallRecords
from threadwork.runtime.dispatch.call_rows import Call, Result
from threadwork.runtime.dispatch.calls import Calls
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.limits.idempotency_keys import IdempotencyKeys
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers

_RESULTS_PER_JOB = 32


class Claims:
    def __init__(
        self,
        storage: Storage,
        dispatcher: Dispatcher,
        workers: Workers,
        calls: Calls,
        records: CallRecords,
        keys: IdempotencyKeys,
        hooks: Hooks,
    ) -> None:
        self._commits, self._runs, self._dispatcher = storage.commits, storage.runs, dispatcher
        self._workers, self._calls, self._records = workers, calls, records
        self._keys, self._hooks = keys, hooks
        self._rows = records.claims
        self._leases = count(1)
        self._wanted: set[int] = set()
        """Leases that hold for certain, as long as the epoch is this one."""
        self._epoch = -1
        self._results: list[tuple[Call, Result]] = []
        self._job = partial(self._settle_each, self._results)
        """The job that was posted last, and above it the results that it will settle."""

    def claim(self, run: LiveRun, step: StepRun, request: CallSkill) -> None:
        effect_id = run.effect_id(step.number)
        key = effect_id if step.key is None else self._keys.for_context(run, step)
        lease = next(self._leases)
        row = run.number, step.number, self._workers.id, lease
        call = Call(
            lease,
            run,
            step,
            step.attempts,
            request.name,
            request.arguments,
            effect_id,
            key,
            row,
            self.settle_soon,
        )
        if self._epoch != self._commits.epoch:
            self._epoch, self._wanted = self._commits.epoch, set()
        self._wanted.add(call.lease)
        self._rows.add(call)
        self._dispatcher.apply(run, inputs.Began(step.number, holds="call"))
        self._calls.start_after_commit(call)

    def settle_soon(self, call: Call, result: Result) -> None:
        """One run's results that come in a row share a job, and so a row of its journal."""
        commits, results = self._commits, self._results
        has_room = results and results[0][0].run is call.run and len(results) < _RESULTS_PER_JOB
        if has_room and commits.is_last_in_line(self._job):
            results.append((call, result))
            return
        self._results = [(call, result)]
        self._job = partial(self._settle_each, self._results)
        commits.post(self._job)

    def _settle_each(self, results: list[tuple[Call, Result]]) -> None:
        if len(results) > 1:
            self._commits.on_rollback(partial(self._split, results))
        for call, result in results:
            if call.mask_epoch != self._commits.epoch:
                self._calls.mask_anew(call, result)
            self.settle(call, result)
            for point in self._hooks.result_settled:
                point(call, result)
            if len(results) > 1:
                self._dispatcher.react()  # One result may stop the call that brought the next.

    def _split(self, results: list[tuple[Call, Result]]) -> None:
        """Gives each a job of its own, so that one that cannot be stored fails alone."""
        for each in results[1:]:
            self._commits.post(partial(self._settle_each, [each]))
        del results[1:]

    def settle(self, call: Call, result: Result) -> None:
        """What follows a call. A result whose lease was taken over is only evidence."""
        step = call.step.number
        stopping: int | None
        self._calls.vacate(call)
        if self._epoch == self._commits.epoch and call.lease in self._wanted:
            self._wanted.remove(call.lease)
            if type(result) is inputs.Succeeded and not call.has_record:
                self._rows.free_while(call, self._follow_success, result)
                return
            self._rows.delete(call)
            stopping = 0
        else:
            stopping = self._rows.take(call)
        if call.has_record and stopping is not None and not isinstance(result, inputs.Lost):
            self._records.close(call, succeeded=isinstance(result, inputs.Succeeded))
        for react in self._hooks.call_ended:
            react(call.skill)
        try:
            run = self._runs.get(call.run.number)
        except NotFoundError:
            return
        if stopping == 0:
            self._dispatcher.apply(run, result)
            return
        if isinstance(result, inputs.Succeeded):
            self._dispatcher.apply(run, inputs.Note(step, "late_result", {"output": result.output}))
        if stopping:
            self.stopped(run, step)

    def _follow_success(self, call: Call, result: Result) -> None:
        for react in self._hooks.call_ended:
            react(call.skill)
        self._dispatcher.apply(self._runs.get(call.run.number), result)
        self._dispatcher.react()

    def stop(self, run: LiveRun, step: int) -> bool:
        """Asks whoever makes the step's call to stop. False if there is no call."""
        row = self._rows.mark_stopping(run.number, step)
        if row is not None and row[0] == self._workers.id:
            self._wanted.discard(row[1])
            self._commits.after_commit(lambda: self._calls.cancel(row[1]))
        return row is not None

    def stopped(self, run: LiveRun, step: int) -> None:
        for react in self._hooks.step_stopped:
            react(run, step)
        self._dispatcher.apply(run, inputs.Stopped(step))

    def follow_other_processes(self) -> None:
        """Stops the calls that another process has abandoned, or taken over."""
        if leases := self._calls.leases():
            for lease in leases.difference(self._rows.wanted_leases(self._workers.id)):
                self._calls.cancel(lease)

    def release_all(self, worker: str, crashed: bool) -> None:
        self._wanted.clear()
        for number, step, stopping in sorted(self._rows.take_all(worker)):
            if stopping:
                self.stopped(self._runs.get(number), step)
            else:
                self._dispatcher.apply(self._runs.get(number), inputs.Lost(step, crashed))
