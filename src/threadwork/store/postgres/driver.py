"""The store on PostgreSQL, for any number of machines.

A transaction is **exclusive**: it holds the store's advisory lock from its first statement to its end, and
may read and write anything. One that is begun ahead stays in memory until that statement. If it reaches its
commit without one, it is **shared**: in one round trip it takes the lock in shared mode, checks what it has
presumed, writes and commits. `reach.py` lists what it can have written. Two that continue the same run meet
at the journal's key. Those with events take the timeline's lock last, so events are numbered in commit order.

Every commit is counted, which tells the others what has changed, and noted in `last_commits`, which tells
its writer after a lost connection whether it was made. Reads have connections of their own.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, cast

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]
from psycopg.pq.abc import PGresult

from threadwork.errors import StoreError
from threadwork.store.database import (
    BUSY_TIMEOUT_MS,
    CACHED_TABLES,
    CommitInDoubtError,
    Database,
    OvertakenError,
    Row,
)
from threadwork.store.postgres import dialect, statements
from threadwork.store.postgres.address import PostgresUrl
from threadwork.store.postgres.connection import BusyError, Connection
from threadwork.store.postgres.pipeline import Statement, Wait, block, rows
from threadwork.store.postgres.reach import cached_tables, known_write
from threadwork.store.postgres.run_numbers import RunNumbers
from threadwork.store.postgres.transaction import Counts, Transaction

_MAX_QUEUED = 1000
"""Bounds the memory that unsent writes and unread results take."""
_RUNS, _EVENTS = "runs", "events"
_BEGIN, _COMMIT = (statements.BEGIN_WRITING, ()), ("COMMIT", ())


class Seat(NamedTuple):
    """What the code that is running has open."""

    transaction: Transaction | None
    is_watching: bool


class _Reader(greenlet):  # type: ignore[misc]
    """One of the reads that `together` makes."""


def _nothing() -> None:
    pass


def _draw(runs: int) -> Statement:
    return statements.DRAW_NUMBERS, (_RUNS, runs)


class Postgres(Database):
    spans_machines = True

    def __init__(self, url: str) -> None:
        super().__init__()
        address = PostgresUrl(url)
        self.name = address.name
        self.wait: Wait = block
        self.between_tries: Callable[[], None] = _nothing
        self.before_writing: Callable[[], None] = _nothing
        """Returns when no earlier transaction has the writer's connection."""
        self.on_news: Callable[[], None] = _nothing
        """`counts` or `reconnections` has changed."""
        self.counts = Counts()
        """Of the other writers, at the last look."""
        self.reconnections = 0
        self.transaction_in_hand: Transaction | None = None
        self._is_reading = self._is_watching = self._is_in_doubt = self._skips_syncs = False
        self._name, self._slot = os.urandom(12).hex(), os.urandom(1)[0] % statements.SLOTS
        self._look: Statement = statements.LOOK, (self._name,)
        self._attempts = 0
        self._run_numbers = RunNumbers()
        self._writer, self._reader, self._watcher = (
            Connection(address, lambda *what: self.wait(*what), self._reconnected) for _ in range(3)
        )
        self._reader.open()

    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return rows(self._run(sql, parameters))

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self._run(sql, parameters).command_tuples or 0

    def write(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        if self.transaction_in_hand is None or self._writer.queued >= _MAX_QUEUED:
            self._run(sql, parameters)
            return
        self._ready(sql).ends_epoch |= bool(cached_tables(sql))
        self._writer.queue(sql, parameters)
        if self.on_statement is not None:
            self.on_statement(sql, None)

    def defer(self, sql: str, parameters: Sequence[Any]) -> None:
        transaction = self.transaction_in_hand
        if transaction is not None and (same := transaction.deferred.get(sql)) is not None:
            same.append(parameters)
        elif transaction is not None and known_write(sql) is not None:
            transaction.deferred[sql] = [parameters]
        else:
            self.write(sql, parameters)
            return
        if self.on_statement is not None:
            self.on_statement(sql, None)

    def append(self, table: str, columns: str, values: Sequence[Any]) -> int:
        transaction = self.transaction_in_hand
        assert transaction is not None
        if table == _RUNS:
            if not self._run_numbers.spare:
                self._draw_runs(transaction)
            number = self._run_numbers.spare.popleft()
            transaction.created.add(number)
        else:
            # Nobody else draws a number while this process has the lock, so it counts on.
            self._lock(transaction)
            transaction.ends_epoch |= table != _EVENTS
            last = transaction.last_numbers.get(table)
            number = self.value(statements.DRAW_NUMBERS, (table, 1)) if last is None else last + 1
            transaction.last_numbers[table] = number
            transaction.numbered.add(table)
        transaction.add_row(table, columns, number, values)
        if self.on_statement is not None:
            self.on_statement(transaction.appended[table][0], None)
        return number

    def append_late(self, table: str, columns: str, values: Sequence[Any]) -> int | None:
        transaction = self.transaction_in_hand
        if transaction is None or transaction.is_locked or table != _EVENTS:
            return self.append(table, columns, values)
        transaction.late.setdefault((table, columns), []).append(values)
        return None

    def amend(self, table: str, number: int, last_values: Sequence[Any]) -> bool:
        transaction = self.transaction_in_hand
        unsent = transaction.appended.get(table) if transaction is not None else None
        if unsent is None or (row := unsent[1].get(number)) is None:
            return False
        unsent[1][number] = (*row[: -len(last_values)], *last_values)
        return True

    def together(self, reads: Iterable[Callable[[], object]]) -> None:
        waiting = [(reader, reader.switch()) for reader in map(_Reader, reads)]
        while waiting := [(reader, asked) for reader, asked in waiting if not reader.dead]:
            results = self._exchange(*(asked for _, asked in waiting))[-len(waiting) :]
            waiting = [
                (each[0], each[0].switch(result)) for each, result in zip(waiting, results, strict=True)
            ]

    def lock(self) -> None:
        """In a transaction, as its first statement would."""
        assert self.transaction_in_hand is not None
        self._lock(self.transaction_in_hand)

    def try_begin(self) -> bool:
        transaction = self._begin_ending_epoch()
        try:
            self._take_turn(transaction, presumes=False)
        except BusyError:
            return False
        self.transaction_in_hand = transaction
        return True

    def begin(self) -> None:
        transaction = self._begin_ending_epoch()
        self._patiently(partial(self._take_turn, transaction, presumes=False))
        self.transaction_in_hand = transaction

    def begin_batch(self, *, locked: bool) -> Transaction:
        """As `begin`, for one who says when a cache is outdated. Unless `locked`, it is only in memory."""
        transaction = Transaction(self.counts)
        if locked:
            self._patiently(partial(self._take_turn, transaction, presumes=False))
        else:
            self._run_numbers.drop_if_old()
        self.transaction_in_hand = transaction
        return transaction

    def begin_reading(self) -> None:
        with self._holding_the_loop():
            results = self._reader.afresh((statements.BEGIN_READING, ()), self._look)
        self._is_reading = True
        self._saw(results[-1])

    @property
    def in_transaction(self) -> bool:
        return self._is_reading or self.transaction_in_hand is not None

    @property
    def may_yield(self) -> bool:
        """Whether other code may run while the present wait lasts."""
        transaction = self.transaction_in_hand
        return not (self._is_reading or (transaction and transaction.holds_loop and transaction.is_locked))

    def leave(self) -> Seat:
        """Before other code runs, which must not take the open transaction for its own."""
        return self.take(Seat(None, is_watching=False))

    def take(self, seat: Seat) -> Seat:
        """Returns the one that it replaces."""
        left = Seat(self.transaction_in_hand, self._is_watching)
        self.transaction_in_hand, self._is_watching = seat
        return left

    def commit(self) -> None:
        transaction = self.transaction_in_hand
        assert transaction is not None
        if transaction.is_locked or not transaction.continues_its_runs():
            self._send_writes(transaction)
            numbers = transaction.last_numbers
            self._commit(
                transaction,
                [*((statements.SET_LAST_NUMBER, (each, numbers[each])) for each in transaction.numbered)],
            )
        else:
            self._commit_shared(transaction)
        self.transaction_in_hand = None

    def rollback(self) -> None:
        if self._is_reading:
            self._is_reading = False
            self._reader.abandon()
        elif (transaction := self.transaction_in_hand) is not None:
            self.cached.clear()
            transaction.holds_loop = True  # Until the caller has taken back what is in memory.
            try:
                if transaction.is_locked:
                    self._writer.abandon()
            finally:
                self.transaction_in_hand = None

    def roll_back_to(self, savepoint: str) -> None:
        assert self.transaction_in_hand is not None
        self.transaction_in_hand.drop_writes()
        self.cached.clear()
        if self._writer.queued:
            self._writer.settle()  # If the savepoint itself was skipped, the next line fails.
        self._writer.exchange((f"ROLLBACK TO {savepoint}", ()), (f"RELEASE {savepoint}", ()))

    def foreign_commits(self) -> int:
        """Counts only those that may have outdated a cache. `counts` has the rest."""
        if not self.in_transaction:
            self._saw(self._exchange(self._look)[-1])
        # What was missed while a connection was down is looked for as if another had written it.
        return self.counts.epochs + self.reconnections

    def known_foreign_commits(self) -> int | None:
        if self.transaction_in_hand is None and not self._is_reading:
            return None
        return self.counts.epochs + self.reconnections

    def skip_syncs(self) -> None:
        self._skips_syncs = True

    def scrub(self) -> bool:
        """No statement clears the server's free space, its WAL or its replicas."""
        return False

    def schema_version(self) -> int:
        has_schema = self.value(statements.HAS_TABLE, ("schema_version",))
        return int(has_schema and self.value("SELECT version FROM schema_version"))

    @contextmanager
    def migrating(self) -> Iterator[None]:
        transaction = self._begin_ending_epoch()
        self._patiently(partial(self._open_writing, (statements.LOCK, ())))
        transaction.is_locked, self.transaction_in_hand = True, transaction
        try:
            self.all("SET LOCAL lock_timeout = 0")
            for table, script in statements.OWN_TABLES.items():
                if not self.value(statements.HAS_TABLE, (table,)):
                    self._writer.run_script(script)
            yield
            self.commit()
        finally:
            self.rollback()

    def apply_migration(self, version: int, script: str) -> None:
        self._writer.run_script(dialect.schema(script))
        self.execute("UPDATE schema_version SET version = ?", (version,))

    def close(self) -> None:
        for connection in (self._writer, self._reader, self._watcher):
            connection.close()

    def _run(self, sql: str, parameters: Sequence[Any]) -> PGresult:
        if type(current := getcurrent()) is _Reader:
            return cast("PGresult", current.parent.switch((sql, parameters)))
        if not self.in_transaction and sql.startswith(("INSERT", "UPDATE", "DELETE")):
            with self.transaction():
                return self._run(sql, parameters)
        result = self._exchange((sql, parameters))[-1]
        if (transaction := self.transaction_in_hand) is not None and cached_tables(sql):
            transaction.ends_epoch |= result.command_tuples != 0 or sql.lstrip().startswith("WITH")
        if self.on_statement is not None and self.in_transaction:
            self.on_statement(sql, rows(result))
        return result

    def _exchange(self, *batch: Statement) -> list[PGresult]:
        if self.transaction_in_hand is not None:
            self._ready(batch[0][0])
            return self._writer.exchange(*batch)
        if self._is_reading:
            return self._reader.exchange(*batch)
        if self._is_watching:
            return self._watcher.afresh(*batch)
        with self._holding_the_loop():
            return self._reader.afresh(*batch)

    @contextmanager
    def _holding_the_loop(self) -> Iterator[None]:
        """All share the reader's connection, so none may leave it in use."""
        self._is_reading = True
        try:
            yield
        finally:
            self._is_reading = False

    def _ready(self, sql: str) -> Transaction:
        """For this statement, which may touch anything."""
        transaction = self.transaction_in_hand
        assert transaction is not None
        self._send_writes(transaction)
        if not CACHED_TABLES.isdisjoint(cached_tables(sql)):
            transaction.holds_loop = True
            self.cached.clear()  # A read may have filled it while this waited for the lock.
        return transaction

    def _send_writes(self, transaction: Transaction) -> None:
        self._lock(transaction)
        if transaction.failure is None and (transaction.appended or transaction.deferred):
            try:
                for statement in transaction.writes():
                    self._writer.queue(*statement)
                transaction.drop_writes()
            except Exception as error:
                transaction.failure = error
        if transaction.failure is not None:
            raise transaction.failure

    def _begin_ending_epoch(self) -> Transaction:
        transaction = Transaction(self.counts)
        transaction.ends_epoch = transaction.holds_loop = True
        return transaction

    def _lock(self, transaction: Transaction) -> None:
        """From memory into the database."""
        if transaction.is_locked:
            return
        if transaction.failure is not None:
            raise OvertakenError
        try:
            self._patiently(partial(self._take_turn, transaction, presumes=True))
        except StoreError as error:
            transaction.failure = error
            raise OvertakenError from None
        late, transaction.late = transaction.late, {}
        for (table, columns), unnumbered in late.items():
            for values in unnumbered:
                self.append(table, columns, values)

    def _take_turn(self, transaction: Transaction, *, presumes: bool) -> None:
        """What follows the lock sees the last writer's work."""
        self.before_writing()
        check = [transaction.check(self._name, is_shared=False)] if presumes else []
        numbers = (statements.LAST_NUMBER, (_EVENTS,)), _draw(self._run_numbers.for_one_batch())
        results = self._open_writing((statements.LOCK, ()), *check, *numbers, self._look)
        transaction.is_locked = True
        self._run_numbers.spare.clear()  # Runs that wait for one slot take it in the order of their numbers.
        if (last := rows(results[-3])[0][0]) is not None:
            transaction.last_numbers[_EVENTS] = last
        self._run_numbers.keep(results[-2])
        self._saw(results[-1], is_latest=True)

    def _open_writing(self, *batch: Statement) -> list[PGresult]:
        if self._is_in_doubt:
            raise self._writer.trouble("the outcome of a commit is not known yet")
        try:
            return self._writer.afresh(_BEGIN, *batch)
        except BusyError:
            self._writer.afresh((statements.CUT_OFF_SILENT_WRITER, ()))
            raise

    def _patiently(self, attempt: Callable[[], object]) -> None:
        deadline = time.monotonic() + BUSY_TIMEOUT_MS / 1000
        while time.monotonic() < deadline:
            try:
                attempt()
                return
            except BusyError:
                self.between_tries()
        raise StoreError(f"another process has kept the store at {self.name} locked for too long")

    def _draw_runs(self, transaction: Transaction) -> None:
        numbers, draw = self._run_numbers, _draw(max(1, 3 * len(transaction.created)))
        if transaction.is_locked:
            numbers.keep(self._writer.exchange(draw)[-1])
        else:
            self.before_writing()
            if not numbers.spare:  # Or the commit ahead of it has brought some.
                numbers.keep(self._writer.afresh(draw)[-1])

    def _commit_shared(self, transaction: Transaction) -> None:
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
                self._writer.open()
                try:
                    self._commit(transaction, writes, late)
                except Exception as error:
                    self._writer.abandon()
                    if isinstance(error, BusyError):
                        self._writer.afresh((statements.CUT_OFF_SILENT_WRITER, ()))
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
        counted = statements.COUNT_COMMIT, (self._name, self._attempts, *news, self._slot, *news)
        self._run_numbers.note_starts(len(transaction.created))
        draws = 0 if transaction.is_locked else self._run_numbers.shortfall()
        batch = [*first, counted, *([_draw(draws)] if draws else []), self._look]
        ending = [*last, *([(statements.SKIP_SYNC, ())] if self._skips_syncs else []), _COMMIT]
        was_open = self._writer.is_open
        try:
            results = self._writer.exchange(*batch, *ending)[: -len(ending)]
        except StoreError as error:
            if self._writer.is_open or not was_open:
                raise
            self._is_in_doubt, self.transaction_in_hand = True, None
            self._reconnected()  # Caches may hold what was never committed.
            raise CommitInDoubtError(f"{error}; its last write may have been made", self._resolve) from None
        if draws:
            self._run_numbers.keep(results[-2])
        self._saw(results[-1])

    def _resolve(self) -> bool:
        """With the lock in hand, the lost transaction has ended, or has yet to begin and will fail."""
        fence = statements.FENCE, (self._name, self._attempts)
        try:
            results = self._writer.afresh(_BEGIN, (statements.LOCK, ()), fence, _COMMIT)
        except BusyError:
            self._writer.afresh((statements.CUT_OFF_SILENT_WRITER, ()))
            raise
        self._is_in_doubt = False
        self._reconnected()  # Reads went on meanwhile, and may have cached what the commit has replaced.
        return not results[-2].command_tuples

    def _saw(self, look: PGresult, *, is_latest: bool = False) -> None:
        counts = Counts(*rows(look)[0])
        # Answers on two connections may pass each other.
        if counts != self.counts and (is_latest or counts.commits > self.counts.commits):
            self.counts = counts
            self.on_news()

    def _reconnected(self) -> None:
        """Or for another reason, nothing that was read before is to be trusted."""
        self.reconnections += 1
        self._run_numbers.spare.clear()  # A database that has crashed may give them out again.
        self.on_news()
