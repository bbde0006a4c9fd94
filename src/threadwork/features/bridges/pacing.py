"""Keeps one process within a platform's rates. Several rely on the platform's throttling."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.platforms.addresses import Conversation
from threadwork.runtime.clock import Clock


async def sleep_until(clock: Clock, at_ms: int) -> None:
    """Or until the clock is found to have been set back."""
    began_ms = clock.now()
    while began_ms <= clock.now() < at_ms:
        rung = asyncio.Event()
        alarm = clock.call_at(at_ms, rung.set)
        try:
            await rung.wait()
        finally:
            alarm.cancel()


class Pacing:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._free_at_ms: dict[Hashable, int] = {}
        self._latest_ms = 0

    @asynccontextmanager
    async def turn(self, record: BridgeRecord, conversation: Conversation) -> AsyncIterator[None]:
        """The outbox sends to a conversation one at a time, so only the bridge's own rate needs a line."""
        can, clock, place = record.platform.capabilities, self._clock, (record.id, conversation)
        await sleep_until(clock, max(self._now(), self._free_at_ms.get(place, 0)))
        at_ms = max(self._now(), self._free_at_ms.get(record.id, 0))
        self._free_at_ms[record.id] = at_ms + -(-1000 // can.per_second)
        await sleep_until(clock, at_ms)
        try:
            yield
        finally:
            now = self._now()
            self._free_at_ms = {key: free for key, free in self._free_at_ms.items() if free > now}
            interval_ms = can.direct_interval_ms if conversation.direct else can.group_interval_ms
            self._free_at_ms[place] = now + interval_ms

    def _now(self) -> int:
        """Forgets the turns that were given out before the clock was set back."""
        if (now := self._clock.now()) < self._latest_ms:
            self._free_at_ms.clear()
        self._latest_ms = now
        return now
