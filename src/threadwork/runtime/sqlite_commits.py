"""The commit loop on SQLite.

A batch's jobs run in one turn of the event loop, and a small batch commits in that turn. A large one commits
on a thread, while the next runs ahead in memory, and opens its transaction when it first needs the database.
If the commit has failed by then, or another process has written, it runs again. A read outside a job waits
for the commit, so it never sees what is uncommitted.
"""

import gc
import random
import time
from concurrent.futures import Future
from contextlib import suppress

from threadwork.errors import StoreError
from threadwork.expr.long_evaluations import PutOff
from threadwork.runtime.batches import Batch
from threadwork.runtime.changes import Changes
from threadwork.runtime.clock import Clock
from threadwork.runtime.commit_thread import CommitThread
from threadwork.runtime.commits import CommitLoop, CommitPoints
from threadwork.runtime.seams import Seams
from threadwork.store.database import BUSY_TIMEOUT_MS, OvertakenError
from threadwork.store.sqlite import Sqlite

_SHARED_MS = 1000
"""For so long after another process has written, no batch runs ahead: it would often run twice."""


def _refuse() -> None:
    raise OvertakenError


class SqliteCommitLoop(CommitLoop):
    _db: Sqlite

    def __init__(
        self, db: Sqlite, clock: Clock, changes: Changes, points: CommitPoints, seams: Seams
    ) -> None:
        super().__init__(db, clock, changes, points, seams)
        self._thread = CommitThread()
        self._offload = seams.offload or self._thread.start
        self._busy_since: float | None = None
        self._shared_until_ms = 0
        self._is_ahead = False
        """The batch is running, and has no transaction yet."""
        self._in_flight: tuple[Batch, Future[None]] | None = None
        self._failed_in_flight: tuple[Batch, Exception] | None = None
        self._foreign_commits = db.foreign_commits()

    @property
    def idle(self) -> bool:
        return self._in_flight is None and super().idle

    @property
    def is_committing(self) -> bool:
        return self._in_flight is not None

    def look_for_foreign_commits(self) -> None:
        seen, self._foreign_commits = self._foreign_commits, self._db.foreign_commits()
        if seen != self._foreign_commits:
            self.invalidate()
            self._shared_until_ms = self.clock.now() + _SHARED_MS
            for callback in self._points.foreign_commit:
                self._loop.call_soon(self._unless_closed, callback)

    def close(self) -> None:
        if self._in_flight is not None:
            (batch, outcome), self._in_flight, self._db.gate = self._in_flight, None, None
            with suppress(StoreError):
                outcome.result()  # Until then the connection is the thread's.
            self._undelivered.append(batch)
        self._thread.close()
        super().close()

    def _run(self) -> None:
        self._scheduled = None
        if not self._jobs:
            return
        # Most of what a batch makes is gone by its end. Collecting meanwhile only moves that to an older
        # generation, which brings on collections of the whole heap.
        if was_collecting := gc.isenabled():  # Or else it is up to another thread.
            gc.disable()
        try:
            self._run_and_commit()
        finally:
            if was_collecting:
                gc.enable()

    def _run_and_commit(self) -> None:
        batch, epoch = self.batch, self.epoch
        try:
            if not self._begin():
                # SQLite has no queue for its write lock. The spread keeps waiters from moving in step.
                self._scheduled = self._loop.call_later(random.uniform(0.0005, 0.004), self._run)
                return
            self._run_batch(batch.jobs)
            if self._is_ahead:
                self._catch_up()
            # What is cached by epoch is read without a statement, so a change to it must not be in flight.
            self._commit(batch, may_offload=self.epoch == epoch)
        except OvertakenError:
            self._step_back(batch)
        except PutOff as put_off:
            self._put_off(batch, put_off)
        except Exception as error:
            self._recover(batch, error)
        if self._undelivered:
            self._deliver()
        self._schedule_rest()

    def _begin(self) -> bool:
        if self._in_flight is not None:
            self._is_ahead = True
            self._db.begin_ahead()
            return True
        if self._db.try_begin():
            self._busy_since = None
            self.look_for_foreign_commits()
            return True
        self._busy_since = self._busy_since or time.monotonic()
        if time.monotonic() - self._busy_since > BUSY_TIMEOUT_MS / 1000:
            self._busy_since = None
            raise StoreError(f"another process has kept the store at {self._db.name} locked for too long")
        return False

    def _goes_to_background(self, jobs: int) -> bool:
        return (
            jobs >= self.tuning.background_jobs
            and self._db.commits_in_background
            and self.clock.now() >= self._shared_until_ms
        )

    def _count_in_flight(self) -> int:
        return len(self._in_flight[0].jobs) if self._in_flight else 0

    def _commit(self, batch: Batch, *, may_offload: bool) -> None:
        for point in self._points.committing:
            point()
        if may_offload and self._goes_to_background(len(batch.jobs)):
            outcome = self._offload(self._db.start_commit())
            self._in_flight, self._db.gate = (batch, outcome), self._catch_up
            outcome.add_done_callback(lambda done: self._loop.call_soon_threadsafe(self._landed, done))
        else:
            self._db.commit()
            self._committed(batch)
        self.batch = Batch(batch.number + 1)

    def _landed(self, outcome: Future[None]) -> None:
        if self._in_flight is not None and self._in_flight[1] is outcome:
            self._catch_up()
        if self._undelivered:
            self._context.run(self._deliver)

    def _catch_up(self) -> None:
        """The database's gate, for as long as a commit is in flight or a batch runs ahead."""
        self._await_commit()
        if not self._is_ahead:
            self._recover_in_flight()
        elif self._failed_in_flight is None and self._db.catch_up():
            self._is_ahead = False
        else:
            self._db.gate = _refuse
            raise OvertakenError

    def _await_commit(self) -> None:
        in_flight, self._in_flight, self._db.gate = self._in_flight, None, None
        if in_flight is not None:
            try:
                in_flight[1].result()
                self._committed(in_flight[0])
            except Exception as error:
                self._failed_in_flight = in_flight[0], error

    def _step_back(self, batch: Batch) -> None:
        self._await_commit()
        self._is_ahead, self._shared_until_ms = False, self.clock.now() + _SHARED_MS
        super()._step_back(batch)
        self._recover_in_flight()

    def _recover_in_flight(self) -> None:
        if self._failed_in_flight is not None:
            failed, self._failed_in_flight = self._failed_in_flight, None
            self._recover(*failed)
            self._schedule_rest()

    def _recover(self, batch: Batch, error: Exception | PutOff) -> None:
        if self._is_ahead:
            self._step_back(batch)  # It meets the same error again, in a transaction.
        else:
            super()._recover(batch, error)
