"""Redis pub/sub. It keeps nothing: a message reaches those who are subscribed at that moment."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from uuid import uuid4

from redis.asyncio.client import PubSub
from redis.exceptions import RedisError

from threadwork.features.brokers.adapters.base import MAX_PUSHED_BYTES, WAIT_SECONDS, Message, Reader, Writer
from threadwork.features.brokers.adapters.redis import connect
from threadwork.features.brokers.adapters.settings import PubSubSettings


class _Reader(Reader):
    def __init__(self, subscription: PubSub) -> None:
        self._subscription = subscription
        self._failure: RedisError | None = None

    async def pull(self, limit: int) -> list[Message]:
        if self._failure is not None:
            raise self._failure
        receive = self._subscription.get_message
        if (event := await receive(timeout=WAIT_SECONDS)) is None:
            await self._subscription.ping()  # A server that is gone looks like a quiet channel.
            event = await receive(timeout=None)
        messages, size = [], 0
        while event is not None:
            if event["type"] == "message":
                # It never comes again, and the id tells a commit that is tried again what the first one did.
                messages.append(Message(uuid4().hex, event["data"], {}))
                size += len(event["data"])
            if len(messages) >= limit or size >= MAX_PUSHED_BYTES:
                break
            try:
                event = await receive(timeout=0)
            except RedisError as error:  # Those that have arrived are stored first.
                self._failure, event = error, None
        return messages

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        """Redis forgot them when it sent them."""


async def reader(settings: PubSubSettings, stack: AsyncExitStack) -> _Reader:
    subscription = await stack.enter_async_context((await connect(settings, stack)).pubsub())
    await subscription.subscribe(settings.channel)
    await subscription.get_message(timeout=None)  # Its confirmation, or its refusal.
    return _Reader(subscription)


async def writer(settings: PubSubSettings, stack: AsyncExitStack) -> Writer:
    client = await connect(settings, stack)

    async def publish(effect_id: str, body: bytes) -> None:
        await client.publish(settings.channel, body)

    return publish
