"""The connection that writes: how a transaction takes its lock and commits.

Every commit is counted, which tells the others what has changed, and noted in `last_commits`, which tells
its writer after a lost connection whether it was made.
"""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial

from psycopg.pq.abc import PGresult

from threadwork.errors import StoreError
from threadwork.store.database import BUSY_TIMEOUT_MS, CommitInDoubtError, OvertakenError
from threadwork.store.postgres import statements
from threadwork.store.postgres.address import PostgresUrl
from threadwork.store.postgres.connection import BusyError, Connection
from threadwork.store.postgres.news import News
from threadwork.store.postgres.pipeline import Statement, Wait, block, rows
from threadwork.store.postgres.run_numbers import RunNumbers
from threadwork.store.postgres.transaction import Transaction

RUNS, EVENTS = "runs", "events"
_BEGIN, _COMMIT = (statements.BEGIN_WRITING, ()), ("COMMIT", ())


def _nothing() -> None:
    pass


def _draw(runs: int) -> Statement:
    return statements.DRAW_NUMBERS, (RUNS, runs)


class Writer:
    def __init__(self, address: PostgresUrl, news: News) -> None:
        self._store, self._news, self._name = address.name, news, news.writer
        self.wait: Wait = block
        self.between_tries: Callable[[], None] = _nothing
        self.before_writing: Callable[[], None] = _nothing
        """Returns when no earlier transaction has the connection."""
        self.connection = Connection(address, lambda *what: self.wait(*what), news.reconnected)
        self.slot = os.urandom(1)[0] % statements.SLOTS
        self.run_numbers = RunNumbers()
        # A database that has crashed may give them out again.
        news.on_reconnection = self.run_numbers.drop
        self._is_in_doubt = self.skips_syncs = False
        self._attempts = 0

    def lock(self, transaction: Transaction, *, presumes: bool) -> None:
        self._patiently(partial(self._take_turn, transaction, presumes=presumes))

    def try_lock(self, transaction: Transaction) -> bool:
        try:
            self._take_turn(transaction, presumes=False)
        except BusyError:
            return False
        return True

    def lock_to_migrate(self, transaction: Transaction) -> None:
        """It asks nothing of the tables, which may not exist."""
        self._patiently(partial(self._open_writing, (statements.LOCK, ())))
        transaction.is_locked = True

    def commit_exclusive(self, transaction: Transaction) -> None:
        numbers, numbered = transaction.last_numbers, transaction.numbered
        self._commit(transaction, [(statements.SET_LAST_NUMBER, (each, numbers[each])) for each in numbered])

    def _take_turn(self, transaction: Transaction, *, presumes: bool) -> None:
        """What follows the lock sees the last writer's work."""
        self.before_writing()
        check = [transaction.check(self._name, is_shared=False)] if presumes else []
        numbers = (statements.LAST_NUMBER, (EVENTS,)), _draw(self.run_numbers.for_one_batch())
        results = self._open_writing((statements.LOCK, ()), *check, *numbers, self._news.look)
        transaction.is_locked = True
        self.run_numbers.spare.clear()  # Runs that wait for one slot take it in the order of their numbers.
        if (last := rows(results[-3])[0][0]) is not None:
            transaction.last_numbers[EVENTS] = last
        self.run_numbers.keep(results[-2])
        self._news.saw(results[-1], is_latest=True)

    def _open_writing(self, *batch: Statement) -> list[PGresult]:
        if self._is_in_doubt:
            raise self.connection.trouble("the outcome of a commit is not known yet")
        try:
            return self.connection.afresh(_BEGIN, *batch)
        except BusyError:
            self.connection.afresh((statements.CUT_OFF_SILENT_WRITER, ()))
            raise

    def _patiently(self, attempt: Callable[[], object]) -> None:
        deadline = time.monotonic() + BUSY_TIMEOUT_MS / 1000
        while time.monotonic() < deadline:
            try:
                attempt()
                return
            except BusyError:
                self.between_tries()
        raise StoreError(f"another process has kept the store at {self._store} locked for too long")

    def draw_runs(self, transaction: Transaction) -> None:
        numbers, draw = self.run_numbers, _draw(max(1, 3 * len(transaction.created)))
        if transaction.is_locked:
            numbers.keep(self.connection.exchange(draw)[-1])
        else:
            self.before_writing()
            if not numbers.spare:  # Or the commit ahead of it has brought some.
                numbers.keep(self.connection.afresh(draw)[-1])

    def commit_shared(self, transaction: Transaction) -> None:
        """Raises `OvertakenError` for whatever keeps it from committing: the exclusive try says why."""
        try:
            writes = [
                _BEGIN,
                (statements.LOCK_SHARED, ()),
                transaction.check(self._name, is_shared=True),
                *transaction.writes(),
            ]
            late = [(statements.LOCK_TIMELINE, ()), *transaction.late_writes()] if transaction.late else []

            def attempt() -> None:
                self.before_writing()
                self.connection.open()
                try:
                    self._commit(transaction, writes, late)
                except Exception as error:
                    self.connection.abandon()
                    if isinstance(error, BusyError):
                        self.connection.afresh((statements.CUT_OFF_SILENT_WRITER, ()))
                    raise

            self._patiently(attempt)
        except CommitInDoubtError:
            raise
        except Exception:
            raise OvertakenError from None

    def _commit(
        self, transaction: Transaction, first: list[Statement], last: Sequence[Statement] = ()
    ) -> None:
        self._attempts += 1
        news = transaction.is_locked or transaction.ends_epoch, transaction.ends_epoch
        counted = statements.COUNT_COMMIT, (self._name, self._attempts, *news, self.slot, *news)
        self.run_numbers.note_starts(len(transaction.created))
        draws = 0 if transaction.is_locked else self.run_numbers.shortfall()
        batch = [*first, counted, *([_draw(draws)] if draws else []), self._news.look]
        ending = [*last, *([(statements.SKIP_SYNC, ())] if self.skips_syncs else []), _COMMIT]
        was_open = self.connection.is_open
        if transaction.ends_epoch:
            self._news.ending_epoch()
        try:
            results = self.connection.exchange(*batch, *ending)[: -len(ending)]
        except StoreError as error:
            if self.connection.is_open or not was_open:
                raise
            self._is_in_doubt = True
            self._news.reconnected()  # Caches may hold what was never committed.
            raise CommitInDoubtError(f"{error}; its last write may have been made", self._resolve) from None
        finally:
            if not self._is_in_doubt:
                self._news.settled()
        if draws:
            self.run_numbers.keep(results[-2])
        self._news.saw(results[-1])

    def _resolve(self) -> bool:
        """With the lock in hand, the lost transaction has ended, or has yet to begin and will fail."""
        fence = statements.FENCE, (self._name, self._attempts)
        try:
            results = self.connection.afresh(_BEGIN, (statements.LOCK, ()), fence, _COMMIT)
        except BusyError:
            self.connection.afresh((statements.CUT_OFF_SILENT_WRITER, ()))
            raise
        self._is_in_doubt = False
        self._news.settled()
        self._news.reconnected()  # Reads went on meanwhile, and may have cached what the commit has replaced.
        return not results[-2].command_tuples
