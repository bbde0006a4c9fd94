"""What every broker's module provides. None retries or reconnects: it raises, and is opened anew."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from typing import Any, Protocol

import msgspec

EFFECT_HEADER = "threadwork-id"
"""Carries the effect id of a `publish`, where a broker has no place of its own for a sender's id."""
JSON = "application/json"
MAX_BATCH = 50
"""A batch is one job of the commit loop, and must not hold the store for long."""
MAX_PUSHED_BATCH = 1000
"""Where a broker soon drops what waits, a backlog is stored ahead of the runs' work."""
MAX_PUSHED_BYTES = 32 << 20
"""Such a batch ends once it has this much."""
WAIT_SECONDS = 1
CONNECT_SECONDS = 10
PATIENCE_SECONDS = 15
JOIN_SECONDS = 90
"""A Kafka group lets nobody in until the session of a member that died has run out."""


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
    likeness: str = ""
    """The same in every delivery of this message. Unlike an `id`, another message may have it too."""


class Reader(ABC):
    patience_seconds = PATIENCE_SECONDS
    """For a pull."""
    is_afresh = False
    """The broker had kept no place for it."""
    lost = ""
    """What a pull has found to be gone for good. Whoever reports it clears it."""

    @abstractmethod
    async def pull(self, limit: int) -> list[Message]:
        """Waits briefly for the first. Raises if the connection is lost, also while the queue is empty.

        It takes no more from the broker than it returns: one that is handed back counts towards the
        broker's limit of deliveries, past which it is dropped.
        """

    @abstractmethod
    async def acknowledge(self, messages: Sequence[Message]) -> None:
        """Those of the last pull, in their order. What is never acknowledged comes again."""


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
    return raw.decode(errors="backslashreplace")  # Or ids and keys that differ would become one.
