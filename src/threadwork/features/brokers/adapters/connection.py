"""One connection to any broker: each exchange is bounded in time, and fails in one way."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib import import_module
from typing import cast

from threadwork.features.brokers.adapters.base import (
    JOIN_SECONDS,
    PATIENCE_SECONDS,
    Broker,
    Message,
    Reader,
    Writer,
)
from threadwork.features.brokers.adapters.settings import QueueSettings
from threadwork.skills.base import PermanentError, SettingError
from threadwork.skills.extras import preload
from threadwork.skills.secrets import Secrets

_CLOSE_SECONDS = 2
_MAX_CHARACTERS = 500


class BrokerError(Exception):
    """Its message holds no credential. The connection is of no more use."""


class Connection:
    _reader: Reader
    _writer: Writer

    def __init__(self, settings: QueueSettings, look_up: Callable[[str], str]) -> None:
        self._settings, self._secrets = settings, Secrets(look_up)
        self._credentials = Secrets(str)
        self._stack = AsyncExitStack()

    async def open_to_read(self) -> None:
        async with self._exchange(JOIN_SECONDS):
            self._reader = await (await self._broker()).reader(self._filled(), self._stack)

    async def open_to_write(self) -> None:
        async with self._exchange(PATIENCE_SECONDS):
            self._writer = await (await self._broker()).writer(self._filled(), self._stack)

    async def pull(self, limit: int) -> list[Message]:
        async with self._exchange(self._reader.patience_seconds):
            return await self._reader.pull(limit)

    @property
    def is_afresh(self) -> bool:
        return self._reader.is_afresh

    def take_loss(self) -> str:
        """What has been found to be gone for good since the last call, if anything."""
        lost, self._reader.lost = self._reader.lost, ""
        return lost

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        async with self._exchange(PATIENCE_SECONDS):
            await self._reader.acknowledge(messages)

    async def publish(self, effect_id: str, body: bytes) -> None:
        async with self._exchange(PATIENCE_SECONDS):
            await self._writer(effect_id, body)

    async def close(self) -> None:
        with suppress(BrokerError):
            async with self._exchange(_CLOSE_SECONDS):
                await self._stack.aclose()

    async def _broker(self) -> Broker:
        module = f"{__package__}.{self._settings.kind}"
        await preload(module)
        return cast(Broker, import_module(module))

    def _filled(self) -> QueueSettings:
        filled = self._settings.filled(self._secrets.get)
        for credential in filled.credentials():
            self._credentials.get(credential)
        return filled

    @asynccontextmanager
    async def _exchange(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except asyncio.CancelledError:
            # aio-pika also cancels those who wait on a connection that is lost.
            if (task := asyncio.current_task()) is not None and task.cancelling():
                raise
            raise BrokerError("the connection was lost") from None
        except Exception as error:
            text = self._credentials.scrub(self._secrets.scrub(_explain(error)))
            raise BrokerError(text[:_MAX_CHARACTERS].encode(errors="replace").decode()) from None


def _explain(error: Exception) -> str:
    if isinstance(error, SettingError):
        return f"{error.key}: {error}"
    if isinstance(error, PermanentError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "the broker did not answer in time"
    name, text = type(error).__name__, " ".join(str(error).split())
    return text if text.startswith(name) else f"{name}: {text}".removesuffix(": ")
