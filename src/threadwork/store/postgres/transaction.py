"""A write transaction as this process sees it: what it has presumed, and what it has yet to send."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from threadwork.store.database import insertion
from threadwork.store.postgres import statements
from threadwork.store.postgres.arrays import array, for_all
from threadwork.store.postgres.pipeline import Statement
from threadwork.store.postgres.reach import GATHERED_WRITES, JOURNAL, SHARED_WRITES, known_write

_ORDER = SHARED_WRITES + GATHERED_WRITES
_PRESUMED_KINDS = ("bigint", "bigint", "text", "bigint")


class Counts(NamedTuple):
    """Of commits."""

    commits: int = 0
    exclusive: int = 0
    """Those that had the exclusive lock. The others have only started runs and continued them."""
    epochs: int = 0
    """Those that changed what a server may have cached."""


class Transaction:
    def __init__(self, presumed: Counts) -> None:
        self.counts = presumed
        """Of the other writers, when it began."""
        self.is_locked = False
        """It is open in the database, with the exclusive lock. Until then it is only in memory."""
        self.ends_epoch = False
        self.runs: dict[int, tuple[int, int, str, int | None]] = {}
        """Those that it took from memory: number, length of journal, status, and time to wake."""
        self.knows_runs = True
        """They were all read after the last exclusive commit in `counts`."""
        self.created: set[int] = set()
        self.appended: dict[str, tuple[str, dict[int, Sequence[Any]]]] = {}
        """By table, the SQL and its rows by number."""
        self.late: dict[tuple[str, str], list[Sequence[Any]]] = {}
        """By table and columns, rows that have no number yet."""
        self.deferred: dict[str, list[Sequence[Any]]] = {}
        self.last_numbers: dict[str, int] = {}
        """By table, the last that was drawn before this transaction or by it."""
        self.numbered: set[str] = set()
        self.failure: Exception | None = None
        """Of a write that could not be sent. Every statement raises it, so nothing commits without it."""

    def add_row(self, table: str, columns: str, number: int, values: Sequence[Any]) -> None:
        if table not in self.appended:
            self.appended[table] = insertion(table, f"number, {columns}"), {}
        self.appended[table][1][number] = (number, *values)

    def count_appended(self) -> int:
        return sum([len(numbered) for _, numbered in self.appended.values()])

    def continues_its_runs(self) -> bool:
        """It adds to the journal of every run that it has read or written, so no other commit can."""
        written: set[int] = set()
        continued: set[tuple[int, int]] = set()
        for sql, rows in self.deferred.items():
            write = known_write(sql)
            if write is None or write not in SHARED_WRITES:
                return False
            if (at := write.run_at) is not None:
                written.update([row[at] for row in rows])
            if write is JOURNAL:
                continued.update([(row[0], row[1]) for row in rows])
        presumed = [run[:2] for number, run in self.runs.items() if number not in self.created]
        return continued.issuperset(presumed) and not written.difference(self.runs, self.created)

    def check(self, writer: str, *, is_shared: bool) -> Statement:
        """Fails if what it has presumed is no longer so. Among shared commits, the journal's key does."""
        runs = [run for number, run in self.runs.items() if number not in self.created]
        columns = zip(*runs, strict=True) if runs else [()] * len(_PRESUMED_KINDS)
        known = self.counts.exclusive if self.knows_runs and is_shared else -1
        arrays = map(array, columns, _PRESUMED_KINDS)
        return statements.REQUIRE_UNCHANGED, (self.counts.epochs, known, *arrays, writer)

    def writes(self) -> Iterator[Statement]:
        """All but the `late` rows."""
        for sql, numbered in self.appended.values():
            yield for_all(sql, [*numbered.values()])
        for sql in sorted(self.deferred, key=lambda sql: _ORDER.index(known_write(sql))):
            write, rows = known_write(sql), self.deferred[sql]
            assert write is not None
            if (at := write.run_at) is None and write not in GATHERED_WRITES:
                yield from ((sql, row) for row in rows)
                continue
            if write.last_wins and at is not None:
                rows = [*{row[at]: row for row in rows}.values()]
            yield for_all(sql, sorted(rows, key=tuple) if write is JOURNAL else rows)

    def late_writes(self) -> list[Statement]:
        return [for_all(insertion(*target), rows) for target, rows in self.late.items()]

    def drop_writes(self) -> None:
        self.appended, self.deferred, self.failure = {}, {}, None
