"""The commit loop: all jobs that are ready go into one transaction, and each can fail alone.

A batch runs from its BEGIN to its COMMIT within one turn of the event loop. So a read elsewhere in the
process never sees what is uncommitted, and the inputs that arrive during one sync form the next batch.

A job that fails is rolled back to a savepoint. Jobs that seldom fail, as the engine's own, go without one:
if one does, the batch is rolled back and run again with them. So a job may run twice, and commits once.
One that meets a long expression is rolled back too, and runs again when the `Evaluator` has the result.

If the connection is lost during a commit, nothing else runs until the database says whether it was made.
"""

import asyncio
import gc
import logging
import random
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, Protocol, TypeVar

import msgspec

from threadwork.errors import StoreError
from threadwork.expr.budget import PATIENCE
from threadwork.expr.long_evaluations import PutOff
from threadwork.runtime.changes import Changes
from threadwork.runtime.clock import Clock
from threadwork.runtime.evaluator import Evaluator
from threadwork.runtime.seams import Seams
from threadwork.store.database import BUSY_TIMEOUT_MS, CommitInDoubtError, Database

T = TypeVar("T")

MAX_QUEUED_JOBS = 10_000
"""Past this, `submit` waits. The engine's own jobs are bounded by the running calls."""
_RESOLVE_SECONDS = 0.25
_WARY_MS = 60_000
"""After a job is put off, all have savepoints: a batch's rollback drops other runs' paused turns."""

log = logging.getLogger("threadwork")


class CommitPoints(Protocol):
    """The part of `Hooks` that the commit loop calls."""

    before_batch: list[Callable[[], object]]
    end_of_job: list[Callable[[], object]]
    committing: list[Callable[[], object]]
    committed: list[Callable[[], object]]
    foreign_commit: list[Callable[[], object]]


class _Job(msgspec.Struct):
    work: Callable[[], Any]
    answer: "asyncio.Future[Any] | None"
    has_savepoint: bool
    at_ms: int | None = None
    """Of one that was put off: when it first ran, which is its time until it has its result."""


def _nothing() -> None:
    pass


class CommitLoop:
    def __init__(
        self, db: Database, clock: Clock, changes: Changes, points: CommitPoints, seams: Seams
    ) -> None:
        self._db, self.clock, self.changes, self._points = db, clock, changes, points
        self._loop = seams.scheduler or asyncio.get_running_loop()
        self._context = copy_context()
        """Or whoever posts a batch's first job would pass their context variables to all that it starts."""
        self.evaluator = Evaluator(self._loop, seams.tuning.work_per_job // 2, self._use_evaluation)
        self._context.run(PATIENCE.set, self.evaluator.evaluations)
        self._jobs: deque[_Job] = deque()
        self._room = asyncio.Event()
        self._scheduled: asyncio.Handle | None = None
        self._busy_since: float | None = None
        self._retrying = self._wary_until_ms = 0
        self._in_doubt: list[_Job] = []
        self.closed = False
        self.tuning = seams.tuning
        self._after_commit: list[Callable[[], object]] = []
        self._on_rollback: list[Callable[[], object]] = []
        self._foreign_commits = db.foreign_commits()
        self.now = clock.now()
        """The time of the job that is running."""
        self.failures = 0
        """How often the store has failed a job."""
        self.epoch = 0
        """What was read in an earlier epoch may be out of date: another process wrote, or a job failed."""

    @property
    def idle(self) -> bool:
        return not self._jobs and not self._retrying and not self._in_doubt and self.evaluator.idle

    @property
    def is_sure(self) -> bool:
        """Whether what the jobs have left in memory is known to be on disk. Ask between batches."""
        return not self._in_doubt and not self.closed

    async def submit(self, work: Callable[[], T], *, seldom_fails: bool = False) -> T:
        """Runs `work` in a transaction, and returns what it returns once that is on disk."""
        while len(self._jobs) >= MAX_QUEUED_JOBS:
            self._room.clear()
            await self._room.wait()
        if self.closed:
            raise StoreError("the engine is closed")
        answer: asyncio.Future[T] = self._loop.create_future()
        self._jobs.append(_Job(work, answer, not seldom_fails))
        self._schedule()
        return await answer

    def post(self, work: Callable[[], object]) -> None:
        """A job that nobody waits for. If the store fails it, it is tried again."""
        if not self.closed:
            self._jobs.append(_Job(work, None, False))
            if self._scheduled is None:
                self._schedule()

    def is_last_in_line(self, work: Callable[[], object]) -> bool:
        return bool(self._jobs) and self._jobs[-1].work is work

    def after_commit(self, callback: Callable[[], object]) -> None:
        self._after_commit.append(callback)

    def on_rollback(self, callback: Callable[[], object]) -> None:
        self._on_rollback.append(callback)

    def invalidate(self) -> None:
        """Starts a new epoch, after a change to something that is cached by epoch."""
        self.epoch += 1

    def look_for_foreign_commits(self) -> None:
        seen, self._foreign_commits = self._foreign_commits, self._db.foreign_commits()
        if seen != self._foreign_commits:
            self.invalidate()
            for callback in self._points.foreign_commit:
                self._loop.call_soon(self._unless_closed, callback)

    def close(self) -> None:
        self.evaluator.close()
        self.closed = True
        self._unschedule()
        self._fail([*self._in_doubt, *self._jobs], StoreError("the engine is closed"))
        self._jobs.clear()
        self._room.set()

    def _unless_closed(self, callback: Callable[[], object]) -> None:
        # A store that was out of reach counts as changed when it is back, so the callback comes again.
        if not self.closed:
            with suppress(StoreError):
                callback()

    def _schedule(self) -> None:
        if self._scheduled is None:
            self._scheduled = self._loop.call_soon(self._run, context=self._context)

    def _unschedule(self) -> None:
        if self._scheduled is not None:
            self._scheduled.cancel()
            self._scheduled = None

    def _run(self) -> None:
        self._scheduled = None
        if not self._jobs:
            return
        # Most of what a batch makes is gone by its end. Collecting meanwhile only moves that to an older
        # generation, which brings on collections of the whole heap.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            self._run_and_commit()
        finally:
            if was_collecting:
                gc.enable()

    def _run_and_commit(self) -> None:
        taken: list[_Job] = []
        try:
            if not self._begin():
                # SQLite has no queue for its write lock. The spread keeps waiters from moving in step.
                self._scheduled = self._loop.call_later(random.uniform(0.0005, 0.004), self._run)
                return
            outcomes = self._run_batch(taken)
            self._commit()
        except CommitInDoubtError as doubt:
            # A job may have posted another. That batch would fail, and roll back this one's callbacks.
            self._unschedule()
            self._in_doubt = taken
            self._resolve(doubt, outcomes)
        except PutOff as put_off:
            # Begun now, because the second try may have to repeat a paused turn before it gets there.
            self._wait_for(put_off, _nothing)
            self._run_again(taken)
        except Exception as error:
            # A job without a savepoint has failed, or may have: a write can fail later than its job.
            if not all(job.has_savepoint for job in taken):
                self._run_again(taken)
            else:
                self._roll_back()
                self._fail(taken or self._take_all(), error)
        else:
            self._deliver(taken, outcomes)
            # In line behind what the commit has woken, so a quick call's result needs no turn of its own.
            self._schedule()
        self._schedule_rest()

    def _commit(self) -> None:
        for point in self._points.committing:
            point()
        self._db.commit()
        for point in self._points.committed:
            point()

    def _resolve(self, doubt: CommitInDoubtError, outcomes: list[tuple[Any, Exception | None]]) -> None:
        try:
            committed = doubt.resolve()
        except StoreError as error:
            self._scheduled = self._loop.call_later(_RESOLVE_SECONDS, self._resolve, doubt, outcomes)
            self._fail(self._take_all(), error)
        else:
            taken, self._in_doubt, self._scheduled = self._in_doubt, [], None
            if committed:
                self._deliver(taken, outcomes)
            else:
                self._run_again(taken)
        self._schedule_rest()

    def _run_again(self, jobs: list[_Job]) -> None:
        """Those in line get a savepoint too, or each failure among them would cost another batch."""
        self._roll_back()
        self._jobs.extend([_Job(job.work, job.answer, True, job.at_ms) for job in jobs + self._take_all()])

    def _take_all(self) -> list[_Job]:
        return [self._jobs.popleft() for _ in range(len(self._jobs))]

    def _schedule_rest(self) -> None:
        self._room.set()
        if self._jobs:
            self._schedule()

    def _begin(self) -> bool:
        if self._db.try_begin():
            self._busy_since = None
            self.look_for_foreign_commits()
            return True
        self._busy_since = self._busy_since or time.monotonic()
        if time.monotonic() - self._busy_since > BUSY_TIMEOUT_MS / 1000:
            self._busy_since = None
            raise StoreError(f"another process has kept the store at {self._db.name} locked for too long")
        return False

    def _run_batch(self, taken: list[_Job]) -> list[tuple[Any, Exception | None]]:
        for prepare in self._points.before_batch:
            prepare()
        outcomes = []
        deadline = time.monotonic() + self.tuning.batch_seconds
        is_wary = self._wary_until_ms and self.clock.now() < self._wary_until_ms
        self.evaluator.evaluations.is_open = True
        try:
            while self._jobs and (not taken or time.monotonic() < deadline):
                job = self._jobs.popleft()
                if job.answer is None or not job.answer.cancelled():
                    if is_wary:
                        job.has_savepoint = True
                    taken.append(job)
                    outcomes.append(self._run_job(job))
        finally:
            self.evaluator.evaluations.is_open = False
        return outcomes

    def _run_job(self, job: _Job) -> tuple[Any, Exception | None]:
        self.now = job.at_ms or self.clock.now()
        if not job.has_savepoint:
            value = job.work()
            for finish in self._points.end_of_job:
                finish()
            return value, None
        marks = len(self._after_commit), len(self._on_rollback)
        self._db.write("SAVEPOINT job")
        try:
            value = job.work()
            for finish in self._points.end_of_job:
                finish()
            self._db.all("RELEASE job")  # Also raises the failure of a write that the job did not wait for.
        except Exception as error:
            if not self._db.in_transaction:
                raise
            self._db.roll_back_to("job")
            self._take_back(*marks)
            return None, error
        except PutOff as put_off:
            job.at_ms = self.now
            self._db.roll_back_to("job")
            self._take_back(*marks)
            # At once, so that the next job finds the run waiting. This batch's commit does not concern it.
            self._wait_for(put_off, partial(self._resume, msgspec.structs.replace(job)))
            job.work, job.answer = _nothing, None
            return None, None
        return value, None

    def _wait_for(self, put_off: PutOff, resume: Callable[[], object]) -> None:
        self._wary_until_ms = self.clock.now() + _WARY_MS
        self.evaluator.when_done(put_off.evaluation, resume)

    def _use_evaluation(self, forget: Callable[[], object]) -> None:
        self.now = self.clock.now()  # Or the wait would be taken from the timeouts of the calls that follow.
        self.after_commit(forget)

    def _resume(self, job: _Job) -> None:
        self._jobs.appendleft(job)
        self._schedule()

    def _roll_back(self) -> None:
        if not self.closed:  # Or the database is too.
            self._db.rollback()
        self._take_back(0, 0)

    def _take_back(self, after_commit_mark: int, rollback_mark: int) -> None:
        del self._after_commit[after_commit_mark:]
        while len(self._on_rollback) > rollback_mark:
            self._on_rollback.pop()()
        self.invalidate()

    def _deliver(self, jobs: list[_Job], outcomes: list[tuple[Any, Exception | None]]) -> None:
        callbacks, self._after_commit, self._on_rollback = self._after_commit, [], []
        self._follow_up(callbacks)
        for job, (value, error) in zip(jobs, outcomes, strict=True):
            if error is not None:
                self._fail([job], error)
            elif job.answer is not None and not job.answer.done():
                job.answer.set_result(value)
        self.changes.announce()

    def _follow_up(self, callbacks: list[Callable[[], object]]) -> None:
        """What has committed must have its consequence, even if the store is out of reach just then."""
        for callback in callbacks:
            try:
                callback()
            except StoreError:
                again = partial(self._follow_up, [callback])
                self._loop.call_later(self.tuning.retry_seconds, self._unless_closed, again)

    def _fail(self, jobs: list[_Job], error: Exception) -> None:
        self.failures += isinstance(error, StoreError)
        own = [job.work for job in jobs if job.answer is None]
        for job in jobs:
            if job.answer is not None and not job.answer.done():
                job.answer.set_exception(error)
        if not own or self.closed:
            return
        if isinstance(error, StoreError):
            log.warning("%s; trying again", error)
            self._retrying += 1
            self._loop.call_later(self.tuning.retry_seconds, self._retry, own)
        else:
            log.error("the engine failed at its own work", exc_info=error)
        self.changes.fail(error)

    def _retry(self, works: list[Callable[[], Any]]) -> None:
        self._retrying -= 1
        for work in works:
            self.post(work)
