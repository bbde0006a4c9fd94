"""Redis Streams, through a consumer group. It needs Redis 6.2."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

import msgspec
from redis.asyncio import Redis
from redis.exceptions import ResponseError

from threadwork.features.brokers.adapters.base import (
    CONNECT_SECONDS,
    EFFECT_HEADER,
    WAIT_SECONDS,
    Message,
    Reader,
    Writer,
    text_headers,
)
from threadwork.features.brokers.adapters.settings import RedisServer, RedisSettings

_BODY = b"data"
_START = b"0-0"
_CONSUMER = "threadwork"
"""All servers share it. Entries are claimed by their age, and a name for each would pile up in the group."""


class _Reader(Reader):
    def __init__(self, client: Redis, settings: RedisSettings) -> None:
        self._client, self._settings = client, settings
        self._stream, self._group = settings.stream, str(settings.group)
        self._cursor = _START
        self._idle_ms = 0
        """The first sweep takes all that is pending, so that a restart keeps the order and need not wait."""

    async def pull(self, limit: int) -> list[Message]:
        entries = await self._abandoned(limit)
        if not entries and self._idle_ms:
            streams: Any = await self._client.xreadgroup(
                self._group, _CONSUMER, {self._stream: ">"}, count=limit, block=WAIT_SECONDS * 1000
            )
            entries = streams[0][1] if streams else []
        return [self._message(entry_id, fields) for entry_id, fields in entries]

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        await self._client.xack(self._stream, self._group, *(message.receipt for message in messages))

    async def _abandoned(self, limit: int) -> list[tuple[bytes, dict[bytes, bytes]]]:
        self._cursor, entries, *_ = await self._client.xautoclaim(
            self._stream, self._group, _CONSUMER, self._idle_ms, self._cursor, count=limit
        )
        if self._cursor == _START:
            self._idle_ms = self._settings.redeliver_seconds * 1000
        return [entry for entry in entries if entry[1]]  # Redis 6.2 also lists those that were deleted.

    def _message(self, entry_id: bytes, fields: dict[bytes, bytes]) -> Message:
        if (body := fields.pop(_BODY, None)) is not None:
            headers = text_headers(fields.items())
        else:
            # Joined as bytes, so that a field which is not UTF-8 makes a dead letter with nothing lost.
            pairs = (b"%b:%b" % (_quoted(name), _quoted(value)) for name, value in fields.items())
            body, headers = b"{%b}" % b",".join(pairs), {}
        identity = headers.get(EFFECT_HEADER) or f"{self._stream}/{entry_id.decode()}"
        return Message(identity, body, headers, entry_id)


def _quoted(raw: bytes) -> bytes:
    return msgspec.json.encode(raw.decode("latin-1")).decode().encode("latin-1")


async def reader(settings: RedisSettings, stack: AsyncExitStack) -> _Reader:
    client = await connect(settings, stack)
    try:
        await client.xgroup_create(settings.stream, str(settings.group), id="0", mkstream=True)
    except ResponseError as error:
        if not str(error).startswith("BUSYGROUP"):
            raise
    return _Reader(client, settings)


async def writer(settings: RedisSettings, stack: AsyncExitStack) -> Writer:
    client = await connect(settings, stack)

    async def publish(effect_id: str, body: bytes) -> None:
        await client.xadd(settings.stream, {_BODY: body, EFFECT_HEADER: effect_id})

    return publish


async def connect(settings: RedisServer, stack: AsyncExitStack, **options: Any) -> Redis:
    client: Redis = Redis.from_url(
        settings.url,
        username=settings.username,
        password=settings.password,
        protocol=2,
        single_connection_client=True,
        socket_connect_timeout=CONNECT_SECONDS,
        **options,
    )
    stack.push_async_callback(client.aclose)
    await client.ping()
    return client
