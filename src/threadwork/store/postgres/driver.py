"""The store on PostgreSQL, for any number of machines.

Writers take turns at one advisory lock, held until the transaction ends. Each numbers its commit in
`last_commits`, which tells the others that something has changed, and tells itself after a lost
connection whether its last commit was made.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

import psycopg
from psycopg import errors
from psycopg.pq.abc import PGresult

from threadwork.errors import StoreError
from threadwork.store.database import BUSY_TIMEOUT_MS, CommitInDoubtError, Database, Row, insertion
from threadwork.store.postgres import dialect, statements
from threadwork.store.postgres.address import PostgresUrl
from threadwork.store.postgres.pipeline import Pipeline, rows

_MAX_QUEUED = 1000
"""Bounds the memory that unsent writes and unread results take."""
_RECONNECT_SECONDS = 0.25
_TROUBLE = (
    psycopg.OperationalError, errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction,
    errors.InFailedSqlTransaction, errors.DuplicateTable, errors.DataCorrupted, errors.IndexCorrupted,
)  # fmt: skip
"""Any other error on a live connection is a fault in a statement."""


class Postgres(Database):
    spans_machines = True

    def __init__(self, url: str) -> None:
        super().__init__()
        self._address = PostgresUrl(url)
        self.name = self._address.name
        self._writer = os.urandom(12).hex()
        self._state: Literal["idle", "reading", "writing", "in_doubt", "closed"] = "idle"
        """A transaction stays open here when its connection is lost, so that no part of it runs alone."""
        self._latest = 0
        """The number of the last commit before this transaction."""
        self._own_commits = self._reconnections = 0
        self._refusal = (0.0, "")
        """Until when not to connect again, and why."""
        self._numbers: dict[str, int] = {}
        """By table, the last that this transaction has appended."""
        self._pipeline = self._connect()

    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        return rows(self._run(sql, parameters))

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        return self._run(sql, parameters).command_tuples or 0

    def write(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        if self._state != "writing" or len(self._pipeline) >= _MAX_QUEUED:
            self._run(sql, parameters)
            return
        try:
            self._pipeline.queue(sql, parameters)
        except psycopg.Error as error:
            raise self._explained(error) from None
        if self.on_statement is not None:
            self.on_statement(sql, None)

    def append(self, table: str, columns: str, values: Sequence[Any]) -> int:
        """Nobody else draws a number while this process has the lock, so it draws one and counts on."""
        assert self._state == "writing"
        last = self._numbers.get(table)
        number: int = self.value(statements.DRAW_NUMBER, (table,)) if last is None else last + 1
        self._numbers[table] = number
        self.write(insertion(table, f"number, {columns}"), (number, *values))
        return number

    def try_begin(self) -> bool:
        if (results := self._take_turn((statements.LATEST, ()))) is None:
            return False
        self._latest = rows(results[-1])[0][0]
        return True

    def begin(self) -> None:
        for _ in self._patiently():
            if self.try_begin():
                return

    def begin_reading(self) -> None:
        self._latest = rows(self._afresh((statements.BEGIN_READING, ()), (statements.LATEST, ()))[-1])[0][0]
        self._state = "reading"

    @property
    def in_transaction(self) -> bool:
        return self._state in ("reading", "writing")

    def commit(self) -> None:
        assert self._state == "writing"
        was_open = self._pipeline.is_open
        try:
            results = self._exchange(
                *((statements.SET_LAST_NUMBER, used) for used in self._numbers.items()),
                (statements.NUMBER_COMMIT, (self._writer, self._latest + 1)),
                ("COMMIT", ()),
            )
        except StoreError as error:
            if self._pipeline.is_open or not was_open:
                raise
            self._state = "in_doubt"
            raise CommitInDoubtError(f"{error}; its last write may have been made", self._resolve) from None
        self._own_commits += results[-2].command_tuples or 0
        self._state = "idle"

    def rollback(self) -> None:
        if self._state == "reading":
            self._state = "idle"
            with suppress(psycopg.Error):
                self._pipeline.roll_back()
        elif self._state == "writing":
            self._state = "idle"
            self.cached.clear()
            self._abandon()

    def roll_back_to(self, savepoint: str) -> None:
        self.cached.clear()
        with suppress(psycopg.Error):
            self._pipeline.finish()  # If the savepoint itself was skipped, the next line fails.
        self._exchange((f"ROLLBACK TO {savepoint}", ()), (f"RELEASE {savepoint}", ()))

    def foreign_commits(self) -> int:
        latest = self._latest if self.in_transaction else self.value(statements.LATEST)
        # What was missed while the connection was down is looked for as if another had written it.
        return int(latest) - self._own_commits + self._reconnections

    def known_foreign_commits(self) -> int | None:
        return self.foreign_commits() if self.in_transaction else None

    def skip_syncs(self) -> None:
        self.all("SET synchronous_commit = off")

    def scrub(self) -> bool:
        """No statement clears the server's free space, its WAL or its replicas."""
        return False

    def schema_version(self) -> int:
        return int(self.value(statements.HAS_SCHEMA) and self.value("SELECT version FROM schema_version"))

    @contextmanager
    def migrating(self) -> Iterator[None]:
        for _ in self._patiently():
            if self._take_turn() is not None:
                break
        try:
            self.all("SET LOCAL lock_timeout = 0")
            if not self.value(statements.HAS_SCHEMA):
                self._run_script(statements.OWN_TABLES)
            self._latest = self.value(statements.LATEST)
            yield
            self.commit()
        finally:
            self.rollback()

    def apply_migration(self, version: int, script: str) -> None:
        self._run_script(dialect.schema(script))
        self.execute("UPDATE schema_version SET version = ?", (version,))

    def close(self) -> None:
        self._state = "closed"
        self._pipeline.close()

    def _run(self, sql: str, parameters: Sequence[Any]) -> PGresult:
        if self.in_transaction:
            result = self._exchange((sql, parameters))[-1]
            if self.on_statement is not None:
                self.on_statement(sql, rows(result))
            return result
        if not sql.startswith(("INSERT", "UPDATE", "DELETE")):
            return self._afresh((sql, parameters))[-1]
        with self.transaction():
            return self._exchange((sql, parameters))[-1]

    def _exchange(self, *batch: tuple[str, Sequence[Any]]) -> list[PGresult]:
        try:
            for sql, parameters in batch:
                self._pipeline.queue(sql, parameters)
            return self._pipeline.finish()
        except psycopg.Error as error:
            raise self._explained(error) from None

    def _afresh(self, *batch: tuple[str, Sequence[Any]]) -> list[PGresult]:
        """For what writes nothing and is part of no transaction, and so can move to a new connection."""
        if self._state != "idle":
            cause = "it is closed" if self._state == "closed" else "the outcome of a commit is not known yet"
            raise StoreError(f"cannot use the store at {self.name}: {cause}")
        if self._pipeline.is_open:
            try:
                return self._exchange(*batch)
            except StoreError:
                if self._pipeline.is_open:
                    self._abandon()
                    raise
        self._pipeline.close()
        self._pipeline = self._connect()
        self._reconnections += 1
        try:
            return self._exchange(*batch)
        except StoreError:
            self._abandon()
            raise

    def _take_turn(self, *then: tuple[str, Sequence[Any]]) -> list[PGresult] | None:
        """Waits in line for a moment. What follows the lock sees the last writer's work."""
        try:
            results = self._afresh((statements.BEGIN_WRITING, ()), (statements.LOCK, ()), *then)
        except _BusyError:
            self._afresh((statements.CUT_OFF_SILENT_WRITER, ()))
            return None
        self._state, self._numbers = "writing", {}
        return results

    def _patiently(self) -> Iterator[None]:
        deadline = time.monotonic() + BUSY_TIMEOUT_MS / 1000
        while time.monotonic() < deadline:
            yield
        raise StoreError(f"another process has kept the store at {self.name} locked for too long")

    def _resolve(self) -> bool:
        """With the lock in hand, the lost transaction has ended one way or the other."""
        self._state, results = "idle", None
        try:
            results = self._take_turn(
                ("SELECT 1 FROM last_commits WHERE writer = ? AND number > ?", (self._writer, self._latest))
            )
        finally:
            self.rollback()
            if results is None:
                self._state = "in_doubt"
        if results is None:
            raise StoreError(f"cannot use the store at {self.name}: another transaction has it locked")
        self._own_commits += results[-1].ntuples
        return bool(results[-1].ntuples)

    def _abandon(self) -> None:
        """A lost connection has rolled back by itself."""
        with suppress(psycopg.Error):
            self._pipeline.finish()
        with suppress(psycopg.Error):
            if self._pipeline.in_transaction:
                self._pipeline.roll_back()

    def _run_script(self, script: str) -> None:
        try:
            self._pipeline.run_script(script)
        except psycopg.Error as error:
            raise self._explained(error) from None

    def _connect(self) -> Pipeline:
        if time.monotonic() < self._refusal[0]:
            raise StoreError(self._refusal[1])
        pipeline, started = None, time.monotonic()
        try:
            pipeline = Pipeline(self._address)
            pipeline.run_script(statements.SETTINGS)
            pipeline.queue(statements.UNFITNESS)
            if (cause := rows(pipeline.finish()[-1])[0][0]) is None:
                return pipeline
        except psycopg.Error as error:
            cause = _first_line(error)
        if pipeline is not None:
            pipeline.close()
        # Connecting blocks the event loop, so it gets at most half of the time.
        now = time.monotonic()
        pause_seconds = max(_RECONNECT_SECONDS, now - started)
        self._refusal = now + pause_seconds, f"cannot use the store at {self.name}: {cause}"
        raise StoreError(self._refusal[1])

    def _explained(self, error: psycopg.Error) -> Exception:
        if self._pipeline.is_open and not isinstance(error, _TROUBLE):
            return error
        kind = _BusyError if isinstance(error, errors.LockNotAvailable) else StoreError
        return kind(f"cannot use the store at {self.name}: {_first_line(error)}")


class _BusyError(StoreError):
    """A lock was not to be had in time."""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
