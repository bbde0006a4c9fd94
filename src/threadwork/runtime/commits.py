"""The commit loop: all jobs that are ready go into one transaction, and each can fail alone.

The inputs that arrive while a batch runs form the next one. How a batch waits for its database is up to
`sqlite_commits.py` and `cluster/commits.py`.

A job that fails is rolled back to a savepoint. Jobs that seldom fail, as the engine's own, go without one:
if one does, the batch is rolled back and run again with them. So a job may run twice, and commits once.
One that meets a long expression is rolled back too, and runs again when the `Evaluator` has the result.

When a batch runs out of time, the workspace that it was serving goes to the back of the line.

If the connection is lost during a commit, nothing else runs until the database says whether it was made.
"""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Any, Protocol, TypeVar

from threadwork.errors import StoreError
from threadwork.expr.budget import PATIENCE
from threadwork.expr.long_evaluations import PutOff
from threadwork.runtime.batches import Batch, Job, send_to_back
from threadwork.runtime.changes import Changes
from threadwork.runtime.clock import Clock
from threadwork.runtime.evaluator import Evaluator
from threadwork.runtime.seams import Seams
from threadwork.store.database import CommitInDoubtError, Database, OutOfReachError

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


def _nothing() -> None:
    pass


class CommitLoop(ABC):
    def __init__(
        self, db: Database, clock: Clock, changes: Changes, points: CommitPoints, seams: Seams
    ) -> None:
        self._db, self.clock, self.changes, self._points = db, clock, changes, points
        self._loop = seams.scheduler or asyncio.get_running_loop()
        self._context = copy_context()
        """Or whoever posts a batch's first job would pass their context variables to all that it starts."""
        self.evaluator = Evaluator(self._loop, seams.tuning.work_per_job // 2, self._use_evaluation)
        self._context.run(PATIENCE.set, self.evaluator.evaluations)
        self._jobs: deque[Job] = deque()
        self._alone: Job | None = None
        """The job that is running, if it has a savepoint."""
        self._draws = 0
        self._room = asyncio.Event()
        self._scheduled: asyncio.Handle | None = None
        self._retrying = self._wary_until_ms = 0
        self.batch = Batch(1)
        """The one that is running, or else the next."""
        self._group: str | None = None
        self._in_doubt: Batch | None = None
        self._undelivered: deque[Batch] = deque()
        self.on_disk = 0
        """The number of the last batch that is known to have committed."""
        self.closed = False
        self.tuning = seams.tuning
        self.now = clock.now()
        """The time of the job that is running."""
        self.failures = 0
        """How often the store has failed a job."""
        self.epoch = 0
        """What was read in an earlier epoch may be out of date: another process wrote, or a job failed."""

    @property
    def idle(self) -> bool:
        is_busy = self._jobs or self._retrying or self._in_doubt or self._undelivered
        return not is_busy and self.evaluator.idle

    @property
    def has_jobs(self) -> bool:
        return not self.idle

    @property
    def revision(self) -> int:
        """Changes with the epoch, and with every commit of another process, even one that leaves that."""
        return self.epoch

    @property
    @abstractmethod
    def is_committing(self) -> bool:
        """Then there is no need to look for foreign commits."""

    @abstractmethod
    def look_for_foreign_commits(self) -> None: ...

    async def submit(
        self, work: Callable[[], T], *, seldom_fails: bool = False, group: str = "", workspace: str = ""
    ) -> T:
        """Runs `work` in a transaction, and returns what it returns once that is on disk."""
        while len(self._jobs) >= MAX_QUEUED_JOBS:
            self._room.clear()
            await self._room.wait()
        if self.closed:
            raise StoreError("the engine is closed")
        answer: asyncio.Future[T] = self._loop.create_future()
        self._jobs.append(Job(work, answer, not seldom_fails, group, workspace))
        self._schedule()
        return await answer

    async def progress(self) -> None:
        """Returns when `idle` may have changed."""
        await self.changes.wait()

    async def read(self, work: Callable[[], T]) -> T:
        """For work that only makes queries, each at its own moment. The event loop may go on between them."""
        return work()

    def read_soon(self, work: Callable[[], object]) -> None:
        """As `read`, for a commit's consequence. If the store fails it, it is tried again."""
        work()

    def yielding(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        """Lets the event loop go on during its reads, where the database is across a network.

        So other code may run at each of them, as at an `await`. The tasks that it starts are not included.
        """
        return work

    async def patiently(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """As `yielding`, for a running call. It is repeated for as long as the database is out of reach."""
        while True:
            try:
                return await self.yielding(work())
            except OutOfReachError:
                if self.closed:
                    raise
            await asyncio.sleep(self.tuning.retry_seconds)

    def will_announce_end(self, run_id: str) -> bool:
        """Whether one who waits for this run's end is woken even if it has come, and so need not read."""
        return False

    def post(self, work: Callable[[], object], group: str = "") -> None:
        """A job that nobody waits for. If the store fails it, it is tried again."""
        if not self.closed:
            self._jobs.append(Job(work, None, False, group))
            if self._scheduled is None:
                self._schedule()

    def draw(self, source: Callable[[int], bytes], size: int) -> bytes:
        """Random bytes. A job that was put off draws the same again, as its expression may read them."""
        if (job := self._alone) is None:
            return source(size)
        job.drawn, self._draws = job.drawn or {}, self._draws + 1
        return job.drawn.setdefault((self._draws, size), source(size))

    def after_commit(self, callback: Callable[[], object]) -> None:
        self.batch.after_commit.append(callback)

    def on_rollback(self, callback: Callable[[], object]) -> None:
        self.batch.on_rollback.append(callback)

    def end_group(self) -> None:
        """In a job whose consequences the next of its group must see."""
        self._group = None

    def invalidate(self) -> None:
        """Starts a new epoch, after a change to something that is cached by epoch."""
        self._end_epoch()

    def close(self) -> None:
        self.evaluator.close()
        self.closed = True
        self._unschedule()
        unanswered = [*self._undelivered, *filter(None, [self._in_doubt])]
        jobs = [job for batch in unanswered for job in batch.jobs]
        self._fail([*jobs, *self._jobs], StoreError("the engine is closed"))
        self._undelivered.clear()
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

    @abstractmethod
    def _run(self) -> None:
        """Runs the next batch, if there are jobs, and sees to its commit."""

    @abstractmethod
    def _goes_to_background(self, jobs: int) -> bool:
        """Whether the next batch may begin while one of this size commits."""

    @abstractmethod
    def _count_in_flight(self) -> int:
        """The jobs that have run, and have yet to commit."""

    def _step_back(self, batch: Batch) -> None:
        """Undoes a batch that has presumed too much. Its jobs have not had their turn."""
        self._roll_back(batch)
        self._jobs.extendleft(reversed(batch.jobs))
        if self.closed:
            self._fail(self._take_all(), StoreError("the engine is closed"))

    def _put_off(self, batch: Batch, put_off: PutOff) -> None:
        # Begun now, because the second try may have to repeat a paused turn before it gets there.
        self._wait_for(put_off, _nothing)
        self._recover(batch, put_off)

    def _committed(self, batch: Batch) -> None:
        self.on_disk = batch.number
        self._undelivered.append(batch)

    def _recover(self, batch: Batch, error: Exception | PutOff) -> None:
        if isinstance(error, CommitInDoubtError):
            # A job may have posted another. That batch would fail, and roll back this one's callbacks.
            self._unschedule()
            self._in_doubt, self.batch = batch, Batch(self.batch.number + 1)
            self._resolve(batch, error)
        elif isinstance(error, PutOff) or not all(job.has_savepoint for job in batch.jobs):
            # A job without a savepoint has failed, or may have: a write can fail later than its job.
            self._run_again(batch)
        else:
            self._roll_back(batch)
            self._fail(batch.jobs or self._take_all(), error)

    def _resolve(self, batch: Batch, doubt: CommitInDoubtError) -> None:
        try:
            committed = doubt.resolve()
        except StoreError as error:
            self._scheduled = self._loop.call_later(_RESOLVE_SECONDS, self._resolve, batch, doubt)
            self._fail(self._take_all(), error)
        else:
            self._in_doubt, self._scheduled = None, None
            if committed:
                self._committed(batch)
                self._loop.call_soon(self._deliver, context=self._context)
            else:
                self._run_again(batch)
        self._schedule_rest()

    def _run_again(self, batch: Batch) -> None:
        """Those in line get a savepoint too, or each failure among them would cost another batch."""
        self._roll_back(batch)
        self._jobs.extend([job.guarded() for job in batch.jobs + self._take_all()])
        if self.closed:
            self._fail(self._take_all(), StoreError("the engine is closed"))

    def _take_all(self) -> list[Job]:
        return [self._jobs.popleft() for _ in range(len(self._jobs))]

    def _schedule_rest(self) -> None:
        self._room.set()
        if self._jobs:
            self._schedule()

    def _run_batch(self, taken: list[Job]) -> None:
        for prepare in self._points.before_batch:
            prepare()
        jobs, deadline = self._jobs, time.monotonic() + self.tuning.batch_seconds
        # Work that comes all at once is split, so that one half is decided while the other commits.
        half = (len(jobs) + self._count_in_flight()) // 2
        most = half + half // 8 if self._goes_to_background(half) else MAX_QUEUED_JOBS
        is_wary = self._wary_until_ms and self.clock.now() < self._wary_until_ms
        batch = self.batch
        self.evaluator.evaluations.is_open = True
        try:
            while jobs and (not taken or (len(taken) < most and time.monotonic() < deadline)):
                job = jobs.popleft()
                if job.answer is None or not job.answer.cancelled():
                    taken.append(job)
                    self.now = job.at_ms or self.clock.now()
                    if is_wary or job.has_savepoint or batch.has_second_try:
                        batch.has_second_try |= job.is_second_try
                        self._run_alone(job)
                    else:
                        self._run_group(job, taken, most, deadline)
        finally:
            self.evaluator.evaluations.is_open, self._alone = False, None
        # The more of a batch's time a workspace has taken, the likelier its job is the one to run out of it.
        if jobs and taken[-1].workspace and time.monotonic() >= deadline:
            send_to_back(jobs, taken[-1].workspace)

    def _run_group(self, job: Job, taken: list[Job], most: int, deadline: float) -> None:
        """The same code for many in a row takes far less time than all the code for each in turn."""
        self._group = job.group
        self._alone = None
        job.value = job.work()
        if self._group and self._jobs:
            jobs, now = self._jobs, time.monotonic
            for _ in range(min(self.tuning.jobs_per_group - 1, most - len(taken), len(jobs))):
                if (job := jobs[0]).group != self._group or job.has_savepoint or now() >= deadline:
                    break
                jobs.popleft()
                if job.answer is None or not job.answer.cancelled():
                    taken.append(job)
                    job.value = job.work()
        for finish in self._points.end_of_job:
            finish()

    def _run_alone(self, job: Job) -> None:
        batch = self.batch
        marks = len(batch.after_commit), len(batch.on_rollback)
        job.has_savepoint, self._alone, self._draws = True, job, 0
        self._db.write("SAVEPOINT job")
        try:
            job.value = job.work()
            for finish in self._points.end_of_job:
                finish()
            self._db.all("RELEASE job")  # Also raises the failure of a write that the job did not wait for.
        except Exception as error:
            if not self._db.in_transaction:
                raise
            self._db.roll_back_to("job")
            self._take_back(batch, *marks)
            job.error = error
        except PutOff as put_off:
            job.at_ms = self.now
            self._db.roll_back_to("job")
            self._take_back(batch, *marks)
            # At once, so that the next job finds the run waiting. This batch's commit does not concern it.
            self._wait_for(put_off, partial(self._resume, job.guarded()))
            job.work, job.answer = _nothing, None

    def _wait_for(self, put_off: PutOff, resume: Callable[[], object]) -> None:
        self._wary_until_ms = self.clock.now() + _WARY_MS
        self.evaluator.when_done(put_off.evaluation, resume)

    def _use_evaluation(self, forget: Callable[[], object]) -> None:
        self.now = self.clock.now()  # Or the wait would be taken from the timeouts of the calls that follow.
        self.after_commit(forget)

    def _resume(self, job: Job) -> None:
        self._jobs.appendleft(job)
        self._schedule()

    def _roll_back(self, batch: Batch) -> None:
        if not self.closed:  # Or the database is too.
            self._db.rollback()
        self._take_back(batch, 0, 0)
        if batch is self.batch:
            self.batch = Batch(batch.number + 1)

    def _take_back(self, batch: Batch, after_commit_mark: int, rollback_mark: int) -> None:
        del batch.after_commit[after_commit_mark:]
        while len(batch.on_rollback) > rollback_mark:
            batch.on_rollback.pop()()
        self._end_epoch()  # Not `invalidate`: nothing has changed for other processes.

    def _end_epoch(self) -> None:
        self.epoch += 1

    def _deliver(self) -> None:
        while self._undelivered:
            try:
                for point in self._points.committed:
                    point()
            except StoreError:
                assert self.closed
                return
            batch = self._undelivered.popleft()
            self._follow_up(batch.after_commit)
            for job in batch.jobs:
                if job.error is not None:
                    self._fail([job], job.error)
                elif job.answer is not None and not job.answer.done():
                    job.answer.set_result(job.value)
        self.changes.announce()
        # In line behind what the commit has woken, so a quick call's result needs no turn of its own.
        self._schedule()

    def _follow_up(self, callbacks: list[Callable[[], object]]) -> None:
        """What has committed must have its consequence, even if the store is out of reach just then."""
        for callback in callbacks:
            try:
                callback()
            except StoreError:
                again = partial(self._follow_up, [callback])
                self._loop.call_later(self.tuning.retry_seconds, self._unless_closed, again)

    def _fail(self, jobs: list[Job], error: Exception) -> None:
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
