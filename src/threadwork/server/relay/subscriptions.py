"""One connection's subscriptions: the stored events of each, and then the new ones, with no gap between."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection

import msgspec

from threadwork.access.access import Access
from threadwork.errors import InvalidError
from threadwork.schemas import events
from threadwork.server.service import Service
from threadwork.service.timeline.queries import Queries
from threadwork.workspace.timeline.search import Filter
from threadwork.workspace.timeline.timeline import Entry

MAX_SUBSCRIPTIONS = 100
_MAX_REMEMBERED = 10_000
"""How far one member's place in the feed may be behind another's, before an event could be sent twice."""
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
        self._service, self._feed, self._send = service, service.feed, send
        self.members: list[Access] = []
        """All who have signed in. The connection gets what any of them may read, once."""
        self._joined: asyncio.Queue[tuple[Access, int]] = asyncio.Queue()
        self._offered: OrderedDict[int, None] = OrderedDict()
        self._open: dict[str, _Subscription] = {}
        self._turn = asyncio.Lock()
        """While stored events are sent, new ones wait in the feed, which costs this connection nothing."""
        self.admit(access)

    def admit(self, access: Access) -> None:
        self._feed.require_room(access)
        self._joined.put_nowait((access, self._feed.start(access, None)))
        self.members.append(access)

    async def open(self, name: str, filters: list[Filter]) -> None:
        async with self._turn:
            if len(self._open) >= MAX_SUBSCRIPTIONS:
                raise InvalidError(f"a connection has at most {MAX_SUBSCRIPTIONS} subscriptions; close one")
            subscription = _Subscription(filters, self._feed.start(self.members[0], None))
            sent: set[int] = set()
            for wanted in filters:
                left = wanted.limit - await self._describe(name, subscription, wanted, limit=wanted.limit)
                rest = msgspec.structs.replace(wanted, limit=left)
                async for entries in self._stored(rest, subscription.after):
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
        """Sends new events, until a member is no longer signed in, which it raises."""
        try:
            async with asyncio.TaskGroup() as followers:
                while True:
                    following = self._follow(*await self._joined.get())
                    followers.create_task(self._service.storage.commits.yielding(following))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _stored(self, wanted: Filter, up_to: int) -> AsyncIterator[list[Entry]]:
        if len(self.members) == 1:
            async for entries in Queries(self.members[0]).stored(wanted, up_to):
                yield entries
            return
        found: dict[int, Entry] = {}
        for access in self.members:
            async for entries in Queries(access).stored(wanted, up_to):
                found.update((entry.number, entry) for entry in entries)
        newest_first = sorted(found.values(), key=lambda each: (-each.event.created_at, -each.number))
        yield newest_first[: wanted.limit]

    async def _follow(self, access: Access, start: int) -> None:
        period = self._service.settings.heartbeat_seconds
        due = time.monotonic() + period
        with self._feed.listen(access, start) as listener:
            while True:
                await listener.wait(due - time.monotonic())
                async with self._turn:
                    entries = listener.take(self._concerns)
                    for entry in filter(self._is_news, entries):
                        for name, subscription in self._open.items():
                            if subscription.wants(entry):
                                await self._send("EVENT", name, entry.event)
                    if time.monotonic() >= due:
                        # A change that was made through the API leaves no event to announce it.
                        access.read(lambda: None)
                        await self._describe_again(None)
                        due = time.monotonic() + period
                    elif changed := {each.channel for each in entries if each.event.kind in _CHANGING_KINDS}:
                        await self._describe_again(changed)

    def _is_news(self, entry: Entry) -> bool:
        if entry.number in self._offered:
            return False
        if len(self.members) > 1:
            self._offered[entry.number] = None
        if len(self._offered) > _MAX_REMEMBERED:
            self._offered.popitem(last=False)
        return True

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
        for access in self.members:
            async for event in Queries(access).descriptions(wanted, only):
                address = event.values("d")[0], event.kind
                if subscription.described.get(address) != event.id and count != limit:
                    await self._send("EVENT", name, event)
                    count += 1
                subscription.described[address] = event.id
        return count
