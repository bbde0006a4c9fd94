"""What the rest of the program asks of a database. `sqlite` and `postgres` are its two drivers.

Queries stand beside the noun that they serve, each written once, in the SQL that the two share
(`postgres/dialect.py` lists the exceptions). Times are whole milliseconds since 1970, always given by
the caller. One process at a time has a write transaction open, so rows are numbered in commit order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, ClassVar, TypeAlias

from threadwork.errors import StoreError

Row: TypeAlias = tuple[Any, ...]

BUSY_TIMEOUT_MS = 30_000
"""How long to wait for another process's transaction. Each is short, so this is a stuck process."""


@cache
def insertion(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * (columns.count(',') + 1))})"


class CommitInDoubtError(StoreError):
    """The connection was lost during a commit. The database takes no statement until `resolve` returns."""

    def __init__(self, message: str, resolve: Callable[[], bool]) -> None:
        super().__init__(message)
        self.resolve = resolve
        """Whether the transaction committed. Raises `StoreError` for as long as that cannot be known."""


class Database(ABC):
    name: str
    """For messages. It holds no password."""
    spans_machines: ClassVar[bool]
    on_statement: Callable[[str, list[Row] | None], None] | None = None
    """A fault point, after each statement of a transaction. It may raise `StoreError`."""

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

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Runs a write, and returns the number of rows that it changed."""

    @abstractmethod
    def write(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """A write that nobody waits for. Its failure may be raised by a later statement, or by the commit."""

    @abstractmethod
    def append(self, table: str, columns: str, values: Sequence[Any]) -> int:
        """A `write` of a row, in a transaction. Returns its `number`. All the table's rows must come so."""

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
