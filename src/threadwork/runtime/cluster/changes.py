"""Whoever reads and then waits misses no change, though commits go on while it reads."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from greenlet import getcurrent  # type: ignore[import-untyped]

from threadwork.runtime.changes import ANYTHING, Changes

_ALL, _SHARED_COMMITS = object(), object()


class _Announced:
    """The topics of one span of time. It lasts as long as a reader that began before its end."""

    def __init__(self) -> None:
        self.topics: set[Hashable] = set()
        self.next: _Announced | None = None


class ClusterChanges(Changes):
    def __init__(self) -> None:
        super().__init__()
        self.find_ends: Callable[[], None] = lambda: None
        """Soon announces those of the runs that are waited for which have ended."""
        self._latest = _Announced()
        self._readers: dict[object, _Announced] = {}

    @contextmanager
    def listening(self, reader: object) -> Iterator[None]:
        """If this greenlet waits for a topic that was announced inside the block, it is woken at once."""
        if self._latest.topics:
            self._latest.next = self._latest = _Announced()
        self._readers[reader] = self._latest
        try:
            yield
        finally:
            del self._readers[reader]

    def wait(
        self, topic: Hashable = ANYTHING, timeout_seconds: float | None = None
    ) -> Coroutine[Any, Any, None]:
        """No coroutine itself, so that it is the reader that asks, even if another task awaits."""
        announced = self._readers.get(getcurrent()) if self._readers else None
        while announced is not None:
            topics, announced = announced.topics, announced.next
            if topic in topics or _ALL in topics or (_SHARED_COMMITS in topics and type(topic) is not str):
                return asyncio.sleep(0)
            if _SHARED_COMMITS in topics:
                self.find_ends()
        return super().wait(topic, timeout_seconds)

    def announce(self, topic: Hashable = ANYTHING) -> None:
        if self._readers:
            self._latest.topics.add(topic)
        super().announce(topic)

    def announce_shared_commits(self) -> None:
        """Of other servers. Of the topics that are texts they concern only runs, which `find_ends` finds."""
        self.announce(_SHARED_COMMITS)
        for topic in self.topics():
            if type(topic) is not str:
                self.announce(topic)

    def announce_all(self) -> None:
        self.announce(_ALL)
        super().announce_all()

    def fail(self, error: Exception) -> None:
        self.announce(_ALL)
        super().fail(error)
