"""One connection's subscriptions: the stored events of each, and then the new ones, with no gap between."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection

import msgspec

from threadwork.access.access import Access
from threadwork.errors import InvalidError
from threadwork.schemas import events
from threadwork.server.service import Service
from threadwork.service.timeline.queries import Queries
from threadwork.workspace.timeline.search import Filter
from threadwork.workspace.timeline.timeline import Entry

MAX_SUBSCRIPTIONS = 100
_CHANGING_KINDS = (events.PUT_MEMBER, events.REMOVE_MEMBER, events.TOPIC, events.ARCHIVE)


class _Subscription(msgspec.Struct):
    filters: list[Filter]
    after: int
    """Events up to this number are stored ones, and later events are new."""
    described: dict[tuple[str, int], str] = {}
    """The id of the latest description, by channel and kind."""

    def wants(self, entry: Entry) -> bool:
        return entry.number > self.after and any(f.matches(entry.event, entry.channel) for f in self.filters)


class RelaySubscriptions:
    def __init__(self, service: Service, access: Access, send: Callable[..., Awaitable[None]]) -> None:
        self._service, self._access, self._send = service, access, send
        self._feed, self._queries = service.feed, Queries(access)
        self._start = self._feed.start(access, None)
        self._open: dict[str, _Subscription] = {}
        self._turn = asyncio.Lock()
        """While stored events are sent, new ones wait in the feed, which costs this connection nothing."""

    async def open(self, name: str, filters: list[Filter]) -> None:
        async with self._turn:
            if len(self._open) >= MAX_SUBSCRIPTIONS:
                raise InvalidError(f"a connection has at most {MAX_SUBSCRIPTIONS} subscriptions; close one")
            subscription = _Subscription(filters, self._feed.start(self._access, None))
            sent: set[int] = set()
            for wanted in filters:
                left = wanted.limit - await self._describe(name, subscription, wanted, limit=wanted.limit)
                rest = msgspec.structs.replace(wanted, limit=left)
                async for entries in self._queries.stored(rest, subscription.after):
                    for entry in entries:
                        if entry.number not in sent:
                            sent.add(entry.number)
                            await self._send("EVENT", name, entry.event)
            await self._send("EOSE", name)
            self._open[name] = subscription

    async def close(self, name: str) -> None:
        async with self._turn:
            self._open.pop(name, None)

    async def end_all(self, reason: str) -> None:
        while self._open:
            await self._send("CLOSED", self._open.popitem()[0], reason)

    async def follow(self) -> None:
        """Sends new events, until the member is no longer signed in, which it raises."""
        period = self._service.settings.heartbeat_seconds
        due = time.monotonic() + period
        with self._feed.listen(self._access, self._start) as listener:
            while True:
                await listener.wait(due - time.monotonic())
                async with self._turn:
                    entries = listener.take(self._concerns)
                    for entry in entries:
                        for name, subscription in self._open.items():
                            if subscription.wants(entry):
                                await self._send("EVENT", name, entry.event)
                    if time.monotonic() >= due:
                        # A change that was made through the API leaves no event to announce it.
                        self._access.read(lambda: None)
                        await self._describe_again(None)
                        due = time.monotonic() + period
                    elif changed := {each.channel for each in entries if each.event.kind in _CHANGING_KINDS}:
                        await self._describe_again(changed)

    def _concerns(self, entry: Entry) -> bool:
        return entry.event.kind in _CHANGING_KINDS or any(each.wants(entry) for each in self._open.values())

    async def _describe_again(self, channel_ids: Collection[str] | None) -> None:
        for name, subscription in self._open.items():
            for wanted in subscription.filters:
                await self._describe(name, subscription, wanted, only=channel_ids)

    async def _describe(
        self,
        name: str,
        subscription: _Subscription,
        wanted: Filter,
        *,
        only: Collection[str] | None = None,
        limit: int | None = None,
    ) -> int:
        """Sends the descriptions that are news to this subscription, and returns how many."""
        count = 0
        async for event in self._queries.descriptions(wanted, only):
            address = event.values("d")[0], event.kind
            if subscription.described.get(address) != event.id and count != limit:
                await self._send("EVENT", name, event)
                count += 1
            subscription.described[address] = event.id
        return count
