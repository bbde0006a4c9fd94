"""Redis Streams, through a consumer group. It needs Redis 6.2."""

import zlib
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

import msgspec
from redis.asyncio import ConnectionPool, Redis
from redis.asyncio.connection import parse_url
from redis.exceptions import ResponseError

from threadwork.features.brokers.adapters.base import (
    CONNECT_SECONDS,
    EFFECT_HEADER,
    MAX_BATCH,
    WAIT_SECONDS,
    Message,
    Reader,
    Writer,
    text_headers,
)
from threadwork.features.brokers.adapters.settings import RedisServer, RedisSettings

_BODY = b"data"
_START = b"0-0"
_EARLIEST_CLOCK_MS = 10**12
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
        start = self._cursor
        self._cursor, entries, *rest = await self._client.xautoclaim(
            self._stream, self._group, _CONSUMER, self._idle_ms, start, count=limit
        )
        found = [entry for entry in entries if entry[1]]
        deleted = len(rest[0]) if rest else await self._forget_deleted(start, len(entries) - len(found))
        if deleted:
            self.lost = f"{deleted:,} were trimmed or deleted from the stream before they were acknowledged"
        if self._cursor == _START:
            self._idle_ms = self._settings.redeliver_seconds * 1000
        return found

    async def _forget_deleted(self, start: bytes, count: int) -> int:
        """Redis 6.2 keeps a deleted entry pending for ever, and claims it without giving its id."""
        if not count:
            return 0
        client, forgotten = self._client, 0
        for pending in await client.xpending_range(self._stream, self._group, start, "+", MAX_BATCH):
            entry_id = pending["message_id"]
            if not await client.xrange(self._stream, entry_id, entry_id):
                forgotten += await client.xack(self._stream, self._group, entry_id)
        return forgotten

    def _message(self, entry_id: bytes, fields: dict[bytes, bytes]) -> Message:
        body = fields.pop(_BODY, None)
        headers = text_headers(fields.items())
        identity = headers.get(EFFECT_HEADER)
        if body is None:
            # Joined as bytes, so that a field which is not UTF-8 makes a dead letter with nothing lost.
            pairs = (b"%b:%b" % (_quoted(name), _quoted(value)) for name, value in fields.items())
            body, headers = b"{%b}" % b",".join(pairs), {}
        place = f"{self._stream}/{entry_id.decode()}"
        if int(entry_id.partition(b"-")[0]) < _EARLIEST_CLOCK_MS:
            place += f"/{zlib.crc32(body)}"  # The sender counts, and may begin again in a new stream.
        return Message(identity or place, body, headers, entry_id)


def _quoted(raw: bytes) -> bytes:
    return msgspec.json.encode(raw.decode("latin-1")).decode().encode("latin-1")


async def reader(settings: RedisSettings, stack: AsyncExitStack) -> _Reader:
    client = await connect(settings, stack)
    opened = _Reader(client, settings)
    try:
        await client.xgroup_create(settings.stream, str(settings.group), id="0", mkstream=True)
        opened.is_afresh = True
    except ResponseError as error:
        if not str(error).startswith("BUSYGROUP"):
            raise
    return opened


async def writer(settings: RedisSettings, stack: AsyncExitStack) -> Writer:
    client = await connect(settings, stack)

    async def publish(effect_id: str, body: bytes) -> None:
        await client.xadd(settings.stream, {_BODY: body, EFFECT_HEADER: effect_id})

    return publish


async def connect(settings: RedisServer, stack: AsyncExitStack, **options: Any) -> Redis:
    defaults: dict[str, Any] = {
        "username": settings.username,
        "password": settings.password,
        "socket_connect_timeout": CONNECT_SECONDS,
        "socket_timeout": None,  # Each exchange has a limit already.
    }
    # The URL may be one that other programs use too, and must not change the form of the replies.
    form = {"protocol": 2, "decode_responses": False, **options}
    pool = ConnectionPool(**{**defaults, **parse_url(settings.url), **form})
    stack.push_async_callback(pool.aclose)
    client = Redis(connection_pool=pool, single_connection_client=True)
    stack.push_async_callback(client.aclose)
    await client.ping()
    return client
