"""The stored side of `call_webhook` and `publish`: when a call may leave, and what is kept when it fails."""

from collections.abc import Iterator
from typing import Any

import msgspec

from threadwork.actions import publish
from threadwork.actions.base import CallSkill
from threadwork.actions.call_webhook import ACTION, SKILL
from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.naming import step_name
from threadwork.core.state import StepRun
from threadwork.net.bodies import outline
from threadwork.net.failures import DeliveryError
from threadwork.net.retries import PATIENCE_MS
from threadwork.net.urls import endpoint_name
from threadwork.plan.graph import Call
from threadwork.runtime.clock import Clock
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.calls import Calls
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.dispatch.effects import Effects
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.observer import Receiver
from threadwork.runtime.outbox.callers import Callers
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.endpoints import Endpoints
from threadwork.runtime.outbox.letters import STEP, Attempt, Delivery, decode_attempts
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.runtime.seams import Tuning
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.timers import Timers
from threadwork.runtime.workers import Workers
from threadwork.store.database import Database

MAX_IN_ALL = 512
"""Calls that one process has under way: well within the usual limit of 1,024 open files."""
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
    def __init__(
        self,
        db: Database,
        commits: CommitLoop,
        clock: Clock,
        runs: RunCache,
        dispatcher: Dispatcher,
        workers: Workers,
        timers: Timers,
        calls: Calls,
        effects: Effects,
        secrets: SecretStore,
        endpoints: Endpoints,
        dead_letters: DeadLetters,
        hooks: Hooks,
        tuning: Tuning,
    ) -> None:
        self._db, self._commits, self._clock, self._runs, self._dispatcher = (
            db,
            commits,
            clock,
            runs,
            dispatcher,
        )
        self._workers, self._timers, self._calls, self._effects = workers, timers, calls, effects
        self._secrets, self._endpoints, self._dead_letters = secrets, endpoints, dead_letters
        self._hooks, self._tuning = hooks, tuning
        self._under_way: dict[int, set[tuple[int, int]]] = {}
        """By endpoint. It may hold too much, after a rollback; the claims are the truth."""
        self._is_crowded = False
        """Some calls may wait for a place that any endpoint can free."""

    def register(self, hooks: Hooks) -> None:
        hooks.admission[SKILL] = hooks.admission[publish.SKILL] = self.admit
        hooks.on(self._failed, r.AttemptFailed)
        hooks.on(self._abandoned, r.EffectAbandoned)

    def admit(self, run: LiveRun, step: StepRun, call: CallSkill) -> CallSkill | None:
        """What to claim, or None if the step now waits for its endpoint."""
        if isinstance(publication := call.arguments.get("publication"), publish.Publication):
            self._open(run, step, {"queue": publication.queue, "data": publication.data})
        if not _calls_webhook(run, step):
            return call
        now, node, claim = self._commits.now, run.core.node(step), (run.number, step.number)
        endpoint = self._endpoints.named(run.row.workspace, endpoint_name(call.arguments["url"]), now)
        Callers(self._db).add(endpoint.number, run.row.channel)
        self._open(run, step, call.arguments)
        if endpoint.breaker.room(self._room(endpoint.number), now) > 0:
            self._endpoints.note_departure(endpoint, now)
            self._under_way.setdefault(endpoint.number, set()).add(claim)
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
        self._db.execute(
            "INSERT INTO held_calls (run, step, endpoint, expires_at_ms) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (run, step) DO NOTHING",
            (*claim, endpoint.number, now + PATIENCE_MS),
        )
        if endpoint.breaker.probe_at_ms is not None:
            self._dispatcher.apply(run, inputs.Parked(step.number))
            self._timers.expect(endpoint.breaker.probe_at_ms)
        return None

    def ended(self, departure: Departure, error: DeliveryError | None) -> None:
        """A job: tells the breaker, and lets the next call go."""
        now = self._commits.now
        endpoint = self._endpoints.named(departure.workspace, departure.endpoint, now)
        self._vacate(endpoint.number, departure.claim)
        if error is None:
            self._db.execute(_CLOSE, departure.claim)
        receiver = Receiver(departure.workspace, STEP, departure.endpoint)
        self._hooks.observer.attempted(receiver, error is None, departure.wanted_at_ms, departure.began_at_ms)
        if self._endpoints.record(endpoint, error, departure.began_at_ms, now):
            self._timers.rearm()
        self._release(endpoint.number)
        if endpoint.breaker.probe_at_ms is not None:
            self._timers.expect(endpoint.breaker.probe_at_ms)
        if self._is_crowded:
            self._is_crowded = False
            self._timers.rearm()

    def published(self, run_id: str, step: int) -> None:
        """A job: the broker has confirmed the step's message."""
        sql = "DELETE FROM open_calls WHERE run = (SELECT number FROM runs WHERE id = ?) AND step = ?"
        self._db.execute(sql, (run_id, step))

    def erase(self, run: LiveRun) -> None:
        self._db.execute("DELETE FROM open_calls WHERE run = ?", (run.number,))

    def next_at(self) -> int | None:
        times = []
        for endpoint, expires_at in self._heads():
            times.append(expires_at)
            if self._room(endpoint) > 0:
                times.append(self._endpoints.get(endpoint).breaker.probe_at_ms or self._clock.now())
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
            self._release(endpoint)

    def _open(self, run: LiveRun, step: StepRun, arguments: dict[str, Any]) -> None:
        self._db.execute(
            "INSERT INTO open_calls (run, step, arguments, attempts) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            (run.number, step.number, msgspec.json.encode(arguments), b"[]"),
        )

    def _release(self, endpoint: int) -> None:
        if not self._workers.accepting:
            return
        room = self._endpoints.get(endpoint).breaker.room(self._room(endpoint), self._commits.now)
        for run, step in self._take(endpoint, max(room, 0)):
            self._effects.start(run, step, from_queue=True)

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

    def _room(self, endpoint: int) -> int:
        under_way = self._under_way.get(endpoint, set())
        share = self._share(free := self._calls.room(SKILL))
        if free <= self._tuning.reserved_calls and self._endpoints.get(endpoint).hangs:
            self._is_crowded = True
            return 0
        if len(under_way) >= share:
            under_way.intersection_update(
                self._db.all("SELECT run, step FROM claims WHERE worker = ?", (self._workers.id,))
            )
        return share - len(under_way)

    def _share(self, free: int) -> int:
        """What one endpoint may have under way. The last places are kept for those that have few or none."""
        if free > MAX_IN_ALL // 2:
            return self._tuning.calls_per_endpoint
        return 4 if free > self._tuning.reserved_calls else 1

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
            self._timers.expect(self._commits.now)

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
            workspace=run.row.workspace,
            kind=STEP,
            endpoint=endpoint,
            target=step_name(run.core, run.state.steps[record.step]),
            payload=self._secrets.mask(run.row.workspace).scrub(payload),
            channel=run.row.channel,
            run=run.id,
            owner=run.row.owner,
        )
        self._dead_letters.add(delivery, reason, attempts)


def _calls_webhook(run: LiveRun, step: StepRun) -> bool:
    work = run.core.node(step).work
    return isinstance(work, Call) and work.action == ACTION.signature.name
