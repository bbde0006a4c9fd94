"""New entries of the timeline, as they commit.

One task reads the store, however many listen, and keeps the latest entries. A listener is only a cursor:
nothing is queued for it, and one that has fallen behind what is kept reads the store until it has caught up.
"""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial

from threadwork.access.access import Access
from threadwork.errors import InvalidError, RateLimitedError, StoreError
from threadwork.runtime.storage import Storage
from threadwork.schemas.events import ERASED, NOTICE_TAG, REMOVAL
from threadwork.workspace.timeline.entries import Entry, Stored, last_number, stored_after

KEPT_BYTES = 4 * 1024 * 1024
BATCH_BYTES = 64 * 1024
"""About what a socket buffers. Rights are checked for each batch, so none should wait long to be sent."""
BATCH_ENTRIES = 128
MAX_LISTENERS = 200
"""For each member. A connection holds a file descriptor and a socket's buffers."""


class Feed:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._listeners: Counter[str] = Counter()
        """By member id."""
        self._reader: asyncio.Task[None] | None = None
        self._kept: list[Stored] = []
        self._kept_bytes = 0
        self._floor = 0
        """Every entry above this number, up to the head, is kept."""
        self._head = 0
        self._moved = asyncio.Event()

    @contextmanager
    def listen(self, access: Access, after: int | None = None) -> Iterator["FeedCursor"]:
        """From the entry that follows this number. By default, from now."""
        self.require_room(access)  # Those that were accepted together have all found room.
        own = Counter([access.member.id])
        self._listeners += own  # Before the read, during which others may ask for room.
        try:
            start = _start(after, last := self.start(access, None))
            if self._reader is None or self._reader.done():
                self._forget(last)
                self._reader = asyncio.create_task(self._read())
            yield FeedCursor(self, access, start)
        finally:
            self._listeners -= own
            if not self._listeners and self._reader is not None:
                self._reader.cancel()
                self._reader = None
                self._forget(0)

    def require_room(self, access: Access) -> None:
        """For the moment before a connection is accepted, while it can still be refused."""
        if self._listeners[access.member.id] >= MAX_LISTENERS:
            raise RateLimitedError(f"this member already has {MAX_LISTENERS} live connections", 1)

    def start(self, access: Access, after: int | None) -> int:
        """The cursor that `listen` would begin with."""
        return _start(after, access.read(lambda: last_number(self._storage.db)))

    async def wait(self, after: int, seconds: float) -> None:
        if after < self._head:
            await asyncio.sleep(0)  # Catching up on a long past must not hold up everyone else.
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._moved.wait()

    def following(self, number: int) -> list[Stored]:
        if number < self._floor:
            return self._load(number)
        first = bisect_right(self._kept, number, key=lambda stored: stored.entry.number)
        return self._kept[first : first + BATCH_ENTRIES]

    async def _read(self) -> None:
        commits, load = self._storage.commits, partial(stored_after, self._storage.db)
        while True:
            seen = commits.on_disk, commits.revision
            try:
                while batch := await commits.read(partial(load, self._head, BATCH_ENTRIES, BATCH_BYTES)):
                    self._keep(batch)
                    await asyncio.sleep(0)
            except StoreError:
                pass  # The jobs that it fails report a store in trouble. The next commit is the next try.
            if seen == (commits.on_disk, commits.revision):  # Or a commit came during the read.
                with suppress(Exception):  # Likewise for what kept the engine from its own work.
                    await commits.changes.wait()

    def _load(self, after: int) -> list[Stored]:
        with self._storage.runs.reading():
            return stored_after(self._storage.db, after, BATCH_ENTRIES, BATCH_BYTES)

    def _keep(self, batch: list[Stored]) -> None:
        said = (stored.entry.event for stored in batch)
        if any(event.kind == REMOVAL or ERASED in event.values(NOTICE_TAG) for event in said):
            self._forget(self._head)  # What is kept may hold the messages that have gone.
        self._kept += batch
        self._kept_bytes += sum(stored.size_bytes for stored in batch)
        self._head = batch[-1].entry.number
        dropped = 0
        while self._kept_bytes > KEPT_BYTES:
            self._kept_bytes -= self._kept[dropped].size_bytes
            self._floor = self._kept[dropped].entry.number
            dropped += 1
        del self._kept[:dropped]
        moved, self._moved = self._moved, asyncio.Event()
        moved.set()

    def _forget(self, head: int) -> None:
        self._kept, self._kept_bytes, self._floor, self._head = [], 0, head, head


def _start(after: int | None, last: int) -> int:
    if after is not None and after > last:
        raise InvalidError(f"there is no event {after} yet; the store may have been restored or replaced")
    return last if after is None else after


class FeedCursor:
    def __init__(self, feed: Feed, access: Access, cursor: int) -> None:
        self._feed, self._access = feed, access
        self.cursor = cursor
        """Every entry up to this number was taken or passed over."""

    async def wait(self, seconds: float) -> None:
        """Until there may be something to take, or the time is up."""
        await self._feed.wait(self.cursor, seconds)

    def take(self, wanted: Callable[[Entry], bool]) -> list[Entry]:
        """The next batch, less what is not wanted and what the member may not read at this moment."""
        access, entries, size = self._access, [], 0
        for workspace, size_bytes, entry in self._feed.following(self.cursor):
            self.cursor = entry.number
            if workspace == access.workspace.id and not entry.is_removed and wanted(entry):
                entries.append(entry)
                if (size := size + size_bytes) >= BATCH_BYTES:
                    break
        return readable(access, entries) if entries else []


def readable(access: Access, entries: list[Entry]) -> list[Entry]:
    """Raises if the member is no longer signed in."""
    can_read = cache(lambda channel_id: access.can_read(access.workspace.channels.get(channel_id)))
    return access.read(lambda: [entry for entry in entries if can_read(entry.channel)])
