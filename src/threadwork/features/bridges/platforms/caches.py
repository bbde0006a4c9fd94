"""What a bridge holds between calls: work that nothing waits for, and what the platform has told it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_MAX_REMEMBERED = 10_000


class Errands:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def abort(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def cancel(self) -> None:
        self.abort()
        await self.finish()


def remember(known: dict[str, str], key: str, value: str) -> None:
    """The oldest makes room."""
    if len(known) >= _MAX_REMEMBERED:
        del known[next(iter(known))]
    known[key] = value
