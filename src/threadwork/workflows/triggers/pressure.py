"""Whether a workflow's runs have backed up so far that its senders should wait."""

import time

from threadwork.store.database import Database

_REST_SECONDS_PER_RUN = 1e-5
"""After a count, the next one waits about ten times as long as that one took."""
_UNCOUNTED = 0, 0.0


class Pressure:
    """Counting takes time, so it is done again only when the room that the last count found is used up."""

    def __init__(self, db: Database, max_backlog: int) -> None:
        self._db, self._max_backlog = db, max_backlog
        self._room: dict[int, tuple[int, float]] = {}

    def admits(self, workflow: int) -> bool:
        """One more delivery."""
        room, count_at = known = self._room.get(workflow, _UNCOUNTED)
        if room <= 0 and time.monotonic() >= count_at:
            waiting = self._backed_up(workflow)
            room, count_at = self._max_backlog - waiting, time.monotonic() + waiting * _REST_SECONDS_PER_RUN
            if (latest := self._room.get(workflow, _UNCOUNTED)) is not known:
                room, count_at = latest  # Another has counted meanwhile, and its room is being used.
        self._room[workflow] = room - 1, count_at
        return room > 0

    def _backed_up(self, workflow: int) -> int:
        """Runs that wait for the engine: their turn, a free worker, or the end of a pause. Or a throttle."""
        return int(
            self._db.value(
                "SELECT (SELECT COUNT(*) FROM runs"
                " WHERE workflow = ? AND slot IS NOT NULL AND ended_at_ms IS NULL AND status = 'queued')"
                " + (SELECT COUNT(DISTINCT run) FROM backlog"
                " WHERE (SELECT workflow FROM runs WHERE runs.number = run) = ?)"
                " + (SELECT COALESCE(SUM(events), 0) FROM held_lines WHERE kind = 'throttle'"
                " AND binding IN (SELECT id FROM bindings WHERE workflow = ?))",
                (workflow, workflow, workflow),
            )
        )
