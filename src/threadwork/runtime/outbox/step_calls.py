"""When a `call_webhook` may leave, and what its end tells the breaker."""

from typing import Any

import msgspec

from threadwork.actions.base import CallSkill
from threadwork.actions.call_webhook import SKILL
from threadwork.core import records as r
from threadwork.core.state import StepRun
from threadwork.net.failures import DeliveryError
from threadwork.net.urls import endpoint_name
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.outbox.call_slots import CallSlots
from threadwork.runtime.outbox.endpoints import Endpoints
from threadwork.runtime.outbox.held_calls import HeldCalls
from threadwork.runtime.outbox.open_calls import OpenCalls, calls_webhook
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.timers import Timers


class Departure(msgspec.Struct, frozen=True):
    """A call that was let go. No workflow can write one, so no `run_skill` can pose as such a call."""

    workspace: str
    endpoint: str
    claim: tuple[int, int]
    step: str
    arguments: dict[str, Any]
    began_at_ms: int
    timeout_ms: int | None
    wanted_at_ms: int


class StepCalls:
    def __init__(
        self,
        commits: CommitLoop,
        timers: Timers,
        endpoints: Endpoints,
        slots: CallSlots,
        held: HeldCalls,
        open_calls: OpenCalls,
    ) -> None:
        self._commits, self._timers, self._endpoints = commits, timers, endpoints
        self._slots, self._held, self._open_calls = slots, held, open_calls

    def register(self, hooks: Hooks) -> None:
        hooks.admission[SKILL] = self.admit
        hooks.on(self._abandoned, r.EffectAbandoned)

    def admit(self, run: LiveRun, step: StepRun, call: CallSkill) -> CallSkill | None:
        """What to claim, or None if the step now waits for its endpoint."""
        if not calls_webhook(run, step):
            return call
        now, node, claim = self._commits.now, run.core.node(step), (run.number, step.number)
        endpoint = self._endpoints.named(run.row.workspace, endpoint_name(call.arguments["url"]), now)
        self._endpoints.add_caller(endpoint, run.row.channel)
        self._open_calls.open(run, step, call.arguments)
        if endpoint.breaker.room(self._slots.room(endpoint.number), now) > 0:
            self._endpoints.note_departure(endpoint, now)
            self._slots.occupy(endpoint.number, claim)
            departure = Departure(
                run.row.workspace,
                endpoint.name,
                claim,
                node.id,
                call.arguments,
                now,
                node.timeout_ms,
                step.started_at or now,
            )
            return CallSkill(call.name, {"departure": departure})
        self._held.hold(run, step, endpoint)
        if endpoint.breaker.probe_at_ms is not None:
            self._timers.expect(endpoint.breaker.probe_at_ms)
        return None

    def ended(self, departure: Departure, error: DeliveryError | None) -> None:
        """A job: tells the breaker, and lets the next call go."""
        now = self._commits.now
        endpoint = self._endpoints.named(departure.workspace, departure.endpoint, now)
        self._slots.vacate(endpoint.number, departure.claim)
        if error is None:
            self._open_calls.close(departure.claim)
        if self._endpoints.record(endpoint, error, departure.began_at_ms, now):
            self._timers.rearm()
        self._held.release(endpoint.number)
        if endpoint.breaker.probe_at_ms is not None:
            self._timers.expect(endpoint.breaker.probe_at_ms)
        if self._slots.is_crowded:
            self._slots.is_crowded = False
            self._timers.rearm()

    def _abandoned(self, run: LiveRun, record: r.EffectAbandoned) -> None:
        if not calls_webhook(run, run.state.steps[record.step]):
            return
        claim = run.number, record.step
        self._held.drop(claim)
        # A call that is stopped before it has begun never reports that it ended.
        for endpoint in self._slots.held_by(claim):
            self._slots.vacate(endpoint, claim)
            self._timers.expect(self._commits.now)
