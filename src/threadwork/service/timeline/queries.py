"""Reading the timeline through Nostr's filters, and the events that describe channels (NIP-29)."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterator
from itertools import islice

from threadwork.access.access import Access
from threadwork.schemas import events
from threadwork.schemas.events import Event
from threadwork.service.timeline.feed import BATCH_BYTES, readable
from threadwork.workspace.channels import Channel
from threadwork.workspace.timeline.search import Filter
from threadwork.workspace.timeline.timeline import Entry

DESCRIPTION_KINDS = (events.CHANNEL_METADATA, events.CHANNEL_ADMINS, events.CHANNEL_MEMBERS)
_STEPS_PER_TURN = 64
"""About a millisecond of searching, after which the event loop serves others."""


class Queries:
    def __init__(self, access: Access) -> None:
        self._access, self._workspace = access, access.workspace

    async def stored(self, wanted: Filter, up_to: int) -> AsyncIterator[list[Entry]]:
        """Newest first, in batches, each of which the member may read at the moment that it is given."""
        access, left = self._access, wanted.limit
        if wanted.kinds is not None and wanted.kinds.issubset(DESCRIPTION_KINDS):
            return
        channel_ids = {channel.id for channel in access.read(lambda: self._channels(wanted.channels))}
        steps = self._workspace.timeline.search(wanted, channel_ids, up_to)
        while left and (turn := access.read(lambda: _turn(steps))):
            entries = readable(access, [entry for entry in turn if entry][:left])
            left -= len(entries)
            yield entries
            await asyncio.sleep(0)

    async def descriptions(self, wanted: Filter, only: Collection[str] | None = None) -> AsyncIterator[Event]:
        """For a filter that asks for them by kind or by `d`. With `only`, those of these channels."""
        if wanted.kinds is None and "d" not in wanted.tags:
            return
        kinds = [kind for kind in DESCRIPTION_KINDS if wanted.kinds is None or kind in wanted.kinds]
        if not kinds:
            return
        for channel in self._access.read(lambda: self._channels(only or wanted.tags.get("d"))):
            for event in self._describe(channel.id, kinds):
                if wanted.matches(event, channel.id):
                    yield event
            await asyncio.sleep(0)

    def _channels(self, ids: Collection[str] | None) -> list[Channel]:
        return [
            channel
            for channel in self._workspace.channels.all()
            if (ids is None or channel.id in ids) and (channel.open or self._access.can_read(channel))
        ]

    def _describe(self, channel_id: str, kinds: list[int]) -> list[Event]:
        def work() -> list[Event]:
            channel, now = self._workspace.channels.get(channel_id), self._access.storage.commits.clock.now()
            if not self._access.can_read(channel):
                return []
            describe = self._workspace.timeline.describe
            return [describe(channel_id, kind, self._facts(channel, kind), now) for kind in kinds]

        return self._access.read(work)

    def _facts(self, channel: Channel, kind: int) -> list[tuple[str, ...]]:
        channels = self._workspace.channels
        if kind == events.CHANNEL_MEMBERS:
            return [("p", member.pubkey) for member in channels.members(channel)]
        if kind == events.CHANNEL_ADMINS:
            admins = self._workspace.members.with_role("admin")
            return [("p", each.pubkey, each.role) for each in admins if channels.can_read(channel, each)]
        facts: list[tuple[str, ...]] = [("name", channel.name), ("about", channel.topic)]
        if not channel.open:
            facts += [("private",), ("restricted",), ("hidden",), ("closed",)]
        if channel.archived:
            facts.append(("archived", "true"))
        return facts


def _turn(steps: Iterator[Entry | None]) -> list[Entry | None]:
    turn, size = [], 0
    for entry in islice(steps, _STEPS_PER_TURN):
        turn.append(entry)
        if entry and (size := size + _size(entry.event)) >= BATCH_BYTES:
            break
    return turn


def _size(event: Event) -> int:
    return len(event.content) + sum(len(part) for tag in event.tags for part in tag)
