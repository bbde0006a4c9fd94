"""NATS JetStream, through a durable pull consumer."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoServersError
from nats.js import JetStreamContext
from nats.js.api import DEFAULT_PREFIX, AckPolicy, ConsumerConfig
from nats.js.errors import NotFoundError

from threadwork.features.brokers.adapters.base import (
    CONNECT_SECONDS,
    JSON,
    MAX_BATCH,
    WAIT_SECONDS,
    Message,
    Reader,
    Writer,
    text_headers,
)
from threadwork.features.brokers.adapters.settings import NatsSettings

_MESSAGE_ID = "Nats-Msg-Id"
_is_status = JetStreamContext.is_status_msg


def _status(message: Msg | None) -> str | None:
    """nats-py takes any message with a header `Status` for the server's own, and drops it or raises.

    It has no setting for that. Only a stored message has an address to be acknowledged at.
    """
    return None if message is not None and message.reply.startswith("$JS.ACK.") else _is_status(message)


JetStreamContext.is_status_msg = staticmethod(_status)  # type: ignore[method-assign,assignment]


class _Reader(Reader):
    def __init__(self, client: Client, subscription: JetStreamContext.PullSubscription, most: int) -> None:
        self._client, self._subscription, self._most = client, subscription, most

    async def pull(self, limit: int) -> list[Message]:
        try:
            fetched = await self._subscription.fetch(min(limit, self._most), timeout=WAIT_SECONDS)
            return [_message(each) for each in fetched]
        except TimeoutError:
            await self._subscription.consumer_info()  # One that was deleted is as silent as an empty one.
            return []

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        for message in messages:
            await message.receipt.ack()
        await self._client.flush()


def _message(incoming: Msg) -> Message:
    headers, stored = text_headers((incoming.headers or {}).items()), incoming.metadata
    # With the time, because a stream that is made anew counts from 1 again.
    place = f"{stored.stream}/{stored.sequence.stream}/{stored.timestamp.timestamp()}"
    return Message(headers.get(_MESSAGE_ID.lower()) or place, incoming.data, headers, incoming)


async def reader(settings: NatsSettings, stack: AsyncExitStack) -> _Reader:
    client = await _connect(settings, stack)
    config = ConsumerConfig(ack_policy=AckPolicy.EXPLICIT, ack_wait=settings.redeliver_seconds)
    subscription = await client.jetstream().pull_subscribe(
        settings.subject, settings.group, settings.stream, config
    )
    # Not `consumer_info`, which leaves out the limits of a pull.
    subject = f"{DEFAULT_PREFIX}.CONSUMER.INFO.{settings.stream}.{settings.group}"
    found = msgspec.json.decode((await client.request(subject, timeout=CONNECT_SECONDS)).data)["config"]
    if misfit := _misfit(found, settings):
        raise ValueError(f"the consumer '{settings.group}' {misfit}; change it, or set another group")
    return _Reader(client, subscription, found.get("max_batch") or MAX_BATCH)


def _misfit(consumer: dict[str, Any], settings: NatsSettings) -> str | None:
    """One that exists is taken as it is, and nats-py takes its refusal of a pull for an empty stream."""
    if consumer["ack_policy"] != AckPolicy.EXPLICIT.value:
        return "does not take an acknowledgement for each message"
    if consumer.get("headers_only"):
        return "gives no bodies"
    if consumer.get("deliver_subject"):
        return "is a push consumer"
    if 0 < consumer.get("max_expires", 0) < WAIT_SECONDS * 10**9:
        return f"has a max_expires under {WAIT_SECONDS} s"
    if (subject := consumer.get("filter_subject")) and subject != settings.subject:
        return f"reads the subject '{subject}', and not '{settings.subject}'"
    return None


async def writer(settings: NatsSettings, stack: AsyncExitStack) -> Writer:
    streams = (await _connect(settings, stack)).jetstream()

    async def publish(effect_id: str, body: bytes) -> None:
        headers = {_MESSAGE_ID: effect_id, "Content-Type": JSON}
        await streams.publish(settings.subject, body, stream=settings.stream, headers=headers)

    return publish


async def _connect(settings: NatsSettings, stack: AsyncExitStack) -> Client:
    client = Client()
    causes: list[Exception] = []

    async def note(error: Exception) -> None:
        causes[:] = [error]

    stack.push_async_callback(client.close)
    try:
        await client.connect(
            settings.url,
            user=settings.username,
            password=settings.password,
            token=settings.token,
            error_cb=note,
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=CONNECT_SECONDS,
        )
    except NoServersError as error:
        raise next(iter(causes), error) from None
    try:
        await client.jetstream().stream_info(settings.stream)
    except NotFoundError:
        await client.jetstream().add_stream(name=settings.stream, subjects=[settings.subject])
    return client
