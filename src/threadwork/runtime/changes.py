"""Wakes those who wait for the store to change. It is a hint: they read the store for the truth."""

import asyncio
from collections.abc import Hashable

ANYTHING = None
LOCAL = "local:"
"""A topic that begins so hears only of this process's commits. Whoever waits for one looks now and then."""


class Changes:
    def __init__(self) -> None:
        self._waiters: dict[Hashable, set[asyncio.Future[None]]] = {}

    async def wait(self, topic: Hashable = ANYTHING, timeout_seconds: float | None = None) -> None:
        """Returns after the next commit that concerns the topic, or when the time is up.

        Raises what keeps the engine from committing its own work.
        """
        woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        waiters = self._waiters.setdefault(topic, set())
        waiters.add(woken)
        timer = None
        if timeout_seconds is not None:
            timer = woken.get_loop().call_later(timeout_seconds, _wake, woken)
        try:
            await woken
        finally:
            if timer is not None:
                timer.cancel()
            waiters.remove(woken)
            if not waiters:
                del self._waiters[topic]

    def topics(self) -> list[Hashable]:
        return [*self._waiters]

    def announce(self, topic: Hashable = ANYTHING) -> None:
        for woken in self._waiters.get(topic, ()):
            _wake(woken)

    def announce_all(self) -> None:
        """Another process has committed, and what about is not known."""
        for topic in self._waiters:
            if not (isinstance(topic, str) and topic.startswith(LOCAL)):
                self.announce(topic)

    def fail(self, error: Exception) -> None:
        for waiters in self._waiters.values():
            for woken in waiters:
                if not woken.done():
                    woken.set_exception(error)


def _wake(woken: asyncio.Future[None]) -> None:
    if not woken.done():
        woken.set_result(None)
