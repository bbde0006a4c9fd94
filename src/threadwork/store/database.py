"""What the rest of the program asks of a database. `sqlite` and `postgres` are its two drivers.

Queries stand beside the noun that they serve, each written once, in the SQL that the two share
(`postgres/dialect.py` lists the exceptions). Times are whole milliseconds since 1970, always given by
the caller. A transaction that runs a statement is the only writer until it ends, and events are numbered in
commit order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, ClassVar, TypeAlias, TypeVar

from threadwork.errors import StoreError

T = TypeVar("T")
Row: TypeAlias = tuple[Any, ...]

BUSY_TIMEOUT_MS = 30_000
"""How long to wait for another process's transaction. Each is short, so this is a stuck process."""

CACHED_TABLES = {
    "workspaces", "workspace_keys", "members", "tokens", "channels", "channel_members",
    "workflows", "versions", "bindings",
}  # fmt: skip
_MAX_CACHE_BYTES = 4 * 1024 * 1024
_ROW_BYTES = 200


@cache
def insertion(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * (columns.count(',') + 1))})"


class OutOfReachError(StoreError):
    """The database gave no answer. Nothing is wrong with what it stores, and the same may succeed later."""


class CommitInDoubtError(StoreError):
    """The connection was lost during a commit. The database takes no statement until `resolve` returns."""

    def __init__(self, message: str, resolve: Callable[[], bool]) -> None:
        super().__init__(message)
        self.resolve = resolve
        """Whether the transaction committed. Raises `StoreError` for as long as that cannot be known."""


class OvertakenError(BaseException):
    """What a batch that ran ahead has assumed is not so. No handler of errors may take it for one."""


class RowSource(ABC):
    @abstractmethod
    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def one(self, sql: str, parameters: Sequence[Any] = ()) -> Row | None:
        rows = self.all(sql, parameters)
        return rows[0] if rows else None

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.all(sql, parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return [row[0] for row in self.all(sql, parameters)]


class QueryCache(RowSource):
    """Answers from `CACHED_TABLES`, which every run reads and hardly any changes.

    Every write to one of them comes through here, and a query that comes here reads no other table:
    tests/store/test_query_cache.py checks the source for both. A rollback or another's commit empties it.
    """

    def __init__(self, db: "Database") -> None:
        self._db = db
        self._answers: dict[Hashable, list[Row]] = {}
        self._objects: dict[Hashable, Any] = {}
        self._size_bytes = 0
        self._foreign_commits = -1

    def all(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if not self._is_usable():
            return self._db.all(sql, parameters)
        if (rows := self._answers.get(key := (sql, *parameters))) is None:
            rows = self._answers[key] = self._db.all(sql, parameters)
            self._size_bytes += _ROW_BYTES * (len(rows) + 1) + len(repr((key, rows)))
        return [*rows]

    def made(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """An immutable object that `make` builds from answers of this cache, kept for as long as they are."""
        made: T | None = self._objects.get(key := (make, arguments))
        if made is not None and self._db.known_foreign_commits() == self._foreign_commits:
            return made
        if not self._is_usable():
            return make(*arguments)
        made = self._objects[key] = make(*arguments)
        self._size_bytes += _ROW_BYTES + len(repr(arguments))
        return made

    def _is_usable(self) -> bool:
        if (foreign_commits := self._db.known_foreign_commits()) is None:
            return False
        if foreign_commits != self._foreign_commits or self._size_bytes > _MAX_CACHE_BYTES:
            self._foreign_commits = foreign_commits
            self.clear()
        return True

    def change(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """As `Database.execute`."""
        self.clear()
        return self._db.execute(sql, parameters)

    def insert(self, sql: str, parameters: Sequence[Any]) -> int:
        """For a write that ends in `RETURNING id`."""
        self.clear()
        return int(self._db.value(sql, parameters))

    def change_returning(self, sql: str, parameters: Sequence[Any]) -> list[Row]:
        self.clear()
        return self._db.all(sql, parameters)

    def clear(self) -> None:
        self._answers.clear()
        self._objects.clear()
        self._size_bytes = 0


class Database(RowSource):
    name: str
    """For messages. It holds no password."""
    spans_machines: ClassVar[bool]
    on_statement: Callable[[str, list[Row] | None], None] | None = None
    """A fault point, after each statement of a transaction. It may raise `StoreError`."""

    def __init__(self) -> None:
        self.cached = QueryCache(self)

    @abstractmethod
    def known_foreign_commits(self) -> int | None:
        """`foreign_commits`, if a transaction is open and has learnt it."""

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Runs a write, and returns the number of rows that it changed."""

    @abstractmethod
    def write(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """A write that nobody waits for. Its failure may be raised by a later statement, or by the commit."""

    def defer(self, sql: str, parameters: Sequence[Any]) -> None:
        """A `write` that may wait for others with the same SQL, until the next statement of another sort.

        Those with the same SQL keep their order. Otherwise the rows of `append` come first, and then every
        DELETE, UPDATE and INSERT, in that order. So it is only for writes to which that makes no difference.
        """
        self.write(sql, parameters)

    @abstractmethod
    def append(self, table: str, columns: str, values: Sequence[Any]) -> int:
        """Defers a new row, in a transaction. Returns its `number`. All the table's rows must come so.

        And all with the same `columns`.
        """

    def append_late(self, table: str, columns: str, values: Sequence[Any]) -> int | None:
        """As `append`, but None if the row gets its number with the next statement, or with the commit."""
        return self.append(table, columns, values)

    def amend(self, table: str, number: int, last_values: Sequence[Any]) -> bool:
        """Changes the last values of a row that `append` has yet to write. False if it is too late."""
        return False

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.write(sql, row)

    @abstractmethod
    def try_begin(self) -> bool:
        """Opens a write transaction, unless another process keeps one open."""

    @abstractmethod
    def begin(self) -> None:
        """Opens a write transaction, and blocks until it is this process's turn."""

    @abstractmethod
    def begin_reading(self) -> None: ...

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @property
    def moment(self) -> object | None:
        """Stands for the transaction or snapshot of the running code, where several can be open at once."""
        return None

    @abstractmethod
    def commit(self) -> None:
        """After any error but `CommitInDoubtError`, nothing was committed."""

    @abstractmethod
    def rollback(self) -> None:
        """Ends the transaction, if one is open."""

    @abstractmethod
    def roll_back_to(self, savepoint: str) -> None:
        """And releases it."""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.begin()
        try:
            yield
            self.commit()
        finally:
            self.rollback()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Makes several reads see one moment."""
        if self.in_transaction:
            yield
            return
        self.begin_reading()
        try:
            yield
        finally:
            self.rollback()

    @abstractmethod
    def foreign_commits(self) -> int:
        """A number that changes when another connection has committed."""

    @abstractmethod
    def skip_syncs(self) -> None:
        """For a store that is thrown away: no commit waits for the disk."""

    @abstractmethod
    def scrub(self) -> bool:
        """Clears its files of what was deleted, or returns False if it cannot. It may run in a thread."""

    @abstractmethod
    def schema_version(self) -> int:
        """How many migrations it has had."""

    @abstractmethod
    def migrating(self) -> AbstractContextManager[None]:
        """A write transaction in which the schema may change, on a database that may be empty."""

    @abstractmethod
    def apply_migration(self, version: int, script: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
