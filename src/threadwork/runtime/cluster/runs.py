"""The cache of runs where other servers continue runs at the same time, and reads go on during a batch."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice

from threadwork.errors import ThreadworkError
from threadwork.runtime.cluster.commits import ClusterCommitLoop
from threadwork.runtime.cluster.copies import Copies, Shelf
from threadwork.runtime.dispatch.calls import run_of_result
from threadwork.runtime.runs.cache import LiveRun, RunCache, RunRow
from threadwork.runtime.runs.journal import Journal
from threadwork.runtime.runs.versions import Version, Versions
from threadwork.runtime.seams import Tuning
from threadwork.store.postgres.driver import Postgres
from threadwork.store.postgres.readers import Snapshot

_CHECKED_TOGETHER = 256


class ClusterRunCache(RunCache):
    _db: Postgres
    _commits: ClusterCommitLoop

    def __init__(
        self, db: Postgres, commits: ClusterCommitLoop, journal: Journal, versions: Versions, tuning: Tuning
    ) -> None:
        super().__init__(db, commits, journal, versions, tuning)
        self._shelf = Shelf(tuning)
        self._readers: dict[Snapshot | None, Copies] = {}

    def create(self, row: RunRow, version: Version, *, has_words: bool) -> LiveRun:
        run = super().create(row, version, has_words=has_words)
        run.revision = self._commits.revision
        return run

    @contextmanager
    def reading(self) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        runs = Copies(self, self._shelf)
        with self._db.reading():
            self._readers[snapshot := self._db.snapshot] = runs
            try:
                yield
            finally:
                del self._readers[snapshot]
                runs.give_back()

    def get(self, number: int) -> LiveRun:
        commits, transaction = self._commits, self._db.transaction_in_hand
        if transaction is None:
            with self.reading():
                copies = self._readers.get(self._db.snapshot)
                return self.load(number) if copies is None else copies.get(number)
        if number in self._cache and (number in transaction.runs or number in transaction.created):
            return super().get(number)  # The driver checks it, before the first statement or at the commit.
        self._db.lock()
        run = self._cache.get(number)
        if run is None:
            run = super().get(number)
            run.batch = commits.batch.number  # It may have what an earlier job of this batch has written.
        elif run.revision == commits.revision:
            run = super().get(number)
        else:
            length, run.epoch = run.chain.length, -1
            run = super().get(number)
            run.is_contended = run.chain.length != length
        run.revision = commits.revision
        return run

    def gather(self, numbers: list[int]) -> None:
        if (copies := self._readers.get(self._db.snapshot)) is not None:
            copies.gather(numbers)

    def get_for_result(self, number: int) -> LiveRun:
        """A run whose call was here has seldom moved on elsewhere, so it is presumed not to have."""
        commits, transaction, run = self._commits, self._db.transaction_in_hand, self._cache.get(number)
        assert transaction is not None
        if run is not None and run.epoch == commits.epoch and not (transaction.is_locked or run.is_contended):
            if number not in transaction.runs:
                transaction.runs[number] = number, run.chain.length, run.status, run.wake_at
                transaction.knows_runs &= run.revision >= commits.exclusive_revision
            self._cache.move_to_end(number)
            return run
        self._db.lock()
        if number not in transaction.runs and not self._is_current(number):
            following = filter(None, (run_of_result(job) for job in commits.queued()))
            numbers = dict.fromkeys([number, *islice(following, _CHECKED_TOGETHER)])
            self._db.together(partial(self._try, each) for each in numbers if not self._is_current(each))
        return self.get(number)

    def at_hand(self, number: int) -> LiveRun | None:
        run = super().at_hand(number)
        if run is None or not (run.state.ended or run.revision == self._commits.revision):
            return None
        return run

    def erase(self, run: LiveRun) -> None:
        super().erase(run)
        self._shelf.remove(run.number)

    def _is_current(self, number: int) -> bool:
        return (run := self._cache.get(number)) is not None and run.revision == self._commits.revision

    def _try(self, number: int) -> None:
        with suppress(ThreadworkError):  # Its own job meets the error again.
            self.get(number)
