"""RabbitMQ. It gives a message no identity, so a duplicate is known only by its sender's `message_id`."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import cast

import aio_pika
import aiormq
from aio_pika.abc import AbstractChannel, AbstractConnection
from aio_pika.exceptions import ChannelNotFoundEntity, ChannelPreconditionFailed
from aiormq.abc import DeliveredMessage
from yarl import URL

from threadwork.features.brokers.adapters.amqp_properties import UnreadableTable
from threadwork.features.brokers.adapters.base import (
    CONNECT_SECONDS,
    JSON,
    WAIT_SECONDS,
    Message,
    Reader,
    Writer,
    text_headers,
)
from threadwork.features.brokers.adapters.settings import RabbitSettings

# It logs a traceback for each failure that it also raises.
logging.getLogger("aiormq").setLevel(logging.CRITICAL)

_STRAGGLER_SECONDS = 0.25
"""The wait for a message that was counted, and that another consumer may have taken."""
_STREAM_OFFSET = "x-stream-offset"


class _Reader(Reader):
    """Each batch has a consumer of its own, because an acknowledgement would bring a lasting one more.

    Its prefetch is what the queue holds, or one. So it is cancelled with its prefetch used up, and no message
    is on its way: a quorum queue would count that one as handed back.
    """

    def __init__(self, connection: AbstractConnection, channel: aiormq.Channel, queue: str) -> None:
        self._connection, self._channel, self._queue = connection, channel, queue
        self._arrived: asyncio.Queue[DeliveredMessage] = asyncio.Queue()
        self._consumer, self._prefetch, self._may_be_stream = "", 0, True

    async def pull(self, limit: int) -> list[Message]:
        if not self._consumer and self._arrived.empty():
            await self._consume(limit)
        taken: list[DeliveredMessage] = []
        with suppress(TimeoutError):
            while len(taken) < self._prefetch:
                async with asyncio.timeout(_STRAGGLER_SECONDS if taken else WAIT_SECONDS):
                    taken.append(await self._arrived.get())
        # What a closed channel had been sent is back in the queue.
        if self._channel.is_closed:
            raise ConnectionError("the connection was lost")
        if self._consumer and self._consumer not in self._channel.consumers:
            raise ConnectionError("the broker cancelled the consumer, as it does when a queue is deleted")
        if self._consumer and taken:
            await self._channel.basic_cancel(self._consumer)
            self._consumer = ""
        while not self._arrived.empty():
            taken.append(self._arrived.get_nowait())
        messages = [_message(each) for each in taken]
        if self._may_be_stream and any(_STREAM_OFFSET in each.headers for each in messages):
            await self._refuse_stream()
        return messages

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        await self._channel.basic_ack(messages[-1].receipt, multiple=True)

    async def _consume(self, limit: int) -> None:
        waiting = (await self._channel.queue_declare(self._queue, passive=True)).message_count
        self._prefetch = min(waiting or 1, limit)
        await self._channel.basic_qos(prefetch_count=self._prefetch)
        self._consumer = str((await self._channel.basic_consume(self._queue, self._arrived.put)).consumer_tag)

    async def _refuse_stream(self) -> None:
        """A message that was moved out of a stream may keep its header. Only a stream takes the argument."""
        self._may_be_stream = False
        channel = await (await self._connection.channel()).get_underlay_channel()
        await channel.basic_qos(prefetch_count=1)
        with suppress(ChannelPreconditionFailed):
            await channel.basic_consume(self._queue, self._arrived.put, arguments={_STREAM_OFFSET: "next"})
            raise ValueError("this is a stream, which keeps no reader's place; use a classic or quorum queue")


def _message(incoming: DeliveredMessage) -> Message:
    properties = incoming.header.properties
    return Message(
        properties.message_id or None,
        incoming.body,
        text_headers(
            [
                *(properties.headers or {}).items(),
                ("content-type", properties.content_type),
                ("content-encoding", properties.content_encoding),
            ]
        ),
        incoming.delivery_tag,
        redelivered=bool(incoming.redelivered),
        fault="its headers cannot be decoded" if isinstance(properties.headers, UnreadableTable) else "",
    )


async def reader(settings: RabbitSettings, stack: AsyncExitStack) -> _Reader:
    connection, channel = await _connect(settings, stack)
    return _Reader(connection, cast(aiormq.Channel, await channel.get_underlay_channel()), settings.queue)


async def writer(settings: RabbitSettings, stack: AsyncExitStack) -> Writer:
    _, channel = await _connect(settings, stack)

    async def publish(effect_id: str, body: bytes) -> None:
        message = aio_pika.Message(
            body, content_type=JSON, message_id=effect_id, delivery_mode=aio_pika.DeliveryMode.PERSISTENT
        )
        await channel.default_exchange.publish(message, settings.queue, mandatory=True)

    return publish


async def _connect(
    settings: RabbitSettings, stack: AsyncExitStack
) -> tuple[AbstractConnection, AbstractChannel]:
    url = URL(settings.url)
    url = url.with_user(settings.username or url.user).with_password(settings.password or url.password)
    connection = await aio_pika.connect(url, timeout=CONNECT_SECONDS)
    stack.push_async_callback(connection.close)
    channel = await connection.channel(on_return_raises=True)
    # A queue that exists may be of another type, and would refuse our declaration.
    with suppress(ChannelNotFoundEntity):
        await channel.declare_queue(settings.queue, passive=True)
        return connection, channel
    channel = await connection.channel(on_return_raises=True)
    await channel.declare_queue(settings.queue, durable=True)
    return connection, channel
