"""The cache of runs where other servers continue runs at the same time, and reads go on during a batch."""

from contextlib import suppress
from functools import partial
from itertools import islice

from threadwork.errors import ThreadworkError
from threadwork.runtime.cluster.commits import ClusterCommitLoop
from threadwork.runtime.dispatch.calls import run_of_result
from threadwork.runtime.runs.cache import LiveRun, RunCache, RunRow
from threadwork.runtime.runs.versions import Version
from threadwork.store.postgres.driver import Postgres

_CHECKED_TOGETHER = 256


class ClusterRunCache(RunCache):
    _db: Postgres
    _commits: ClusterCommitLoop

    def create(self, row: RunRow, version: Version, *, has_words: bool) -> LiveRun:
        run = super().create(row, version, has_words=has_words)
        assert self._db.transaction_in_hand is not None
        self._db.transaction_in_hand.touched.add(run.number)
        run.revision = self._commits.revision
        return run

    def get(self, number: int) -> LiveRun:
        commits, transaction, run = self._commits, self._db.transaction_in_hand, self._cache.get(number)
        if transaction is None:
            if self._is_in_a_batch(number):
                return self.load(number)
        elif run is not None and (number in transaction.runs or number in transaction.created):
            return super().get(number)  # The driver checks it, before the first statement or at the commit.
        else:
            self._db.lock()
            transaction.touched.add(number)
            run = self._cache.get(number)
        if run is None or run.revision == commits.revision:
            run = super().get(number)
        else:
            length, run.epoch = run.chain.length, -1
            run = super().get(number)
            run.is_contended = run.chain.length != length
        run.revision = commits.revision
        return run

    def gather(self, numbers: list[int]) -> None:
        if self._db.transaction_in_hand is not None:
            return
        commits, lengths = self._commits, {}
        behind = [each for each in numbers if not (self._is_in_a_batch(each) or self._is_current(each))]
        for run in filter(None, map(self._cache.get, behind)):
            lengths[run.number], run.epoch = run.chain.length, -1
        super().gather(behind)
        for run in filter(None, map(self._cache.get, behind)):
            if run.epoch == commits.epoch:
                run.is_contended = run.chain.length != lengths.get(run.number, run.chain.length)
                run.revision = commits.revision

    def get_for_result(self, number: int) -> LiveRun:
        """A run whose call was here has seldom moved on elsewhere, so it is presumed not to have."""
        commits, transaction, run = self._commits, self._db.transaction_in_hand, self._cache.get(number)
        assert transaction is not None
        if run is not None and run.epoch == commits.epoch and not (transaction.is_locked or run.is_contended):
            if number not in transaction.runs:
                transaction.runs[number] = number, run.chain.length, run.status, run.wake_at
                transaction.touched.add(number)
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

    def trim(self) -> None:
        if not self._commits.is_mid_batch:
            super().trim()

    def _is_in_a_batch(self, number: int) -> bool:
        """One that is not committed yet, so that a read must not use the cached run."""
        commits, run = self._commits, self._cache.get(number)
        return commits.has_in_hand(number) or (run is not None and run.batch > commits.on_disk)

    def _is_current(self, number: int) -> bool:
        return (run := self._cache.get(number)) is not None and run.revision == self._commits.revision

    def _try(self, number: int) -> None:
        with suppress(ThreadworkError):  # Its own job meets the error again.
            self.get(number)
