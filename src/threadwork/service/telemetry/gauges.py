"""The metrics of the whole store's state. Every process that shares it reports the same ones."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from threadwork.errors import StoreError
from threadwork.net.retries import PATIENCE_MS
from threadwork.runtime.storage import Storage
from threadwork.service.telemetry.activity import RECEIVER
from threadwork.service.telemetry.labels import LabelNames

FRESH_SECONDS = 1.0
_IDLE_PER_BUSY = 50
"""Anyone may ask, so counting gets at most a fiftieth of the process's time."""

Waiting = tuple[int, int | None]
"""How many wait, and since when the first of them has."""


class Gauges(Collector):
    def __init__(self, storage: Storage, *, names: bool) -> None:
        self._storage, self._db, self._shown = storage, storage.db, names
        self._fresh_until = float("-inf")
        self._families: list[GaugeMetricFamily] = []
        self._is_counting = False

    def collect(self) -> Iterable[GaugeMetricFamily]:
        if time.monotonic() < self._fresh_until or (self._is_counting and self._families):
            return self._families
        self._is_counting = True
        try:
            with self._storage.runs.reading():
                began = time.monotonic()  # The wait for a connection is no work.
                self._families = [*self._count()]
        finally:
            self._is_counting = False
        self._fresh_until = began + FRESH_SECONDS * max(1, (time.monotonic() - began) * _IDLE_PER_BUSY)
        return self._families

    def _count(self) -> Iterator[GaugeMetricFamily]:
        db, runs = self._db, self._runs()
        lines = {"runs": runs["queued"], **self._backlog(), **self._outbound()}
        yield _gauge("runs", "Unfinished runs.", ["status"], {(key,): line[0] for key, line in runs.items()})
        oldest = self._age(runs["waiting"][1])
        yield _gauge(
            "oldest_waiting_run_age_seconds", "Of the waiting run that began first.", [], {(): oldest}
        )
        depths = {(name,): count for name, (count, _) in lines.items()}
        yield _gauge("queue_depth", "What waits for its turn.", ["queue"], depths)
        ages = {(name,): self._age(since_ms) for name, (_, since_ms) in lines.items()}
        yield _gauge("queue_age_seconds", "How long the first in line has waited.", ["queue"], ages)
        missing = db.value(
            "SELECT count(DISTINCT skill) FROM backlog WHERE state <> 'paused' AND skill <> ''"
            " AND (state = 'parked' OR skill NOT IN (SELECT skill FROM worker_skills))"
        )
        yield _gauge("missing_skills", "Skills that runs wait for, and no process has.", [], {(): missing})
        yield _gauge("breakers_open", "Endpoints whose breaker is open.", RECEIVER, self._breakers())
        letters = db.value("SELECT count(*) FROM dead_letters WHERE state = 'failed'")
        yield _gauge("dead_letters", "Dead letters that are kept.", [], {(): letters})
        brokers = db.all(
            "SELECT kind, state, count(*) FROM queue_states WHERE worker IN (SELECT id FROM workers)"
            " GROUP BY kind, state"
        )
        counts = {(kind, state): count for kind, state, count in brokers}
        yield _gauge("broker_connections", "Readers of brokers' queues.", ["kind", "state"], counts)

    def _runs(self) -> dict[str, Waiting]:
        """The index of live runs answers this without their rows."""
        lines: dict[str, Waiting] = dict.fromkeys(("queued", "running", "waiting"), (0, None))
        for status, count, first in self._db.all(
            "SELECT status, count(*), min(number) FROM runs WHERE ended_at_ms IS NULL GROUP BY status"
        ):
            lines[status] = count, self._db.value("SELECT created_at_ms FROM runs WHERE number = ?", (first,))
        return lines

    def _backlog(self) -> dict[str, Waiting]:
        lines: dict[str, Waiting] = {f"steps_{state}": (0, None) for state in ("ready", "parked", "paused")}
        for state, count, first in self._db.all(
            "SELECT state, count(*), min(number) FROM backlog GROUP BY state"
        ):
            run, step = self._db.all("SELECT run, step FROM backlog WHERE number = ?", (first,))[0]
            lines[f"steps_{state}"] = count, None
            with suppress(StoreError):  # A damaged run must not take the metrics with it.
                lines[f"steps_{state}"] = count, self._storage.runs.get(run).state.steps[step].started_at
        return lines

    def _outbound(self) -> dict[str, Waiting]:
        lines = {}
        for name, table in (("deliveries", "deliveries"), ("calls", "held_calls")):
            expiry = self._db.value(f"SELECT expires_at_ms FROM {table} ORDER BY number LIMIT 1")
            lines[name] = self._db.value(f"SELECT count(*) FROM {table}"), expiry and expiry - PATIENCE_MS
        return lines

    def _breakers(self) -> dict[tuple[str, ...], int]:
        names = LabelNames(self._shown)
        rows = self._db.all(
            "SELECT workspaces.name, endpoints.name FROM endpoints JOIN workspaces ON id = workspace"
            " WHERE probe_at_ms IS NOT NULL ORDER BY endpoints.number"
        )
        return Counter(names(*row) for row in rows) or {("", ""): 0}

    def _age(self, since_ms: int | None) -> float:
        return 0 if since_ms is None else max(0, self._storage.commits.clock.now() - since_ms) / 1000


def _gauge(name: str, text: str, labels: Sequence[str], values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"threadwork_{name}", text, labels=labels)
    for named, value in values.items():
        family.add_metric(named, value)
    return family
