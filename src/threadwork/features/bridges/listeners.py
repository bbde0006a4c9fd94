"""Keeps each bridge listening, in the one server that holds it."""

import asyncio
import random
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from threadwork.core.retries import backoff_ms
from threadwork.errors import StoreError
from threadwork.features.bridges.connections import NEEDS_A_PERSON
from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.pacing import sleep_until
from threadwork.features.bridges.platforms.addresses import Conversation
from threadwork.features.bridges.platforms.base import LOOKBACK_MS, Context
from threadwork.features.bridges.platforms.inbound import Inbound
from threadwork.features.bridges.platforms.outgoing import Response
from threadwork.net.failures import DeliveryError
from threadwork.runtime.commits import log

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime

TOPIC = "bridges"
_PATROL_SECONDS = 1
_FIRST_PAUSE_MS = 1000
_LONGEST_PAUSE_MS = 300_000
_FAILURES_TO_TELL = 5
_OVERLAP_MS = 60_000
"""Clocks differ, and events come a little out of order."""

Take = Callable[[BridgeRecord, Inbound], Response]


class BridgeInbox:
    def __init__(self, runtime: "Runtime", record: BridgeRecord, take: Take) -> None:
        self._runtime, self._record, self._take = runtime, record, take
        self.connected_at_ms: int | None = None
        self.has_received = False

    async def receive(self, event: Inbound) -> Response:
        try:
            response = await self._runtime.commits.submit(partial(self._take, self._record, event))
        except StoreError:
            raise
        except Exception as error:  # It would fail again, and hold up all the events after it.
            log.warning("the bridge '%s' skipped an event: %s", self._record.name, _without_text(error))
            response = Response("This could not be taken. The server's log says why.")
        self.has_received = True
        return response

    async def heard(self, conversation: Conversation, at_ms: int) -> None:
        runtime = self._runtime
        at_ms = min(at_ms, runtime.clock.now())
        await runtime.commits.submit(
            partial(runtime.bridges.ledger.note_heard, self._record.id, conversation, at_ms)
        )

    def gaps(self) -> dict[Conversation, int]:
        runtime, bridge_id = self._runtime, self._record.id
        now, found = runtime.clock.now(), {}
        with runtime.reading():
            for conversation, linked_ms in runtime.bridges.directory.linked_since(bridge_id).items():
                heard_ms = runtime.bridges.ledger.last_heard_ms(bridge_id, conversation)
                since_ms = max(linked_ms or 0, heard_ms - _OVERLAP_MS)
                found[conversation] = max(since_ms, now - LOOKBACK_MS) if since_ms else now
        return found

    async def moved(self, old: Conversation, new: Conversation) -> None:
        await self._runtime.commits.submit(
            partial(self._runtime.bridges.directory.move, self._record.id, old, new)
        )

    async def settled(self, key: str, error: DeliveryError | None) -> None:
        await self._runtime.commits.submit(
            partial(self._runtime.bridges.sender.settle, self._record.id, key, error)
        )

    def connected(self) -> None:
        self.connected_at_ms = self._runtime.clock.now()
        self._runtime.bridges.connections.report(self._record, None)


class _Listener(NamedTuple):
    terms: tuple[bool, Context]
    """Whether this process holds the bridge, and how it connects."""
    task: asyncio.Task[None]


class Listeners:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._listeners: dict[str, _Listener] = {}

    async def patrol(self, take: Take) -> None:
        try:
            while True:
                with suppress(StoreError):
                    self._follow_the_store(take)
                with suppress(Exception):  # It belongs to a job, which has reported it.
                    await self._runtime.changes.wait(TOPIC, _PATROL_SECONDS)
        finally:
            tasks = [listener.task for listener in self._listeners.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _follow_the_store(self, take: Take) -> None:
        runtime, bridges = self._runtime, self._runtime.bridges
        wanted = {}
        for record in bridges.directory.all() if runtime.workers.accepting else ():
            if record.holder is None:
                runtime.commits.post(partial(self._hold, record))
            with suppress(DeliveryError):  # Its secrets are yet to be set.
                wanted[record.id] = (
                    record,
                    (record.holder == runtime.workers.id, bridges.connections.context(record)),
                )
        for bridge_id, listener in [*self._listeners.items()]:
            if bridge_id not in wanted or wanted[bridge_id][1] != listener.terms:
                self._listeners.pop(bridge_id).task.cancel()
            if bridge_id not in wanted:
                bridges.connections.drop(bridge_id)
        for bridge_id, (record, terms) in wanted.items():
            if bridge_id not in self._listeners:
                task = asyncio.create_task(self._listen(record, take, holds=terms[0]))
                self._listeners[bridge_id] = _Listener(terms, task)

    def _hold(self, record: BridgeRecord) -> None:
        runtime = self._runtime
        if runtime.bridges.directory.hold(record.id, runtime.workers.id):
            runtime.bridges.changed()

    async def _listen(self, record: BridgeRecord, take: Take, *, holds: bool) -> None:
        """A server that does not hold the bridge only loads its SDK, or a first webhook would be late."""
        clock, connections, failures = self._runtime.clock, self._runtime.bridges.connections, 0
        while True:
            inbox, at_least_ms = BridgeInbox(self._runtime, record, take), 0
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
