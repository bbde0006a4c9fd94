"""Deliveries that commit with their cause, and are then sent until they arrive.

Each kind and endpoint is a lane of its own, with its own share of calls, so no lane waits for another.
"""

import asyncio
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from functools import partial
from typing import Any

from threadwork.net.failures import DeliveryError
from threadwork.net.retries import delay_ms
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.observer import Receiver
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.endpoints import Endpoints
from threadwork.runtime.outbox.letters import Attempt, Delivery
from threadwork.runtime.outbox.pending import Entry, Pending
from threadwork.runtime.seams import Tuning
from threadwork.runtime.timers import Timers
from threadwork.runtime.workers import Workers
from threadwork.schemas.delivery import LetterView
from threadwork.store.database import Database

_EXPIRED_PER_JOB = 256

Lane = tuple[str, int]


class Sender(ABC):
    kind: str

    @abstractmethod
    async def send(self, delivery: Delivery, attempt: int) -> Any:
        """One attempt, which must end by itself. Raises `DeliveryError`. After a crash it comes again."""

    def delivered(self, delivery: Delivery, result: Any) -> None:  # noqa: B027
        """Inside the job that takes it out of the outbox, with what `send` returned."""

    def refused(self, delivery: Delivery, error: DeliveryError) -> None:  # noqa: B027
        """Inside the job that makes its dead letter, after a permanent error."""

    def check_replay(self, delivery: Delivery) -> None:  # noqa: B027
        """Raises `ThreadworkError` if its dead letter cannot be sent again."""

    def describe(self, delivery: Delivery, view: LetterView) -> None:  # noqa: B027
        """Adds to what is shown of its dead letter."""

    def takes_over(self, step_letter: Delivery) -> bool:
        """Whether it can send the dead letter of a step whose run went on without it."""
        return False


class Outbox:
    def __init__(
        self,
        db: Database,
        commits: CommitLoop,
        workers: Workers,
        timers: Timers,
        endpoints: Endpoints,
        dead_letters: DeadLetters,
        hooks: Hooks,
        tuning: Tuning,
    ) -> None:
        self._commits, self._workers, self._timers, self._endpoints = commits, workers, timers, endpoints
        self._dead_letters, self._hooks, self._tuning = dead_letters, hooks, tuning
        self._pending = Pending(db)
        self.senders: dict[str, Sender] = {}
        self._running: Counter[Lane] = Counter()
        self._in_all = 0
        self._tasks: set[asyncio.Task[None]] = set()

    def __len__(self) -> int:
        """The attempts that this process is making."""
        return len(self._tasks)

    def register(self, sender: Sender) -> None:
        """A process sends only the kinds that it has a sender for. Any process may add any kind."""
        self.senders[sender.kind] = sender
        self._dead_letters.replays[sender.kind] = partial(self._replay, sender)
        self._timers.rearm()

    def add(self, delivery: Delivery) -> None:
        """Inside the job that causes it."""
        now = self._commits.now
        endpoint = self._endpoints.named(delivery.workspace, delivery.endpoint, now)
        self._pending.add(delivery, endpoint.number, now)
        self._timers.expect(now)

    def waiting(self, kind: str) -> list[Delivery]:
        return [entry.delivery for entry in self._pending.all(kind)]

    def has_line(self, kind: str, target: str, ordering_key: str) -> bool:
        """Whether a delivery with this key would wait for another."""
        return self._pending.has_any(kind, target, ordering_key)

    def withdraw(self, kind: str, target: str) -> None:
        """Inside a job. What waits for this target is dropped."""
        self._pending.withdraw(kind, target)

    def erase(self, workspace: str, run_ids: set[str], event_ids: set[str]) -> None:
        """Inside a job. Drops the copies of these, whether they wait or are dead letters."""

        def is_copy(delivery: Delivery) -> bool:
            return delivery.is_copy_of(run_ids, event_ids)

        self._dead_letters.letters.erase(workspace, is_copy)
        for entry in self._pending.pages():
            if is_copy(entry.delivery):
                self._pending.finish(entry, self._commits.now)
                self._timers.expect(self._commits.now)

    def rewind(self, reached_ms: int, now_ms: int) -> None:
        """After the clock was set back, no delivery and no breaker waits longer than it had left."""
        self._pending.rewind(reached_ms, now_ms)
        self._endpoints.rewind(now_ms)

    def next_at(self) -> int | None:
        if not self._pending.any_waits():
            return None
        times = [self._pending.first_expiry(kind) for kind in self._kinds()]
        for kind in self._kinds():
            for endpoint, due_at in self._pending.heads(kind):
                if self._room((kind, endpoint)) > 0:
                    times.append(max(due_at, self._endpoints.get(endpoint).breaker.probe_at_ms or 0))
        return min((at for at in times if at is not None), default=None)

    def fire(self) -> None:
        now = self._commits.now
        for kind in self._kinds() if self._pending.any_waits() else ():
            for entry in self._pending.expired(kind, now, _EXPIRED_PER_JOB):
                self._pending.finish(entry, now)
                self._dead_letters.add(entry.delivery, "expired", entry.attempts)
            for endpoint, due_at in self._pending.heads(kind):
                if due_at <= now:
                    self._fill((kind, endpoint))

    async def wait(self, timeout_seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout_seconds)

    def interrupt(self) -> None:
        """Their deliveries are due again once this worker has gone."""
        for task in self._tasks:
            task.cancel()

    def _kinds(self) -> list[str]:
        """A process that is there for one run would leave in the middle of others' deliveries."""
        workers = self._workers
        return [*self.senders] if workers.accepting and workers.focus is None else []

    def _replay(self, sender: Sender, delivery: Delivery) -> None:
        sender.check_replay(delivery)
        self.add(delivery)

    def _fill(self, lane: Lane) -> None:
        commits, workers = self._commits, self._workers
        endpoint = self._endpoints.get(lane[1])
        room = endpoint.breaker.room(self._room(lane), commits.now)
        if room <= 0 or not workers.accepting:
            return
        if workers.renewal_is_due:
            workers.renew()  # Another process may have taken this one for frozen.
        for entry in self._pending.claim(*lane, workers.id, commits.now, room):
            self._endpoints.note_departure(endpoint, commits.now)
            self._occupy(lane, 1)
            commits.after_commit(partial(self._start, entry, commits.now))

    def _share(self) -> int:
        """What one lane may have running."""
        return next((share for below, share in self._tuning.lane_shares if self._in_all < below), 0)

    def _room(self, lane: Lane) -> int:
        if self._in_all >= self._tuning.crowded_outbox and self._endpoints.get(lane[1]).hangs:
            return 0
        return max(self._share() - self._running[lane], 0)

    def _occupy(self, lane: Lane, count: int) -> None:
        self._count(lane, count)
        self._commits.on_rollback(partial(self._count, lane, -count))

    def _count(self, lane: Lane, count: int) -> None:
        self._in_all += count
        self._running[lane] += count
        if not self._running[lane]:
            del self._running[lane]

    def _start(self, entry: Entry, began_at_ms: int) -> None:
        task = asyncio.create_task(self._commits.yielding(self._attempt(entry, began_at_ms)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _attempt(self, entry: Entry, began_at_ms: int) -> None:
        result, error = None, None
        try:
            result = await self.senders[entry.delivery.kind].send(entry.delivery, len(entry.attempts) + 1)
        except DeliveryError as raised:
            error = raised
        except Exception as raised:
            # Its text is left out: a library's error may quote a URL with a token in it.
            place = traceback.extract_tb(raised.__traceback__)[-1]
            message = f"{type(raised).__name__} at {place.filename}:{place.lineno}"
            error = DeliveryError("sender_failed", message, reach="unknown")
        self._commits.post(partial(self._settle, entry, began_at_ms, result, error))

    def _settle(self, entry: Entry, began_at_ms: int, result: Any, error: DeliveryError | None) -> None:
        lane = (entry.delivery.kind, entry.endpoint)
        was_full, share = not self._room(lane), self._share()
        self._occupy(lane, -1)
        endpoint = self._endpoints.get(entry.endpoint)
        changed = self._endpoints.record(endpoint, error, began_at_ms, self._commits.now)
        if self._pending.is_claimed_by(entry, self._workers.id):
            changed |= self._conclude(entry, began_at_ms, result, error)
        self._fill(lane)
        if changed or (was_full and self._room(lane)) or self._share() > share:
            self._timers.rearm()

    def _conclude(self, entry: Entry, began_at_ms: int, result: Any, error: DeliveryError | None) -> bool:
        """Returns whether another delivery became due."""
        now, delivery = self._commits.now, entry.delivery
        receiver = Receiver(delivery.workspace, delivery.kind, delivery.endpoint)
        self._hooks.observer.attempted(receiver, error is None, entry.added_at_ms, began_at_ms)
        if error is None:
            self.senders[delivery.kind].delivered(delivery, result)
            return self._pending.finish(entry, now)
        attempts = [*entry.attempts, Attempt(began_at_ms, error.reason, str(error), error.status)]
        if (delay := delay_ms(len(attempts), error, delivery.id)) is not None:
            self._pending.postpone(entry, attempts, now + delay)
            self._timers.expect(now + delay)
            return False
        self._dead_letters.add(delivery, error.reason, attempts)
        self.senders[delivery.kind].refused(delivery, error)
        return self._pending.finish(entry, now)
