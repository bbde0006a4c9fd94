"""The instants that each schedule has fired. Only an outage or a jump of the clock begins a new span."""

from threadwork.store.database import Database
from threadwork.workflows.triggers.timetable import Timetable


class FiredSpans:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, binding: int, timetable: Timetable, at_ms: int) -> None:
        span = self._latest(binding, at_ms)
        first_ms = span[0] if span and timetable.without_start().after(span[1]) == at_ms else at_ms
        self._db.execute(
            "INSERT INTO fired_spans (binding, first_ms, last_ms) VALUES (?, ?, ?)"
            " ON CONFLICT (binding, first_ms) DO UPDATE SET last_ms = excluded.last_ms",
            (binding, first_ms, at_ms),
        )

    def reach(self, binding: int, at_ms: int) -> int | None:
        """The end of the last span that begins by this instant. If no earlier, the instant has fired."""
        span = self._latest(binding, at_ms)
        return span[1] if span else None

    def next_unfired(self, binding: int, timetable: Timetable, after_ms: int) -> int | None:
        at_ms = timetable.after(after_ms)
        while at_ms is not None and (reach := self.reach(binding, at_ms)) is not None and reach >= at_ms:
            at_ms = timetable.after(reach)
        return at_ms

    def _latest(self, binding: int, at_ms: int) -> tuple[int, int] | None:
        return self._db.one(
            "SELECT first_ms, last_ms FROM fired_spans WHERE binding = ? AND first_ms <= ?"
            " ORDER BY first_ms DESC LIMIT 1",
            (binding, at_ms),
        )
