"""The rows of the outbox."""

from collections.abc import Iterator

import msgspec

from threadwork.net.retries import PATIENCE_MS
from threadwork.runtime.outbox.letters import Attempt, Delivery, decode_attempts, decode_delivery
from threadwork.store.database import Database

_FREE = "worker IS NULL AND due_at_ms IS NOT NULL"
_IN_ORDER = "kind = ? AND target = ? AND ordering_key = ?"


class Entry(msgspec.Struct, frozen=True):
    number: int
    endpoint: int
    delivery: Delivery
    attempts: list[Attempt]
    added_at_ms: int


class Pending:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, delivery: Delivery, endpoint: int, now_ms: int) -> None:
        line = _line(delivery)
        is_behind = self._db.one(f"SELECT 1 FROM deliveries WHERE {_IN_ORDER} LIMIT 1", line)
        times = None if is_behind else now_ms, now_ms + PATIENCE_MS
        self._db.execute(
            "INSERT INTO deliveries (kind, target, ordering_key, run, endpoint, delivery, attempts,"
            " due_at_ms, expires_at_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*line, delivery.run, endpoint, msgspec.json.encode(delivery), b"[]", *times),
        )

    def heads(self, kind: str) -> Iterator[tuple[int, int]]:
        """Each endpoint for which something waits, and when its first is due. The rest are not read."""
        endpoint = 0
        while row := self._db.one(
            f"SELECT endpoint, due_at_ms FROM deliveries WHERE kind = ? AND endpoint > ? AND {_FREE}"
            " ORDER BY endpoint, due_at_ms LIMIT 1",
            (kind, endpoint),
        ):
            endpoint = row[0]
            yield endpoint, row[1]

    def all(self, kind: str) -> list[Entry]:
        return self._select("kind = ?", kind)

    def pages(self) -> Iterator[Entry]:
        """Of every kind. They may be finished on the way."""
        after = 0
        while entries := self._select("number > ? ORDER BY number LIMIT 200", after):
            after = entries[-1].number
            yield from entries

    def any_waits(self) -> bool:
        return bool(self._db.one(f"SELECT 1 FROM deliveries WHERE {_FREE} LIMIT 1"))

    def first_expiry(self, kind: str) -> int | None:
        at_ms: int | None = self._db.value(
            f"SELECT MIN(expires_at_ms) FROM deliveries WHERE kind = ? AND {_FREE}", (kind,)
        )
        return at_ms

    def expired(self, kind: str, now_ms: int, limit: int) -> list[Entry]:
        return self._select(f"kind = ? AND expires_at_ms <= ? AND {_FREE} LIMIT ?", kind, now_ms, limit)

    def claim(self, kind: str, endpoint: int, worker: str, now_ms: int, limit: int) -> list[Entry]:
        entries = self._select(
            f"kind = ? AND endpoint = ? AND due_at_ms <= ? AND expires_at_ms > ? AND {_FREE}"
            " ORDER BY due_at_ms, number LIMIT ?",
            *(kind, endpoint, now_ms, now_ms, limit),
        )
        self._db.execute_many(
            "UPDATE deliveries SET worker = ? WHERE number = ?", ((worker, each.number) for each in entries)
        )
        return entries

    def is_claimed_by(self, entry: Entry, worker: str) -> bool:
        return bool(
            self._db.one("SELECT 1 FROM deliveries WHERE number = ? AND worker = ?", (entry.number, worker))
        )

    def postpone(self, entry: Entry, attempts: list[Attempt], due_at_ms: int) -> None:
        self._db.execute(
            "UPDATE deliveries SET worker = NULL, attempts = ?, due_at_ms = ? WHERE number = ?",
            (msgspec.json.encode(attempts), due_at_ms, entry.number),
        )

    def finish(self, entry: Entry, now_ms: int) -> bool:
        """Returns whether this made the next with its ordering key due."""
        self._db.execute("DELETE FROM deliveries WHERE number = ?", (entry.number,))
        return entry.delivery.ordering_key is not None and bool(
            self._db.execute(
                "UPDATE deliveries SET due_at_ms = ?"
                f" WHERE number = (SELECT MIN(number) FROM deliveries WHERE {_IN_ORDER})",
                (now_ms, *_line(entry.delivery)),
            )
        )

    def rewind(self, reached_ms: int, now_ms: int) -> None:
        self._db.execute(
            "UPDATE deliveries SET due_at_ms = CASE WHEN due_at_ms > ? THEN due_at_ms - ? ELSE ? END"
            " WHERE due_at_ms > ?",
            (reached_ms, reached_ms - now_ms, now_ms, now_ms),
        )

    def has_any(self, kind: str, target: str, ordering_key: str) -> bool:
        sql = "SELECT 1 FROM deliveries WHERE kind = ? AND target = ? AND ordering_key = ? LIMIT 1"
        return self._db.one(sql, (kind, target, ordering_key)) is not None

    def withdraw(self, kind: str, target: str) -> None:
        self._db.execute("DELETE FROM deliveries WHERE kind = ? AND target = ?", (kind, target))

    def _select(self, clause: str, *parameters: object) -> list[Entry]:
        rows = self._db.all(
            f"SELECT number, endpoint, delivery, attempts, expires_at_ms FROM deliveries WHERE {clause}",
            parameters,
        )
        return [
            Entry(row[0], row[1], decode_delivery(row[2]), decode_attempts(row[3]), row[4] - PATIENCE_MS)
            for row in rows
        ]


def _line(delivery: Delivery) -> tuple[str, str, str | None]:
    return delivery.kind, delivery.target, delivery.ordering_key
