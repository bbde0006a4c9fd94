"""Shares out among endpoints the calls that this process may have running."""

from threadwork.actions.call_webhook import SKILL
from threadwork.runtime.dispatch.calls import Calls
from threadwork.runtime.outbox.endpoints import Endpoints
from threadwork.runtime.seams import Tuning
from threadwork.runtime.workers import Workers
from threadwork.store.database import Database

MAX_IN_ALL = 512
"""Well within the usual limit of 1,024 open files."""


class CallSlots:
    def __init__(
        self, db: Database, workers: Workers, calls: Calls, endpoints: Endpoints, tuning: Tuning
    ) -> None:
        self._db, self._workers, self._calls = db, workers, calls
        self._endpoints, self._tuning = endpoints, tuning
        self._running: dict[int, set[tuple[int, int]]] = {}
        """By endpoint. It may hold too much, after a rollback; the claims are the truth."""
        self.is_crowded = False
        """Some calls may wait for a place that any endpoint can free."""

    def occupy(self, endpoint: int, claim: tuple[int, int]) -> None:
        self._running.setdefault(endpoint, set()).add(claim)

    def held_by(self, claim: tuple[int, int]) -> list[int]:
        return [endpoint for endpoint, claims in self._running.items() if claim in claims]

    def room(self, endpoint: int) -> int:
        running = self._running.get(endpoint, set())
        share = self._share(free := self._calls.room(SKILL))
        if free <= self._tuning.reserved_calls and self._endpoints.get(endpoint).hangs:
            self.is_crowded = True
            return 0
        if len(running) >= share:
            running.intersection_update(
                self._db.all("SELECT run, step FROM claims WHERE worker = ?", (self._workers.id,))
            )
        return share - len(running)

    def _share(self, free: int) -> int:
        """What one endpoint may have running. The last places are kept for those that have few or none."""
        if free > MAX_IN_ALL // 2:
            return self._tuning.calls_per_endpoint
        return 4 if free > self._tuning.reserved_calls else 1

    def vacate(self, endpoint: int, claim: tuple[int, int]) -> None:
        if (running := self._running.get(endpoint)) is not None:
            running.discard(claim)
            if not running:
                del self._running[endpoint]
