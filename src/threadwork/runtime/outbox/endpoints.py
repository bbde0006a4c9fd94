"""The receivers that a workspace calls. Every process that shares the store shares their breakers."""

import msgspec

from threadwork.net.breaker import Breaker
from threadwork.net.failures import DeliveryError
from threadwork.store.database import Database, Row

MAX_AT_ONCE = 32
"""Calls of one kind that one process has running to one endpoint. One that hangs holds no more."""
_FORGOTTEN_AFTER_MS = 7 * 24 * 60 * 60 * 1000
_FORGOTTEN_PER_NEW = 8
_SELECT = "SELECT number, name, breaker, last_failure FROM endpoints"
_UNUSED = (
    "NOT EXISTS (SELECT 1 FROM deliveries WHERE endpoint = endpoints.number)"
    " AND NOT EXISTS (SELECT 1 FROM held_calls WHERE endpoint = endpoints.number)"
)
_decode = msgspec.json.Decoder(Breaker).decode


class Endpoint(msgspec.Struct):
    number: int
    name: str
    breaker: Breaker
    last_failure: str

    @property
    def hangs(self) -> bool:
        """Its latest call got no answer in time."""
        return self.breaker.failures_in_a_row > 0 and self.last_failure == "timed_out"


class Endpoints:
    def __init__(self, db: Database) -> None:
        self._db = db

    def named(self, workspace: str, name: str, now_ms: int) -> Endpoint:
        """Adds it, if it is new."""
        db = self._db
        if row := db.one(f"{_SELECT} WHERE workspace = ? AND name = ?", (workspace, name)):
            return _endpoint(row)
        db.execute(
            "DELETE FROM endpoints WHERE number IN"
            f" (SELECT number FROM endpoints WHERE used_at_ms < ? AND {_UNUSED} LIMIT ?)",
            (now_ms - _FORGOTTEN_AFTER_MS, _FORGOTTEN_PER_NEW),
        )
        number = db.value(
            "INSERT INTO endpoints (workspace, name, breaker, used_at_ms) VALUES (?, ?, ?, ?)"
            " RETURNING number",
            (workspace, name, b"{}", now_ms),
        )
        return Endpoint(number, name, Breaker(), "")

    def get(self, number: int) -> Endpoint:
        return _endpoint(self._db.all(f"{_SELECT} WHERE number = ?", (number,))[0])

    def all(self, workspace: str) -> list[Endpoint]:
        return [*map(_endpoint, self._db.all(f"{_SELECT} WHERE workspace = ? ORDER BY name", (workspace,)))]

    def waiting(self, endpoint: Endpoint) -> int:
        return sum(
            self._db.value(f"SELECT count(*) FROM {table} WHERE endpoint = ?", (endpoint.number,))
            for table in ("deliveries", "held_calls")
        )

    def erase(self, workspace: str, name: str) -> None:
        """It stays while anything waits for it."""
        sql = f"DELETE FROM endpoints WHERE workspace = ? AND name = ? AND {_UNUSED}"
        self._db.execute(sql, (workspace, name))

    def add_caller(self, endpoint: Endpoint, channel: str) -> None:
        sql = "INSERT INTO endpoint_callers (endpoint, channel) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self._db.execute(sql, (endpoint.number, channel))

    def callers(self, endpoint: Endpoint) -> list[str]:
        """The ids of the channels whose runs have called it. An empty one is not known."""
        return self._db.column("SELECT channel FROM endpoint_callers WHERE endpoint = ?", (endpoint.number,))

    def note_departure(self, endpoint: Endpoint, now_ms: int) -> None:
        """A call leaves, for which the breaker had room. If it is open, that call is its probe."""
        if endpoint.breaker.probe_at_ms is not None:
            endpoint.breaker.probe(now_ms)
            self._save(endpoint, now_ms)

    def record(self, endpoint: Endpoint, error: DeliveryError | None, began_at_ms: int, now_ms: int) -> bool:
        """Returns whether this changed when calls may leave.

        A permanent refusal shows that the endpoint is up. One of our own shows nothing of it.
        """
        if error is not None and error.permanent and error.reach == "unsent":
            return False
        before = endpoint.breaker.probe_at_ms
        endpoint.breaker.record(error is None or error.permanent, began_at_ms, now_ms)
        endpoint.breaker.refusing = error is not None and error.permanent
        if endpoint.breaker.refusing:
            endpoint.breaker.note_refusal(now_ms)
        if error is not None:
            endpoint.last_failure = error.reason
        self._save(endpoint, now_ms)
        return endpoint.breaker.probe_at_ms != before

    def rewind(self, now_ms: int) -> None:
        for row in self._db.all(f"{_SELECT} WHERE used_at_ms > ?", (now_ms,)):
            endpoint = _endpoint(row)
            endpoint.breaker.rewind(now_ms)
            self._save(endpoint, now_ms)

    def _save(self, endpoint: Endpoint, now_ms: int) -> None:
        breaker = endpoint.breaker
        self._db.execute(
            "UPDATE endpoints SET breaker = ?, probe_at_ms = ?, last_failure = ?, used_at_ms = ?"
            " WHERE number = ?",
            (
                msgspec.json.encode(breaker),
                breaker.probe_at_ms,
                endpoint.last_failure,
                now_ms,
                endpoint.number,
            ),
        )


def _endpoint(row: Row) -> Endpoint:
    return Endpoint(row[0], row[1], _decode(row[2]), row[3])
