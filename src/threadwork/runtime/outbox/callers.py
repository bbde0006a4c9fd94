"""The channels whose runs have called an endpoint."""

from threadwork.store.database import Database


class Callers:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, endpoint: int, channel: str) -> None:
        self._db.execute(
            "INSERT INTO endpoint_callers (endpoint, channel) VALUES (?, ?) ON CONFLICT DO NOTHING",
            (endpoint, channel),
        )

    def of(self, endpoint: int) -> list[str]:
        """Their ids. An empty one is a channel that is not known."""
        return self._db.column("SELECT channel FROM endpoint_callers WHERE endpoint = ?", (endpoint,))
