"""Keeps one process within a platform's rates. Several rely on the platform's throttling."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from threadwork.features.bridges.directory import BridgeRecord
from threadwork.runtime.clock import Clock
from threadwork.runtime.limits.buckets import Buckets
from threadwork.schemas.bridges import Conversation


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
        self._buckets = Buckets()
        self._latest_ms = 0

    @asynccontextmanager
    async def turn(self, record: BridgeRecord, conversation: Conversation) -> AsyncIterator[None]:
        """The outbox sends to a conversation one at a time, so only the bridge's own rate needs a line."""
        can, clock, place = record.platform.capabilities, self._clock, (record.id, conversation)
        now = self._now()
        await sleep_until(clock, now + self._buckets.owed(place, now))
        now = self._now()
        at_ms = now + self._buckets.owed(record.id, now)
        self._buckets.take(record.id, now, -(-1000 // can.per_second))
        await sleep_until(clock, at_ms)
        try:
            yield
        finally:
            now = self._now()
            self._buckets.forget_full(now)
            interval_ms = can.direct_interval_ms if conversation.direct else can.group_interval_ms
            self._buckets.take(place, now, interval_ms)

    def _now(self) -> int:
        """Forgets the turns that were given out before the clock was set back."""
        if (now := self._clock.now()) < self._latest_ms:
            self._buckets = Buckets()
        self._latest_ms = now
        return now
