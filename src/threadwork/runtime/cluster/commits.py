"""The commit loop on PostgreSQL.

Each batch runs on a fiber, so the event loop goes on while it waits for a lock, an answer or its commit.
It begins in memory, and the driver decides from its statements which lock it needs. If another server has
outdated what it presumed, it is rolled back, and for a moment batches take the exclusive lock first.

One batch runs at a time. While it commits, the next may run up to its first use of the database.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from greenlet import getcurrent  # type: ignore[import-untyped]

from threadwork.errors import StoreError
from threadwork.expr.long_evaluations import PutOff
from threadwork.runtime.batches import Batch, Job
from threadwork.runtime.changes import Changes
from threadwork.runtime.clock import Clock
from threadwork.runtime.cluster.fibers import Fiber, Fibers
from threadwork.runtime.cluster.watcher import Watcher
from threadwork.runtime.commits import CommitLoop, CommitPoints
from threadwork.runtime.seams import Seams
from threadwork.store.database import CommitInDoubtError, OvertakenError
from threadwork.store.postgres.driver import Postgres, Seat

T = TypeVar("T")

_WARY_MS = 250
"""After a batch was overtaken. Its runs must all be loaded again, which costs more than the lock."""
_HOLD_SECONDS = 0.1
"""How much longer a batch takes jobs on, where they spend their time on round trips."""
_LOOK_SECONDS = 0.04
"""Every commit brings the others' counts along, so a busy server need not poll."""
_NO_SEAT = Seat(None, is_watching=False)


class ClusterCommitLoop(CommitLoop):
    _db: Postgres

    def __init__(
        self, db: Postgres, clock: Clock, changes: Changes, points: CommitPoints, seams: Seams
    ) -> None:
        super().__init__(db, clock, changes, points, seams)
        db.foreign_commits()
        self.fibers = Fibers(
            db, self._loop, self._context, self.evaluator.evaluations, watches_sockets=seams.scheduler is None
        )
        self._watcher = Watcher(db, self._loop, self.fibers, changes, points.foreign_commit)
        self._running: Fiber | None = None
        self._committing: Fiber | None = None
        self._is_next_waiting = False
        self._jobs_in_flight = 0
        self._locks_until_ms, self._committed_at = 0, 0.0
        self._news = 0
        self.exclusive_revision = 0
        """The `revision` after the last exclusive commit of another server."""
        self._seen = db.counts, db.reconnections
        db.before_writing, db.on_news = self._await_writer, self._take_news

    @property
    def revision(self) -> int:
        return self.epoch + self._news

    @property
    def idle(self) -> bool:
        return super().idle and self._running is None and self._committing is None and self._watcher.idle

    @property
    def is_committing(self) -> bool:
        return time.monotonic() < self._committed_at + _LOOK_SECONDS

    @property
    def is_mid_batch(self) -> bool:
        """A job has begun, and waits for the database."""
        return self._running is not None and self._running.stop_waiting is not None

    def has_in_hand(self, run: int) -> bool:
        """For a reader: a batch that has not committed may be changing this run."""
        return any(
            run in transaction.touched
            for fiber in (self._running, self._committing)
            if fiber is not None and (transaction := fiber.seat.transaction) is not None
        )

    def queued(self) -> Iterator[Job]:
        return iter(self._jobs)

    async def progress(self) -> None:
        # The end of the watcher's work is no change to the store, so nothing announces it.
        await (super().progress() if self._watcher.idle else self._watcher.read(lambda: None))

    async def read(self, work: Callable[[], T]) -> T:
        return await self._watcher.read(work)

    def will_announce_end(self, run_id: str) -> bool:
        if self.closed or run_id in self._watcher.ended:
            return False
        self._watcher.find_ends()
        return True

    def invalidate(self) -> None:
        if (transaction := self._db.transaction_in_hand) is not None:
            self._db.lock()  # First: what is read during that wait must not belong to the new epoch.
            transaction.ends_epoch = transaction.holds_loop = True
        super().invalidate()

    def look_for_foreign_commits(self) -> None:
        self._db.foreign_commits()

    def close(self) -> None:
        self.closed = True
        self._watcher.close()
        self.fibers.close()
        super().close()

    def _take_news(self) -> None:
        db, (counts, reconnections) = self._db, self._seen
        self._seen = db.counts, db.reconnections
        self._news += 1
        if db.counts.epochs != counts.epochs or db.reconnections != reconnections:
            self.epoch += 1
        if db.counts.exclusive != counts.exclusive or db.reconnections != reconnections:
            self.exclusive_revision = self.revision
            self._watcher.follow_exclusive()
        else:
            self._watcher.follow_shared()

    def _run(self) -> None:
        self._scheduled = None
        if self._jobs and self._running is None and self._in_doubt is None:
            self._running = Fiber(self._run_and_commit, _NO_SEAT)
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
        self.fibers.resume(Fiber(partial(super()._resolve, batch, doubt), _NO_SEAT))
