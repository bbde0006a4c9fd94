"""The SQLite driver: one connection to a file, which the processes of one machine share."""

import fcntl
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw

from threadwork.errors import StoreError
from threadwork.store.database import BUSY_TIMEOUT_MS, Database, Row, insertion

_TROUBLE = (
    apsw.BusyError, apsw.CantOpenError, apsw.CorruptError, apsw.FullError, apsw.IOError, apsw.NotADBError,
    apsw.ReadOnlyError, apsw.PermissionsError, apsw.TooBigError,
)  # fmt: skip
_DEFERRED_VERBS = ("DELETE", "UPDATE", "INSERT")


def _rank(deferred: tuple[str, object]) -> int:
    return _DEFERRED_VERBS.index(deferred[0][:6])


class Sqlite(Database):
    spans_machines = False
    commits_in_background = True
    """Its commits take long enough for `start_commit` to be of use."""
    gate: Callable[[], None] | None = None
    """Is called before a statement, while the connection is another thread's. It waits, and unsets itself."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.name = path, str(path)
        try:
            self._connection = apsw.Connection(str(path), statementcachesize=256)
        except _TROUBLE as error:
            raise self._trouble(error) from error
        self._connection.set_busy_timeout(BUSY_TIMEOUT_MS)
        # Otherwise a query is planned anew whenever a parameter might change its plan, as a limit does.
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        self._cursor = self._connection.cursor()
        self._foreign_commits: int | None = None
        """As the open transaction has read it."""
        self._writing = self._is_ahead = False
        self._appended: dict[str, tuple[str, list[Sequence[Any]]]] = {}
        """By table, the SQL and its rows."""
        self._deferred: dict[str, list[Sequence[Any]]] = {}
        """By SQL. A statement that runs many times in a row takes about half the time."""
        self._last_numbers: dict[str, int] = {}
        """By table, of what was appended. They hold for as long as no other connection commits."""
        self._numbered_at: int | None = None
        self._failure: Exception | None = None
        """Of a deferred write. Every statement raises it until a rollback, so nothing commits without it."""
        self.all(
            # On macOS a plain fsync stops at the drive's cache; `fullfsync` does nothing elsewhere.
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;"
            " PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16000;"
            # A checkpoint copies each changed page once, however often it changed, and syncs twice.
            " PRAGMA wal_autocheckpoint = 8000"
        )

    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if self.gate is not None:
            self.gate()
        if self._deferred or self._appended or self._failure:
            self._write_deferred()
        try:
            rows = self._cursor.execute(sql, parameters).fetchall()
        except _TROUBLE as error:
            raise self._trouble(error) from error
        if self.on_statement is not None:
            self.on_statement(sql, rows)
        return rows

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        self.all(sql, parameters)
        return self._connection.changes()

    def write(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self.all(sql, parameters)

    def defer(self, sql: str, parameters: Sequence[Any]) -> None:
        if (rows := self._deferred.get(sql)) is not None:
            rows.append(parameters)
        elif self.in_transaction:
            self._deferred[sql] = [parameters]
        else:
            self.write(sql, parameters)
            return
        if self.on_statement is not None:
            self.on_statement(sql, None)

    def append(self, table: str, columns: str, values: Sequence[Any]) -> int:
        """SQLite numbers the first row, and the rest count on from it."""
        if table not in self._last_numbers or not self.in_transaction:
            self.write(insertion(table, columns), values)
            number = self._last_numbers[table] = self._connection.last_insert_rowid()
            return number
        number = self._last_numbers[table] = self._last_numbers[table] + 1
        if table not in self._appended:
            self._appended[table] = insertion(table, f"number, {columns}"), []
        sql, rows = self._appended[table]
        rows.append((number, *values))
        if self.on_statement is not None:
            self.on_statement(sql, None)
        return number

    def amend(self, table: str, number: int, last_values: Sequence[Any]) -> bool:
        if table not in self._appended or (at := number - (rows := self._appended[table][1])[0][0]) < 0:
            return False
        rows[at] = (*rows[at][: -len(last_values)], *last_values)
        return True

    def _write_deferred(self) -> None:
        if self._failure is None:
            appended, deferred, self._appended, self._deferred = self._appended, self._deferred, {}, {}
            in_order = sorted(deferred.items(), key=_rank)
            try:
                for sql, rows in (*appended.values(), *in_order):
                    self._cursor.executemany(sql, rows)
                return
            except Exception as error:
                self._failure = error
        if isinstance(self._failure, _TROUBLE):
            raise self._trouble(self._failure) from self._failure
        raise self._failure

    def _drop_deferred(self) -> None:
        self._appended, self._deferred, self._last_numbers, self._failure = {}, {}, {}, None

    def try_begin(self) -> bool:
        if self.gate is not None:
            self.gate()
        self._foreign_commits, self._writing = None, True
        self._connection.set_busy_timeout(0)
        try:
            [(self._foreign_commits,)] = self._cursor.execute("BEGIN IMMEDIATE; PRAGMA data_version")
        except apsw.BusyError:
            return False
        except _TROUBLE as error:
            raise self._trouble(error) from error
        finally:
            self._connection.set_busy_timeout(BUSY_TIMEOUT_MS)
        if self._numbered_at != self._foreign_commits:
            self._numbered_at, self._last_numbers = self._foreign_commits, {}
        return True

    def begin(self) -> None:
        self.all("BEGIN IMMEDIATE")
        self._foreign_commits, self._writing, self._last_numbers = None, True, {}

    def begin_reading(self) -> None:
        self.all("BEGIN")
        self._foreign_commits, self._writing = None, False

    def begin_ahead(self) -> None:
        """While a commit is under way, acts as if the next transaction were open, until `gate` is called."""
        self._is_ahead = True

    def catch_up(self) -> bool:
        """Opens that transaction. False if it cannot at once, or another process has written: roll back."""
        assumed, self._is_ahead = self._foreign_commits, False
        try:
            return self.try_begin() and self._foreign_commits == assumed
        except StoreError:
            return False

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction if self.gate is None else self._is_ahead

    def commit(self) -> None:
        self.all("COMMIT")
        self._writing = False

    def start_commit(self) -> Callable[[], None]:
        """Returns the rest of `commit`, for another thread. The caller sets `gate` until that has ended."""
        self._write_deferred()
        return self._commit_elsewhere

    def _commit_elsewhere(self) -> None:
        """One statement, because the thread has to wait for the GIL after each."""
        try:
            self._cursor.execute("COMMIT")
        except _TROUBLE as error:
            raise self._trouble(error) from error

    def rollback(self) -> None:
        if self.gate is not None:
            self.gate()
        self._is_ahead = False
        if self._writing:
            self._drop_deferred()
            self.cached.clear()
        if self._connection.in_transaction:  # SQLite has already rolled back after some errors.
            self.all("ROLLBACK")

    def roll_back_to(self, savepoint: str) -> None:
        self._drop_deferred()
        self.cached.clear()
        self.all(f"ROLLBACK TO {savepoint}; RELEASE {savepoint}")

    def foreign_commits(self) -> int:
        if (number := self.known_foreign_commits()) is None:
            self._foreign_commits = number = int(self.all("PRAGMA data_version", ())[0][0])
        return number

    def known_foreign_commits(self) -> int | None:
        is_open = self._connection.in_transaction if self.gate is None else self._is_ahead
        return self._foreign_commits if is_open else None

    def skip_syncs(self) -> None:
        self.all("PRAGMA synchronous = OFF")
        self.commits_in_background = False

    def scrub(self) -> bool:
        """Rewrites the file and empties the WAL, on a connection of its own. Writers wait for it."""
        with closing(Sqlite(self.path)) as other:
            other.all("PRAGMA temp_store = FILE; VACUUM")
            # It does not wait for another checkpoint, which any commit may have begun.
            deadline = time.monotonic() + BUSY_TIMEOUT_MS / 1000
            while other.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                if time.monotonic() > deadline:
                    raise StoreError(f"a reader, such as a backup, keeps old pages of {self.name}; try again")
                time.sleep(0.01)
        return True

    def schema_version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    @contextmanager
    def migrating(self) -> Iterator[None]:
        # SQLite does not wait its turn to enter WAL mode, so processes that start together take turns here.
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # A commit writes whole pages, and most commits change one short row on each of a few.
            self.all("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")
            with self.transaction():
                yield

    def apply_migration(self, version: int, script: str) -> None:
        self.all(script)
        self.all(f"PRAGMA user_version = {version}")

    def close(self) -> None:
        self._connection.close()

    def _trouble(self, error: Exception) -> StoreError:
        return StoreError(f"cannot use the store at {self.name}: {error}")
