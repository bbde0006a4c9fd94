"""Keeps each bridge listening, in the one server that holds it."""

import asyncio
import random
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from threadwork.core.retries import backoff_ms
from threadwork.errors import StoreError
from threadwork.features.bridges.connections import NEEDS_A_PERSON, Connections
from threadwork.features.bridges.directory import FIRST_BRIDGE, TOPIC, BridgeRecord, Directory
from threadwork.features.bridges.ledger import Ledger
from threadwork.features.bridges.pacing import sleep_until
from threadwork.features.bridges.platforms.base import LOOKBACK_MS, Context
from threadwork.features.bridges.platforms.caches import Errands
from threadwork.features.bridges.platforms.inbound import Inbound
from threadwork.features.bridges.platforms.outgoing import Response
from threadwork.features.bridges.sender import BridgeSender
from threadwork.net.failures import DeliveryError
from threadwork.runtime.commits import log
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers
from threadwork.schemas.bridges import Conversation

_PATROL_SECONDS = 1
_FIRST_PAUSE_MS = 1000
_LONGEST_PAUSE_MS = 300_000
_FAILURES_TO_TELL = 5
_OVERLAP_MS = 60_000
"""Clocks differ, and events come a little out of order."""
_EVERYWHERE = Conversation("")

Take = Callable[[BridgeRecord, Inbound], Response]


class BridgeInbox:
    def __init__(
        self,
        storage: Storage,
        connections: Connections,
        sender: BridgeSender,
        take: Take,
        record: BridgeRecord,
    ) -> None:
        self._commits, self._reading = storage.commits, storage.runs.reading
        self._directory, self._ledger = Directory(storage), Ledger(storage.db)
        self._connections, self._sender, self._take, self._record = connections, sender, take, record
        self.connected_at_ms: int | None = None
        self.has_received = False

    async def receive(self, event: Inbound) -> Response:
        try:
            response = await self._commits.submit(partial(self._take, self._record, event))
        except StoreError:
            raise
        except Exception as error:  # It would fail again, and hold up all the events after it.
            log.warning("the bridge '%s' skipped an event: %s", self._record.name, _without_text(error))
            response = Response("This could not be taken. The server's log says why.")
        self.has_received = True
        return response

    async def heard(self, conversation: Conversation, at_ms: int) -> None:
        at_ms = min(at_ms, self._commits.clock.now())
        await self._commits.submit(partial(self._ledger.note_heard, self._record.id, conversation, at_ms))

    def gaps(self) -> dict[Conversation, int]:
        bridge_id = self._record.id
        now, found = self._commits.clock.now(), {}
        with self._reading():
            for conversation, linked_ms in self._directory.linked_since(bridge_id).items():
                heard_ms = self._ledger.last_heard_ms(bridge_id, conversation)
                since_ms = max(linked_ms or 0, heard_ms - _OVERLAP_MS)
                found[conversation] = max(since_ms, now - LOOKBACK_MS) if since_ms else now
        return found

    def linked_ms(self, conversation: Conversation) -> int:
        with self._reading():
            return self._directory.linked_since(self._record.id).get(conversation) or 0

    async def caught_up(self, at_ms: int) -> None:
        def job() -> None:
            is_first = not self._ledger.last_heard_ms(self._record.id, _EVERYWHERE)
            # What was said before the bridge first listened was not missed, however little before.
            self._ledger.note_heard(self._record.id, _EVERYWHERE, at_ms + is_first * _OVERLAP_MS)

        await self._commits.submit(job)

    def gap(self, conversation: Conversation) -> int:
        bridge_id, now = self._record.id, self._commits.clock.now()
        with self._reading():
            linked_ms = self._directory.linked_since(bridge_id).get(conversation)
            heard_ms = self._ledger.last_heard_ms(bridge_id, _EVERYWHERE)
        since_ms = max(linked_ms or 0, heard_ms - _OVERLAP_MS)
        return max(since_ms, now - LOOKBACK_MS) if since_ms else now

    async def moved(self, old: Conversation, new: Conversation) -> None:
        await self._commits.submit(partial(self._directory.move, self._record.id, old, new))

    async def settled(self, key: str, error: DeliveryError | None) -> None:
        await self._commits.submit(partial(self._sender.settle, self._record.id, key, error))

    def connected(self) -> None:
        self.connected_at_ms = self._commits.clock.now()
        self._connections.report(self._record, None)


def skip_history(storage: Storage) -> None:
    """Inside a job. No bridge reads what was said before now."""
    directory, ledger = Directory(storage), Ledger(storage.db)
    directory.skip_history()
    for record in directory.all():
        ledger.note_heard(record.id, _EVERYWHERE, storage.commits.now + _OVERLAP_MS)


class _Listener(NamedTuple):
    terms: tuple[bool, Context]
    """Whether this process holds the bridge, and how it connects."""
    task: asyncio.Task[None]


class Listeners:
    def __init__(
        self,
        storage: Storage,
        workers: Workers,
        connections: Connections,
        inbox: Callable[[BridgeRecord], BridgeInbox],
    ) -> None:
        self._commits, self._directory = storage.commits, Directory(storage)
        self._workers, self._connections, self._inbox = workers, connections, inbox
        self._listeners: dict[str, _Listener] = {}

    def register(self, hooks: Hooks) -> None:
        patrol = Errands()
        hooks.begin_reading.append(lambda: patrol.start(self._commits.yielding(self._patrol())))
        hooks.abort.append(patrol.abort)
        hooks.closed.append(patrol.finish)

    async def _patrol(self) -> None:
        try:
            while True:
                topic = TOPIC
                with suppress(StoreError):
                    self._follow(records := self._directory.all() if self._workers.accepting else [])
                    topic = TOPIC if records else FIRST_BRIDGE
                with suppress(Exception):  # It belongs to a job, which has reported it.
                    await self._commits.changes.wait(topic, _PATROL_SECONDS)
        finally:
            tasks = [listener.task for listener in self._listeners.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _follow(self, records: list[BridgeRecord]) -> None:
        wanted = {}
        for record in records:
            if record.holder is None:
                self._commits.post(partial(self._directory.hold, record.id, self._workers.id))
            with suppress(DeliveryError):  # Its secrets are yet to be set.
                wanted[record.id] = (
                    record,
                    (record.holder == self._workers.id, self._connections.context(record)),
                )
        for bridge_id, listener in [*self._listeners.items()]:
            if bridge_id not in wanted or wanted[bridge_id][1] != listener.terms:
                self._listeners.pop(bridge_id).task.cancel()
            if bridge_id not in wanted:
                self._connections.drop(bridge_id)
        for bridge_id, (record, terms) in wanted.items():
            if bridge_id not in self._listeners:
                task = asyncio.create_task(self._commits.yielding(self._listen(record, holds=terms[0])))
                self._listeners[bridge_id] = _Listener(terms, task)

    async def _listen(self, record: BridgeRecord, *, holds: bool) -> None:
        """A server that does not hold the bridge only loads its SDK, or a first webhook would be late."""
        clock, connections, failures = self._commits.clock, self._connections, 0
        while True:
            inbox, at_least_ms = self._inbox(record), 0
            try:
                async with connections.using(record) as bridge:
                    if holds:
                        await bridge.listen(inbox)
                return
            except DeliveryError as error:
                cause = str(error)
                at_least_ms = _LONGEST_PAUSE_MS if error.reason in NEEDS_A_PERSON else error.retry_after_ms
            except Exception as error:
                cause = _without_text(error)
                log.warning("the bridge '%s' failed: %s", record.name, cause)
            lasted_ms = clock.now() - (inbox.connected_at_ms or clock.now())
            failures = 1 if inbox.has_received or lasted_ms > _LONGEST_PAUSE_MS else failures + 1
            if failures >= _FAILURES_TO_TELL:
                connections.report(record, f"it cannot stay connected ({cause})")
            pause_ms = backoff_ms(failures, _FIRST_PAUSE_MS, _LONGEST_PAUSE_MS)
            await sleep_until(clock, clock.now() + max(at_least_ms, random.randint(pause_ms // 2, pause_ms)))


def _without_text(error: Exception) -> str:
    """That may quote what was said, or a URL with a token in it."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {place.filename}:{place.lineno}"
