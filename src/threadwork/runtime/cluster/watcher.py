"""Follows other servers' commits without holding the event loop, and never waits in line for that."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec

from threadwork.errors import StoreError
from threadwork.runtime.cluster.changes import ClusterChanges
from threadwork.runtime.cluster.fibers import Fiber, Fibers
from threadwork.store.postgres.driver import Postgres

T = TypeVar("T")

_REST_SECONDS = 0.02
"""Between two searches for the runs that have ended elsewhere."""
_REACTIONS_SECONDS = 0.05
"""Between two looks at the timers, the task queue and the claims, which take dozens of queries."""
_TIMERS_SECONDS = 0.5
"""A server that continues a run sets its own alarm. The others only stand by, and may learn of it late."""
_RUN_ID = re.compile("[0-9a-f]{24}")
_LIVE = """
    SELECT (SELECT id FROM runs WHERE id = value AND ended_at_ms IS NULL) FROM json_each(?) AS wanted (value)
"""


class Watcher:
    def __init__(
        self,
        db: Postgres,
        loop: asyncio.AbstractEventLoop,
        fibers: Fibers,
        changes: ClusterChanges,
        reactions: Sequence[Callable[[], object]],
    ) -> None:
        self._db, self._loop, self._fibers, self._changes = db, loop, fibers, changes
        self._reactions, changes.find_ends = reactions, self.find_ends
        self._line: deque[Callable[[], object]] = deque()
        self._is_working = self._is_closed = False
        self._due: set[Callable[[], None]] = set()
        self._resting: set[Callable[[], None]] = set()
        self.ended: set[str] = set()
        """Of the runs that someone waits for, those that the last search found ended."""

    @property
    def idle(self) -> bool:
        return not self._is_working

    async def read(self, work: Callable[[], T]) -> T:
        answer: asyncio.Future[T] = self._loop.create_future()

        def read() -> None:
            try:
                tell = partial(answer.set_result, work())
            except Exception as error:
                tell = partial(answer.set_exception, error)
            if not answer.done():
                tell()

        self.add(read)
        return await answer

    def follow_exclusive(self) -> None:
        self._at_most_every(_REST_SECONDS, self._changes.announce_all)
        self._at_most_every(_REACTIONS_SECONDS, self._react)

    def follow_shared(self) -> None:
        """They have only started runs, continued them and ended them."""
        self._at_most_every(_REST_SECONDS, self._announce)
        self._at_most_every(_TIMERS_SECONDS, self.follow_exclusive)

    def find_ends(self) -> None:
        self._at_most_every(_REST_SECONDS, self._announce_ends)

    def close(self) -> None:
        self._is_closed = True

    def _at_most_every(self, seconds: float, work: Callable[[], None]) -> None:
        def rested() -> None:
            self._resting.remove(work)
            if work in self._due:
                self._due.remove(work)
                self._at_most_every(seconds, work)

        if work in self._resting:
            self._due.add(work)
        elif not self._is_closed:
            self._resting.add(work)
            self._loop.call_later(seconds, rested)
            if work not in self._line:
                self.add(work)

    def add(self, work: Callable[[], object]) -> None:
        self._line.append(work)
        if not self._is_working:
            self._begin()

    def _begin(self) -> None:
        self._is_working = True
        self._loop.call_soon(self._fibers.resume, Fiber(self._work, self._fibers, reads=True))

    def _work(self) -> None:
        try:
            while self._line:
                # A store that was out of reach counts as changed when it is back, so the work comes again.
                with suppress(StoreError):
                    self._line.popleft()()
        finally:
            self._is_working = False
            if self._line:  # One has raised, and the event loop reports it.
                self._begin()

    def _react(self) -> None:
        for react in self._reactions:
            if not self._is_closed:
                with suppress(StoreError):
                    react()

    def _announce(self) -> None:
        self._changes.announce_shared_commits()
        self._announce_ends()

    def _announce_ends(self) -> None:
        wanted = {
            each for each in self._changes.topics() if isinstance(each, str) and _RUN_ID.fullmatch(each)
        }
        live = self._db.column(_LIVE, (msgspec.json.encode(wanted).decode(),)) if wanted else []
        self.ended = wanted.difference(live)
        for topic in self.ended:
            self._changes.announce(topic)
