"""The store on PostgreSQL, for any number of machines.

A transaction is **exclusive**: it holds the store's advisory lock from its first statement to its end, and
may read and write anything. One that is begun ahead stays in memory until that statement. If it reaches its
commit without one, it is **shared**: in one round trip it takes the lock in shared mode, checks what it has
presumed, writes and commits. `reach.py` lists what it can have written. Two that continue the same run meet
at the journal's key. Those with events take the timeline's lock last, so events are numbered in commit order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]
from psycopg.pq.abc import PGresult

from threadwork.errors import StoreError
from threadwork.store.database import CommitInDoubtError, Database, OvertakenError, Row
from threadwork.store.postgres import dialect, statements
from threadwork.store.postgres.address import PostgresUrl
from threadwork.store.postgres.news import News
from threadwork.store.postgres.pipeline import Statement, rows
from threadwork.store.postgres.reach import cached_tables, known_write
from threadwork.store.postgres.readers import Readers, Snapshot
from threadwork.store.postgres.transaction import Transaction
from threadwork.store.postgres.writer import EVENTS, RUNS, Writer

_MAX_QUEUED = 1000
"""Bounds the memory that unsent writes and unread results take."""
_SENT_AHEAD = 24
"""Rows of runs and events, whose indexes make them the slowest to store. Fewer would cost more statements."""


class Seat(NamedTuple):
    """What the code that is running has open."""

    transaction: Transaction | None
    snapshot: Snapshot | None


NO_SEAT = Seat(None, None)


class _Reader(greenlet):  # type: ignore[misc]
    """One of the reads that `together` makes."""


class Postgres(Database):
    spans_machines = True

    def __init__(self, url: str) -> None:
        super().__init__()
        address = PostgresUrl(url)
        self.name = address.name
        self.transaction_in_hand: Transaction | None = None
        self.snapshot: Snapshot | None = None
        self._writers_cache = self.cached
        """Only transactions that write use it, so it may hold what they have not committed."""
        self.news = News()
        self.writer, self.readers = Writer(address, self.news), Readers(self, address, self.news)
        self._wire, self._run_numbers = self.writer.connection, self.writer.run_numbers

    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return rows(self._run(sql, parameters))

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self._run(sql, parameters).command_tuples or 0

    def write(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        if (transaction := self.transaction_in_hand) is None or self._wire.queued >= _MAX_QUEUED:
            self._run(sql, parameters)
            return
        self._send_writes(transaction)
        transaction.ends_epoch |= bool(cached_tables(sql))
        self._wire.queue(sql, parameters)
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
        if table == RUNS:
            if not self._run_numbers.spare:
                self.writer.draw_runs(transaction)
            number = self._run_numbers.spare.popleft()
            transaction.created.add(number)
        else:
            # Nobody else draws a number while this process has the lock, so it counts on.
            self._lock(transaction)
            transaction.ends_epoch |= table != EVENTS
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
        if transaction is None or transaction.is_locked or table != EVENTS:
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

    def send_ahead(self) -> None:
        """Between jobs. The database then stores a large exclusive batch while the rest is decided."""
        transaction = self.transaction_in_hand
        assert transaction is not None
        if transaction.is_locked and transaction.count_appended() >= _SENT_AHEAD:
            self._send_writes(transaction)
            self._wire.flush()

    def lock(self) -> None:
        """In a transaction, as its first statement would."""
        assert self.transaction_in_hand is not None
        self._lock(self.transaction_in_hand)

    def try_begin(self) -> bool:
        if is_locked := self.writer.try_lock(transaction := self._begin_ending_epoch()):
            self.transaction_in_hand = transaction
        return is_locked

    def begin(self) -> None:
        transaction = self._begin_ending_epoch()
        self.writer.lock(transaction, presumes=False)
        self.transaction_in_hand = transaction

    def begin_batch(self, *, locked: bool) -> Transaction:
        """As `begin`, for one who says when a cache is outdated. Unless `locked`, it is only in memory."""
        transaction = Transaction(self.news.counts)
        if locked:
            self.writer.lock(transaction, presumes=False)
        else:
            self._run_numbers.drop_if_old()
        self.transaction_in_hand = transaction
        return transaction

    def begin_reading(self) -> None:
        self.take(Seat(None, self.readers.begin()))

    @property
    def in_transaction(self) -> bool:
        return self.snapshot is not None or self.transaction_in_hand is not None

    @property
    def moment(self) -> object | None:
        return self.transaction_in_hand or self.snapshot

    def take(self, seat: Seat) -> Seat:
        """Before other code runs, which must not take what is open for its own. Returns the last one."""
        left = Seat(self.transaction_in_hand, self.snapshot)
        self.transaction_in_hand, self.snapshot = seat
        self.cached = self._writers_cache if seat.snapshot is None else seat.snapshot.cached
        return left

    def commit(self) -> None:
        transaction = self.transaction_in_hand
        assert transaction is not None
        try:
            if transaction.is_locked or not transaction.continues_its_runs():
                self._send_writes(transaction)
                self.writer.commit_exclusive(transaction)
            else:
                self.writer.commit_shared(transaction)
        except CommitInDoubtError:
            self.transaction_in_hand = None
            raise
        self.transaction_in_hand = None

    def rollback(self) -> None:
        if (transaction := self.transaction_in_hand) is not None:
            try:
                if transaction.is_locked:
                    self._wire.abandon()
            finally:
                self.cached.clear()
                self.transaction_in_hand = None
        elif (snapshot := self.snapshot) is not None:
            self.take(NO_SEAT)
            self.readers.end(snapshot)

    def roll_back_to(self, savepoint: str) -> None:
        assert self.transaction_in_hand is not None
        self.transaction_in_hand.drop_writes()
        self.cached.clear()
        if self._wire.queued:
            self._wire.settle()  # If the savepoint itself was skipped, the next line fails.
        self._wire.exchange((f"ROLLBACK TO {savepoint}", ()), (f"RELEASE {savepoint}", ()))

    def foreign_commits(self) -> int:
        """Counts only those that may have outdated a cache. `news` has the rest."""
        if not self.in_transaction:
            self.news.saw(self.readers.ask(self.news.look)[-1])
        return self.news.foreign_epochs

    def known_foreign_commits(self) -> int | None:
        if self.transaction_in_hand is not None:
            return self.news.foreign_epochs
        return None if self.snapshot is None else 0  # Nothing outdates a snapshot's cache.

    def skip_syncs(self) -> None:
        self.writer.skips_syncs = True

    def scrub(self) -> bool:
        """No statement clears the server's free space, its WAL or its replicas."""
        return False

    def schema_version(self) -> int:
        has_schema = self.value(statements.HAS_TABLE, ("schema_version",))
        return int(has_schema and self.value("SELECT version FROM schema_version"))

    @contextmanager
    def migrating(self) -> Iterator[None]:
        transaction = self._begin_ending_epoch()
        self.writer.lock_to_migrate(transaction)
        self.transaction_in_hand = transaction
        try:
            self.all("SET LOCAL lock_timeout = 0")
            for table, script in statements.OWN_TABLES.items():
                if not self.value(statements.HAS_TABLE, (table,)):
                    self._wire.run_script(script)
            yield
            self.commit()
        finally:
            self.rollback()

    def apply_migration(self, version: int, script: str) -> None:
        self._wire.run_script(dialect.schema(script))
        self.execute("UPDATE schema_version SET version = ?", (version,))

    def close(self) -> None:
        self._wire.close()
        self.readers.close()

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
        if (transaction := self.transaction_in_hand) is not None:
            self._send_writes(transaction)
            return self._wire.exchange(*batch)
        if self.snapshot is not None:
            return self.snapshot.connection.exchange(*batch)
        return self.readers.ask(*batch)

    def _send_writes(self, transaction: Transaction) -> None:
        self._lock(transaction)
        if transaction.failure is None and (transaction.appended or transaction.deferred):
            try:
                for statement in transaction.writes():
                    self._wire.queue(*statement)
                transaction.drop_writes()
            except Exception as error:
                transaction.failure = error
        if transaction.failure is not None:
            raise transaction.failure

    def _begin_ending_epoch(self) -> Transaction:
        transaction = Transaction(self.news.counts)
        transaction.ends_epoch = True
        return transaction

    def _lock(self, transaction: Transaction) -> None:
        """From memory into the database."""
        if transaction.is_locked:
            return
        if transaction.failure is not None:
            raise OvertakenError
        try:
            self.writer.lock(transaction, presumes=True)
        except StoreError as error:
            transaction.failure = error
            raise OvertakenError from None
        late, transaction.late = transaction.late, {}
        for (table, columns), unnumbered in late.items():
            for values in unnumbered:
                self.append(table, columns, values)
