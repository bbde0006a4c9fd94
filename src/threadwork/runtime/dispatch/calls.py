"""The skill calls that this process is making."""

import asyncio
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from threadwork.core import inputs
from threadwork.core.naming import step_name
from threadwork.core.records import Cause
from threadwork.core.scope import upstream
from threadwork.core.state import StepRun
from threadwork.net.failures import DeliveryError
from threadwork.runtime.batches import Job
from threadwork.runtime.commits import CommitLoop, log
from threadwork.runtime.dispatch.call_records import CallRecords, StoredRecord
from threadwork.runtime.dispatch.call_rows import BLANK_CONTEXT, Call, Result
from threadwork.runtime.dispatch.progress import CallProgress
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.observer import CALL_TASK, traceparent
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.secrets import SecretStore
from threadwork.skills.base import Context, PermanentError, SkillError
from threadwork.skills.failures import CallLostError, explain, storable
from threadwork.skills.secrets import Secrets
from threadwork.store.database import OutOfReachError

_RESULTS = "results"
"""The group of the jobs that store them."""


class Calls:
    def __init__(
        self,
        commits: CommitLoop,
        secrets: SecretStore,
        records: CallRecords,
        progress: CallProgress,
        hooks: Hooks,
    ) -> None:
        self._commits, self.secrets, self._records, self._progress = commits, secrets, records, progress
        self._loop = asyncio.get_running_loop()
        self.skills = hooks.skills
        self.on_progress: Callable[[str, str, str], None] | None = None
        """Is given the run's id, the step's name and the text."""
        self.traced = False
        self.occupied: defaultdict[str, set[int]] = defaultdict(set)
        """By skill, the leases that are claimed and not yet settled."""
        self._tasks: dict[int, asyncio.Task[Any]] = {}
        self._line: deque[Call] | None = None
        """The calls that have no task yet. None is left after a turn of the event loop."""
        self._variables = copy_context()
        self._quick: set[str] = set()
        """The skills whose last call at the head of a line ended without having to wait."""

    def __len__(self) -> int:
        return len(self._tasks) + len(self._line or ())

    def room(self, skill: str) -> int:
        if skill not in self.skills:
            return 0
        room = self.skills[skill].capacity - len(self.occupied[skill])
        return max(0, room)

    def mask_anew(self, call: Call, result: Result) -> None:
        """Inside a job, where the secrets are known for certain: one may have been set during the call."""
        mask = self.secrets.mask(call.run.row.workspace)
        if mask is not call.secrets.mask and not isinstance(result, inputs.Lost):
            result.output = mask.scrub(result.output)
            if isinstance(result, inputs.Failed):
                result.message = mask.scrub(result.message)

    def leases(self) -> set[int]:
        return {*self._tasks, *(call.lease for call in self._line or ())}

    def cancel(self, lease: int) -> None:
        """Asks once: a second cancellation would abandon a thread that still holds its permits."""
        self._disperse()
        task = self._tasks.get(lease)
        if task is not None and not task.cancelling():
            task.cancel()

    async def wait(self, timeout_seconds: float) -> None:
        self._disperse()
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=timeout_seconds)

    def interrupt(self) -> None:
        """The first time, each call is stopped. The second, those that will not stop are abandoned."""
        self._disperse()
        for task in self._tasks.values():
            task.cancel()

    async def close_skills(self) -> None:
        skills = self.skills.values()
        endings = await asyncio.gather(*(skill.close() for skill in skills), return_exceptions=True)
        for skill, error in zip(skills, endings, strict=True):
            if error is not None:
                log.warning("the skill '%s' failed to close: %s", skill.name, type(error).__name__)

    def start(self, calls: list[Call]) -> None:
        """A task costs more than a quick call, so those of one commit line up behind the first."""
        if self._line is None:
            self._variables = copy_context()
        for call in calls:
            if call.callee.reads_context:
                call.context = self._context(call, call.secrets)
            if self._line is None and len(calls) > 1:
                self._line = deque()
                self._give_task(call, self._line)
                self._loop.call_soon(self._disperse)
            elif self._line is not None and call.skill in self._quick:
                self._line.append(call)
            else:
                self._give_task(call, None)

    def _disperse(self) -> None:
        """Those still in line get a task each: the call ahead of them has to wait, or left its mark."""
        line, self._line = self._line, None
        while line:
            self._give_task(line.popleft(), None)

    def _give_task(self, call: Call, line: deque[Call] | None) -> None:
        current = [call]
        # A callback, because a task that is cancelled before it has begun runs none of its code.
        cut_short = partial(self._cut_short, current)
        # Not through the loop's task factory: an eager one would end a quick call before it is listed.
        task = self._tasks[call.lease] = asyncio.Task(
            self._make_each(current, line, cut_short),
            loop=self._loop,
            name=CALL_TASK + call.effect_id,
            context=self._variables.copy(),
        )
        task.add_done_callback(cut_short)

    async def _make_each(
        self, current: list[Call], line: deque[Call] | None, cut_short: Callable[..., None]
    ) -> None:
        """A result is posted from here, a turn of the event loop sooner than a callback could."""
        call, tasks, post = current[0], self._tasks, self._commits.post
        task = tasks[call.lease]
        variables, holders = ([*copy_context().items()], _holders(task)) if line is not None else ([], 0)
        result: Result
        while True:
            try:
                work = call.callee.call(call.arguments, call.context)
                if call.callee.calls_out:  # A function's own code expects no pause but an `await`.
                    work = self._commits.yielding(work)
                output = call.secrets.scrub(await work)
                result = inputs.Succeeded(call.step.number, call.attempt, output)
            except Exception as error:
                result = _failure(call, error)
            # The next call must not meet this one's context variables, cancellation or state kept by task.
            goes_on = line and not task.cancelling() and _holders(task) == holders and _are_set(variables)
            if line is not None:
                (self._quick.add if line is self._line else self._quick.discard)(call.skill)
            del tasks[call.lease]
            call.has_ended, call.context = True, BLANK_CONTEXT  # It refers back to the call.
            post(partial(call.settle, call, result), _RESULTS)
            if not line or not goes_on:
                break
            call = current[0] = line.popleft()
            tasks[call.lease] = task
            task.set_name(CALL_TASK + call.effect_id)
        task.remove_done_callback(cut_short)

    def _context(self, call: Call, secrets: Secrets) -> Context:
        return Context(
            effect_id=call.effect_id,
            attempt=call.attempt,
            idempotency_key=call.idempotency_key,
            run_id=call.run.id,
            input=call.run.state.input,
            upstream=upstream(call.run.core, call.step, partial(self._is_committed, call.run)),
            secrets=secrets.get,
            report=partial(self._report, call, secrets),
            record=StoredRecord(self._records, call),
            traceparent=traceparent(call.run, call.step.number) if self.traced else None,
            mask=secrets.mask,
        )

    def _is_committed(self, run: LiveRun, step: StepRun) -> bool:
        """A running call must not act on a parallel step's output that a crash could still take back."""
        assert run.finished_in is not None
        return step.number in run.finished_in and run.finished_in[step.number] <= self._commits.on_disk

    def _report(self, call: Call, secrets: Secrets, text: str) -> None:
        text = secrets.scrub(text)
        self._progress.note(call, text)
        if self.on_progress is not None:
            self.on_progress(call.run.id, step_name(call.run.core, call.step), text)

    def _cut_short(self, current: list[Call], task: asyncio.Task[Any]) -> None:
        call = current[0]
        del self._tasks[call.lease]
        error = None if task.cancelled() else task.exception()
        result = inputs.Lost(call.step.number, crashed=False) if error is None else _failure(call, error)
        call.has_ended, call.context = True, BLANK_CONTEXT
        self._commits.post(partial(call.settle, call, result), _RESULTS)


def run_of_result(job: Job) -> int | None:
    """Its number, if the job stores a call's result."""
    call = next(iter(getattr(job.work, "args", ())), None)
    return call.run.number if isinstance(call, Call) else None


def _holders(task: asyncio.Task[Any]) -> int:
    return sys.getrefcount(task) + weakref.getweakrefcount(task)


def _are_set(variables: list[tuple[ContextVar[Any], Any]]) -> bool:
    """Whether the current context holds these very values, and no others."""
    context = copy_context()
    for variable, value in variables:
        if context.get(variable) is not value:
            return False
    return len(context) == len(variables)


def _failure(call: Call, error: BaseException) -> inputs.Failed | inputs.Lost:
    step, secrets = call.step.number, call.secrets
    if isinstance(error, CallLostError):
        return inputs.Lost(step, error.crashed, error.why)
    if isinstance(error, OutOfReachError):  # No fault of the call's, so it uses no attempt.
        return inputs.Lost(step, why=storable(secrets.scrub(str(error))))
    if isinstance(error, DeliveryError):
        cause = Cause("delivery_failed", error.reason, permanent=error.permanent)
        message, output = storable(secrets.scrub(str(error))), secrets.scrub(error.output)
        return inputs.Failed(step, call.attempt, cause, message, output, error.reach, error.retry_after_ms)
    cause = Cause("step_failed", permanent=isinstance(error, PermanentError))
    failed = inputs.Failed(step, call.attempt, cause, storable(secrets.scrub(explain(error))))
    if isinstance(error, SkillError):
        failed.delivery, failed.retry_after_ms = error.delivery, error.retry_after_ms
    return failed
