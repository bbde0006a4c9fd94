"""Steps that wait for their endpoint to recover, or to have room."""

from collections.abc import Iterator

from threadwork.actions.call_webhook import ACTION
from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.state import StepRun
from threadwork.net.retries import PATIENCE_MS
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.outbox.call_slots import CallSlots
from threadwork.runtime.outbox.endpoints import Endpoint, Endpoints
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers

_EXPIRED_PER_JOB = 256


class HeldCalls:
    def __init__(
        self,
        storage: Storage,
        dispatcher: Dispatcher,
        workers: Workers,
        endpoints: Endpoints,
        slots: CallSlots,
        hooks: Hooks,
    ) -> None:
        self._db, self._commits, self._runs = storage.db, storage.commits, storage.runs
        self._dispatcher, self._workers, self._endpoints = dispatcher, workers, endpoints
        self._slots, self._hooks = slots, hooks

    def hold(self, run: LiveRun, step: StepRun, endpoint: Endpoint) -> None:
        self._db.execute(
            "INSERT INTO held_calls (run, step, endpoint, expires_at_ms) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (run, step) DO NOTHING",
            (run.number, step.number, endpoint.number, self._commits.now + PATIENCE_MS),
        )
        if endpoint.breaker.probe_at_ms is not None:
            self._dispatcher.apply(run, inputs.Parked(step.number))

    def drop(self, claim: tuple[int, int]) -> None:
        self._db.execute("DELETE FROM held_calls WHERE run = ? AND step = ?", claim)

    def next_at(self) -> int | None:
        times = []
        for endpoint, expires_at in self._heads():
            times.append(expires_at)
            if self._slots.room(endpoint) > 0:
                times.append(self._endpoints.get(endpoint).breaker.probe_at_ms or self._commits.clock.now())
        return min(times, default=None)

    def fire(self) -> None:
        now = self._commits.now
        for endpoint, expires_at in self._heads():
            if expires_at <= now:
                for run, step in self._take(endpoint, _EXPIRED_PER_JOB, expired_by=now):
                    cause = r.Cause(ACTION.refusal_code, "expired", permanent=True)
                    message = "its endpoint has been failing for 24 hours"
                    failed = inputs.Failed(step.number, step.attempts, cause, message, delivery="unsent")
                    self._dispatcher.apply(run, failed)
            self.release(endpoint)

    def release(self, endpoint: int) -> None:
        if not self._workers.accepting:
            return
        room = self._endpoints.get(endpoint).breaker.room(self._slots.room(endpoint), self._commits.now)
        for run, step in self._take(endpoint, max(room, 0)):
            for start in self._hooks.step_dequeued:
                start(run, step)

    def _take(
        self, endpoint: int, limit: int, expired_by: int | None = None
    ) -> Iterator[tuple[LiveRun, StepRun]]:
        condition, roots = self._workers.focus_condition()
        for number, run_number, step_number, expires_at in self._db.all(
            f"SELECT number, run, step, expires_at_ms FROM held_calls WHERE endpoint = ?{condition}"
            " ORDER BY number LIMIT ?",
            (endpoint, *roots, limit),
        ):
            if expired_by is not None and expires_at > expired_by:
                return
            self._db.execute("DELETE FROM held_calls WHERE number = ?", (number,))
            run = self._runs.get(run_number)
            if (step := run.state.steps[step_number]).phase in ("requested", "parked"):
                yield run, step

    def _heads(self) -> Iterator[tuple[int, int]]:
        """Each endpoint for which steps wait, and when the first of them gives up."""
        condition, roots = self._workers.focus_condition()
        endpoint = 0
        while row := self._db.one(
            f"SELECT endpoint, expires_at_ms FROM held_calls WHERE endpoint > ?{condition}"
            " ORDER BY endpoint, number LIMIT 1",
            (endpoint, *roots),
        ):
            endpoint = row[0]
            yield endpoint, row[1]
