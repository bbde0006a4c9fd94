"""The commit loop on PostgreSQL.

Each batch runs on a fiber, so the event loop goes on while it waits for a lock, an answer or its commit.
It begins in memory, and the driver decides from its statements which lock it needs. If another server has
outdated what it presumed, it is rolled back, and for a moment batches take the exclusive lock first.

One batch runs at a time. While it commits, the next may run up to its first use of the database.

What is cached by epoch is labelled with the epoch that its reader sees: a snapshot keeps the one that it
began in, and nothing outside the batches sees one that a batch has begun until that has committed.
"""

import time
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from typing import Any, TypeVar

from greenlet import getcurrent  # type: ignore[import-untyped]

from threadwork.errors import StoreError
from threadwork.expr.long_evaluations import PutOff
from threadwork.runtime.batches import Batch, Job
from threadwork.runtime.clock import Clock
from threadwork.runtime.cluster.changes import ClusterChanges
from threadwork.runtime.cluster.fibers import Fiber, Fibers
from threadwork.runtime.cluster.stretches import Stretches
from threadwork.runtime.cluster.watcher import Watcher
from threadwork.runtime.commits import CommitLoop, CommitPoints
from threadwork.runtime.seams import Seams
from threadwork.store.database import CommitInDoubtError, OvertakenError
from threadwork.store.postgres.driver import Postgres

T = TypeVar("T")

_WARY_MS = 250
"""After a batch was overtaken. Its runs must all be loaded again, which costs more than the lock."""
_HOLD_SECONDS = 0.1
"""How much longer a batch takes jobs on, where they spend their time on round trips."""
_LOOK_SECONDS = 0.04
"""Every commit brings the others' counts along, so a busy server need not poll."""


class ClusterCommitLoop(CommitLoop):
    _db: Postgres

    def __init__(
        self, db: Postgres, clock: Clock, changes: ClusterChanges, points: CommitPoints, seams: Seams
    ) -> None:
        super().__init__(db, clock, changes, points, seams)
        db.foreign_commits()
        self.fibers = Fibers(
            db, self._loop, self._context, self.evaluator.evaluations, watches_sockets=seams.scheduler is None
        )
        self._watcher = Watcher(db, self._loop, self.fibers, changes, points.foreign_commit)
        db.readers.line = self._stretches = Stretches(self.fibers, changes, self._loop)
        self._uncommitted: tuple[Batch, int] | None = None
        """The batch that has begun an epoch, and the epoch that the others see meanwhile."""
        self._running: Fiber | None = None
        self._committing: Fiber | None = None
        self._is_next_waiting = False
        self._jobs_in_flight = 0
        self._locks_until_ms, self._committed_at = 0, 0.0
        self._news = 0
        self.exclusive_revision = 0
        """The `revision` after the last exclusive commit of another server."""
        self._seen = db.news.counts, db.news.reconnections
        db.writer.before_writing, db.news.on_change = self._await_writer, self._take_news
        db.readers.committed_epoch = self._committed_epoch

    @property
    def epoch(self) -> int:
        if self._db.transaction_in_hand is not None:
            return self._epoch
        return self._committed_epoch() if self._db.snapshot is None else self._db.snapshot.epoch

    @epoch.setter
    def epoch(self, epoch: int) -> None:
        self._epoch = epoch

    @property
    def revision(self) -> int:
        return self._epoch + self._news

    @property
    def idle(self) -> bool:
        return not self.has_jobs and self._watcher.idle

    @property
    def has_jobs(self) -> bool:
        return not (super().idle and self._running is None and self._committing is None)

    @property
    def is_committing(self) -> bool:
        return time.monotonic() < self._committed_at + _LOOK_SECONDS

    def queued(self) -> Iterator[Job]:
        return iter(self._jobs)

    async def progress(self) -> None:
        # The end of the watcher's work is no change to the store, so nothing announces it.
        await (super().progress() if self._watcher.idle else self._watcher.read(lambda: None))

    async def read(self, work: Callable[[], T]) -> T:
        return await self._watcher.read(work)

    def read_soon(self, work: Callable[[], object]) -> None:
        def attempt() -> None:
            try:
                work()
            except StoreError:
                self._loop.call_later(self.tuning.retry_seconds, self.read_soon, work)

        if not self.closed:
            self._watcher.add(attempt)

    def yielding(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        return self._stretches.run(work)

    def will_announce_end(self, run_id: str) -> bool:
        if self.closed or run_id in self._watcher.ended:
            return False
        self._watcher.find_ends()
        return True

    def invalidate(self) -> None:
        if (transaction := self._db.transaction_in_hand) is not None:
            self._db.lock()  # First: what is read during that wait must not belong to the new epoch.
            transaction.ends_epoch = True
            if self._uncommitted is None and getcurrent() is self._running:
                self._uncommitted = self.batch, self._epoch
        super().invalidate()

    def look_for_foreign_commits(self) -> None:
        self._db.foreign_commits()

    def close(self) -> None:
        self.closed = True
        self._watcher.close()
        self.fibers.close()
        super().close()

    def _end_epoch(self) -> None:
        self._epoch += 1

    def _committed_epoch(self) -> int:
        return self._epoch if self._uncommitted is None else self._uncommitted[1]

    def _committed(self, batch: Batch) -> None:
        self._show_epoch_of(batch)
        super()._committed(batch)

    def _roll_back(self, batch: Batch) -> None:
        # Or the next batch could begin, with what this one has left in memory.
        getcurrent().must_block |= getcurrent() is not self._running
        super()._roll_back(batch)
        self._show_epoch_of(batch)

    def _show_epoch_of(self, batch: Batch) -> None:
        if self._uncommitted is not None and self._uncommitted[0] is batch:
            self._uncommitted = None

    def _take_news(self) -> None:
        news, (counts, reconnections) = self._db.news, self._seen
        self._seen = news.counts, news.reconnections
        self._news += 1
        if news.counts.epochs != counts.epochs or news.reconnections != reconnections:
            if self._uncommitted is not None:
                self._uncommitted = self._uncommitted[0], self._db.readers.private_epoch()
            self._end_epoch()
        if news.counts.exclusive != counts.exclusive or news.reconnections != reconnections:
            self.exclusive_revision = self.revision
            self._watcher.follow_exclusive()
        else:
            self._watcher.follow_shared()

    def _run(self) -> None:
        self._scheduled = None
        if self._jobs and self._running is None and self._in_doubt is None:
            self._running = Fiber(self._run_and_commit, self.fibers, reads=False)
            self.fibers.resume(self._running)

    def _run_and_commit(self) -> None:
        batch = self.batch
        try:
            self._fill(batch)
            self._committing, self._running = self._running, None
            self._jobs_in_flight, self.batch = len(batch.jobs), Batch(batch.number + 1)
            self._schedule_rest()
            self._commit_with_next_in_line(batch)
        except OvertakenError:
            self._step_back(batch)
        except PutOff as put_off:
            self._put_off(batch, put_off)
        except Exception as error:
            self._recover(batch, StoreError("the engine is closed") if self.closed else error)
        finally:
            if self._running is getcurrent():
                self._running = None
            if self._committing is getcurrent():
                self._committing = None
        if self._undelivered and not self.closed:
            if self._in_doubt is None:
                # Begun before these calls have returned, the next batch would be a third, and never grow.
                self._unschedule()
            self._deliver()
        self._schedule_rest()

    def _fill(self, batch: Batch) -> None:
        self._db.begin_batch(locked=self._jobs[0].has_savepoint or self.clock.now() < self._locks_until_ms)
        fiber, started = getcurrent(), time.monotonic()
        waited_before = fiber.waited_seconds
        self._run_batch(batch.jobs)
        self._await_writer()
        # Waiting is no work. If it counted, a distant database or a busy lock would leave one job to a batch.
        count, latest = 0, time.monotonic() + _HOLD_SECONDS
        while self._jobs and count < len(batch.jobs) and (now := time.monotonic()) < latest:
            if now - started - (fiber.waited_seconds - waited_before) >= self.tuning.batch_seconds:
                break
            count = len(batch.jobs)
            self._run_batch(batch.jobs)
        for point in self._points.committing:
            point()

    def _run_group(self, job: Job, taken: list[Job], most: int, deadline: float) -> None:
        super()._run_group(job, taken, most, deadline)
        self._db.send_ahead()

    def _commit_with_next_in_line(self, batch: Batch) -> None:
        try:
            self._db.commit()
        except BaseException:
            self._resume_next(OvertakenError())
            raise
        self._committed(batch)
        self._committing, self._committed_at = None, time.monotonic()
        self._resume_next(True)  # First, so that the database has work while this batch's calls start.

    def _resume_next(self, outcome: bool | OvertakenError) -> None:
        if (
            self._running is not None
            and self._running.stop_waiting
            and (self._is_next_waiting or outcome is not True)
        ):
            self.fibers.resume(self._running, outcome)

    def _await_writer(self) -> None:
        """Until no other batch has the writer's connection. Raises `OvertakenError` if that one fails."""
        current = getcurrent()
        if current is self._running:
            if self._committing is not None:
                self._is_next_waiting = True
                try:
                    self.fibers.suspend()
                finally:
                    self._is_next_waiting = False
        elif current is not self._committing:
            while (fiber := self._committing or self._running) is not None and fiber.stop_waiting:
                self.fibers.finish(fiber)

    def _goes_to_background(self, jobs: int) -> bool:
        return jobs >= self.tuning.background_jobs

    def _count_in_flight(self) -> int:
        return len(self.batch.jobs) + (0 if self._committing is None else self._jobs_in_flight)

    def _step_back(self, batch: Batch) -> None:
        self._locks_until_ms = self.clock.now() + _WARY_MS
        super()._step_back(batch)

    def _resolve(self, batch: Batch, doubt: CommitInDoubtError) -> None:
        self.fibers.resume(Fiber(partial(super()._resolve, batch, doubt), self.fibers, reads=False))
