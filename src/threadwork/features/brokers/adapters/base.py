"""What every broker's module provides. None retries or reconnects: it raises, and is opened anew."""

from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Any, Protocol

import msgspec

EFFECT_HEADER = "threadwork-id"
"""Carries the effect id of a `publish`, where a broker has no place of its own for a sender's id."""
JSON = "application/json"
MAX_BATCH = 50
"""A batch is one job of the commit loop, and must not hold the store for long."""
WAIT_SECONDS = 1
CONNECT_SECONDS = 10


class Message(msgspec.Struct, frozen=True):
    id: str | None
    """The same in every delivery of this message. None if the broker cannot tell."""
    body: bytes
    headers: dict[str, str]
    receipt: Any = None
    """What its reader needs to acknowledge it."""
    redelivered: bool = False
    """It may have been taken before. It matters only without an `id`."""
    fault: str = ""
    """Why it cannot be read, whatever its body."""


class Reader(Protocol):
    async def pull(self, limit: int) -> list[Message]:
        """Waits briefly for the first. Raises if the connection is lost, also while the queue is empty.

        It takes no more from the broker than it returns: one that is handed back counts towards the
        broker's limit of deliveries, past which it is dropped.
        """

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        """All of the last pull. What is never acknowledged comes again."""


class Writer(Protocol):
    async def __call__(self, effect_id: str, body: bytes) -> None:
        """Returns once the broker has confirmed the message."""


class Broker(Protocol):
    """A module. It is given its own kind's settings, and leaves on `stack` what is to be closed."""

    async def reader(self, settings: Any, stack: AsyncExitStack) -> Reader: ...
    async def writer(self, settings: Any, stack: AsyncExitStack) -> Writer: ...


def text_headers(pairs: Iterable[tuple[str | bytes, object]]) -> dict[str, str]:
    return {_text(name).lower(): _text(value) for name, value in pairs if value is not None}


def _text(value: object) -> str:
    raw = value if isinstance(value, bytes | bytearray) else str(value).encode(errors="replace")
    return raw.decode(errors="replace")
