"""The stored side of `call_webhook` and `publish`: when a call may leave, and what is kept when it fails."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from threadwork.actions import publish
from threadwork.actions.base import CallSkill
from threadwork.actions.call_webhook import ACTION, SKILL
from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.naming import step_name
from threadwork.core.state import Activation
from threadwork.delivery.bodies import outline
from threadwork.delivery.callers import Callers
from threadwork.delivery.endpoints import MAX_AT_ONCE, Endpoints
from threadwork.delivery.failures import DeliveryError
from threadwork.delivery.letters import STEP, Attempt, Delivery, decode_attempts
from threadwork.delivery.retries import PATIENCE_MS
from threadwork.delivery.urls import endpoint_name
from threadwork.plan.graph import Call
from threadwork.runtime.observer import Receiver
from threadwork.runtime.outbound.dead_letters import DeadLetters
from threadwork.runtime.runs import LiveRun

if TYPE_CHECKING:
    from threadwork.runtime.runtime import Runtime

MAX_IN_ALL = 512
"""Calls that one process has under way: well within the usual limit of 1,024 open files."""
_RESERVED = MAX_IN_ALL // 4
"""The last places. An endpoint gets one of them, and one that hangs gets none."""
_EXPIRED_PER_JOB = 256
_CLOSE = "DELETE FROM open_calls WHERE run = ? AND step = ?"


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
    def __init__(self, runtime: "Runtime", endpoints: Endpoints, dead_letters: DeadLetters) -> None:
        self._runtime, self._db = runtime, runtime.db
        self._endpoints, self._dead_letters = endpoints, dead_letters
        self._under_way: dict[int, set[tuple[int, int]]] = {}
        """By endpoint. It may hold too much, after a rollback; the claims are the truth."""
        self._is_crowded = False
        """Some calls may wait for a place that any endpoint can free."""
        runtime.flow.on(self._failed, r.AttemptFailed)
        runtime.flow.on(self._abandoned, r.EffectAbandoned)

    def admit(self, run: LiveRun, step: Activation, call: CallSkill) -> CallSkill | None:
        """What to claim, or None if the step now waits for its endpoint. Any other skill's call passes."""
        if isinstance(publication := call.arguments.get("publication"), publish.Publication):
            self._open(run, step, {"queue": publication.queue, "data": publication.data})
        if not _calls_webhook(run, step):
            return call
        now, node, claim = self._runtime.commits.now, run.core.node(step), (run.number, step.number)
        endpoint = self._endpoints.named(run.origin.workspace, endpoint_name(call.arguments["url"]), now)
        Callers(self._db).add(endpoint.number, run.origin.channel)
        self._open(run, step, call.arguments)
        if endpoint.breaker.room(self._room(endpoint.number), now) > 0:
            self._endpoints.note_departure(endpoint, now)
            self._under_way.setdefault(endpoint.number, set()).add(claim)
            departure = Departure(
                run.origin.workspace,
                endpoint.name,
                claim,
                node.id,
                call.arguments,
                now,
                node.timeout_ms,
                step.started_at or now,
            )
            return CallSkill(call.name, {"departure": departure})
        self._db.execute(
            "INSERT INTO held_calls (run, step, endpoint, expires_at_ms) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (run, step) DO NOTHING",
            (*claim, endpoint.number, now + PATIENCE_MS),
        )
        if endpoint.breaker.probe_at_ms is not None:
            self._runtime.flow.feed(run, inputs.Parked(step.number))
            self._runtime.timers.expect(endpoint.breaker.probe_at_ms)
        return None

    def ended(self, departure: Departure, error: DeliveryError | None) -> None:
        """A job: tells the breaker, and lets the next call go."""
        now = self._runtime.commits.now
        endpoint = self._endpoints.named(departure.workspace, departure.endpoint, now)
        self._vacate(endpoint.number, departure.claim)
        if error is None:
            self._db.execute(_CLOSE, departure.claim)
        receiver = Receiver(departure.workspace, STEP, departure.endpoint)
        self._runtime.observer.attempted(
            receiver, error is None, departure.wanted_at_ms, departure.began_at_ms
        )
        if self._endpoints.record(endpoint, error, departure.began_at_ms, now):
            self._runtime.timers.rearm()
        self._release(endpoint.number)
        if endpoint.breaker.probe_at_ms is not None:
            self._runtime.timers.expect(endpoint.breaker.probe_at_ms)
        if self._is_crowded:
            self._is_crowded = False
            self._runtime.timers.rearm()

    def published(self, run_id: str, step: int) -> None:
        """A job: the broker has confirmed the step's message."""
        sql = "DELETE FROM open_calls WHERE run = (SELECT number FROM runs WHERE id = ?) AND step = ?"
        self._db.execute(sql, (run_id, step))

    def next_at(self) -> int | None:
        times = []
        for endpoint, expires_at in self._heads():
            times.append(expires_at)
            if self._room(endpoint) > 0:
                times.append(self._endpoints.get(endpoint).breaker.probe_at_ms or self._runtime.clock.now())
        return min(times, default=None)

    def fire(self) -> None:
        now = self._runtime.commits.now
        for endpoint, expires_at in self._heads():
            if expires_at <= now:
                for run, step in self._take(endpoint, _EXPIRED_PER_JOB, expired_by=now):
                    cause = r.Cause(ACTION.refusal_code, "expired", permanent=True)
                    message = "its endpoint has been failing for 24 hours"
                    failed = inputs.Failed(step.number, step.attempts, cause, message, delivery="unsent")
                    self._runtime.flow.feed(run, failed)
            self._release(endpoint)

    def _open(self, run: LiveRun, step: Activation, arguments: dict[str, Any]) -> None:
        self._db.execute(
            "INSERT INTO open_calls (run, step, arguments, attempts) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            (run.number, step.number, msgspec.json.encode(arguments), b"[]"),
        )

    def _release(self, endpoint: int) -> None:
        runtime = self._runtime
        if not runtime.workers.accepting:
            return
        room = self._endpoints.get(endpoint).breaker.room(self._room(endpoint), runtime.commits.now)
        for run, step in self._take(endpoint, max(room, 0)):
            runtime.effects.start(run, step, from_backlog=True)

    def _take(
        self, endpoint: int, limit: int, expired_by: int | None = None
    ) -> Iterator[tuple[LiveRun, Activation]]:
        condition, roots = self._runtime.workers.focus_condition()
        for number, run_number, step_number, expires_at in self._db.all(
            f"SELECT number, run, step, expires_at_ms FROM held_calls WHERE endpoint = ?{condition}"
            " ORDER BY number LIMIT ?",
            (endpoint, *roots, limit),
        ):
            if expired_by is not None and expires_at > expired_by:
                return
            self._db.execute("DELETE FROM held_calls WHERE number = ?", (number,))
            run = self._runtime.runs.get(run_number)
            if (step := run.state.steps[step_number]).phase in ("requested", "parked"):
                yield run, step

    def _heads(self) -> Iterator[tuple[int, int]]:
        """Each endpoint for which steps wait, and when the first of them gives up."""
        condition, roots = self._runtime.workers.focus_condition()
        endpoint = 0
        while row := self._db.one(
            f"SELECT endpoint, expires_at_ms FROM held_calls WHERE endpoint > ?{condition}"
            " ORDER BY endpoint, number LIMIT 1",
            (endpoint, *roots),
        ):
            endpoint = row[0]
            yield endpoint, row[1]

    def _room(self, endpoint: int) -> int:
        under_way = self._under_way.get(endpoint, set())
        share = _share(free := self._runtime.calls.room(SKILL))
        if free <= _RESERVED and self._endpoints.get(endpoint).hangs:
            self._is_crowded = True
            return 0
        if len(under_way) >= share:
            under_way.intersection_update(
                self._db.all("SELECT run, step FROM claims WHERE worker = ?", (self._runtime.workers.id,))
            )
        return share - len(under_way)

    def _vacate(self, endpoint: int, claim: tuple[int, int]) -> None:
        if (under_way := self._under_way.get(endpoint)) is not None:
            under_way.discard(claim)
            if not under_way:
                del self._under_way[endpoint]

    def _abandoned(self, run: LiveRun, record: r.EffectAbandoned) -> None:
        if not _calls_webhook(run, run.state.steps[record.step]):
            return
        claim = run.number, record.step
        self._db.execute("DELETE FROM held_calls WHERE run = ? AND step = ?", claim)
        # A call that is stopped before it has begun never reports that it ended.
        for endpoint in [endpoint for endpoint, claims in self._under_way.items() if claim in claims]:
            self._vacate(endpoint, claim)
            self._runtime.timers.expect(self._runtime.commits.now)

    def _failed(self, run: LiveRun, record: r.AttemptFailed) -> None:
        claim = run.number, record.step
        row = self._db.one("SELECT arguments, attempts FROM open_calls WHERE run = ? AND step = ?", claim)
        if row is None:
            return
        reason = record.cause.reason or record.cause.code
        status = int(reason.removeprefix("http_")) if reason.startswith("http_") else None
        attempts = [*decode_attempts(row[1]), Attempt(record.at, reason, str(record.data), status)]
        if record.retry_at is not None:
            self._db.execute(
                "UPDATE open_calls SET attempts = ? WHERE run = ? AND step = ?",
                (msgspec.json.encode(attempts), *claim),
            )
            return
        self._db.execute(_CLOSE, claim)
        arguments = msgspec.json.decode(row[0])
        if _calls_webhook(run, run.state.steps[record.step]):
            endpoint, payload = endpoint_name(arguments["url"]), outline(arguments)
        else:
            endpoint, payload = f"{publish.ENDPOINT}{arguments['queue'][:80]}", arguments
        delivery = Delivery(
            id=run.effect_id(record.step),
            workspace=run.origin.workspace,
            kind=STEP,
            endpoint=endpoint,
            target=step_name(run.core, run.state.steps[record.step]),
            payload=self._runtime.secrets.mask(run.origin.workspace).scrub(payload),
            channel=run.origin.channel,
            run=run.id,
            owner=run.origin.owner,
        )
        self._dead_letters.add(delivery, reason, attempts)


def _share(free: int) -> int:
    """What one endpoint may have under way. The last places are kept for those that have few or none."""
    return MAX_AT_ONCE if free > MAX_IN_ALL // 2 else 4 if free > _RESERVED else 1


def _calls_webhook(run: LiveRun, step: Activation) -> bool:
    work = run.core.node(step).work
    return isinstance(work, Call) and work.action == ACTION.signature.name
