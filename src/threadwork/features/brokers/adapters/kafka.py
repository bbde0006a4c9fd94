"""Kafka, through a consumer group whose offsets are committed by hand."""

import asyncio
import logging
import ssl
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from threadwork.features.brokers.adapters import kafka_records
from threadwork.features.brokers.adapters.base import (
    EFFECT_HEADER,
    JOIN_SECONDS,
    JSON,
    PATIENCE_SECONDS,
    WAIT_SECONDS,
    Message,
    Reader,
    Writer,
    text_headers,
)
from threadwork.features.brokers.adapters.settings import KafkaSettings

# It logs each of its own attempts to reconnect, ten a second.
logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
kafka_records.install()

_FRAMING_BYTES = 1024
"""The client has a limit of its own, 1 MiB by default, which counts the headers too."""


class _Reader(Reader):
    patience_seconds = JOIN_SECONDS
    """A pull waits for the end of a rebalance."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    async def pull(self, limit: int) -> list[Message]:
        partitions = await self._consumer.getmany(timeout_ms=WAIT_SECONDS * 1000, max_records=limit)
        if not partitions and (assigned := self._consumer.assignment()):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._consumer.end_offsets([*assigned])  # A cluster that is gone looks empty.
        return [_message(record) for records in partitions.values() for record in records]

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        # The group has rebalanced, and they come again. To leave it now would make it rebalance once more.
        with suppress(CommitFailedError, IllegalStateError):
            await self._consumer.commit(dict(message.receipt for message in messages))


def _message(record: ConsumerRecord) -> Message:
    headers = text_headers([*record.headers, ("kafka-key", record.key)])
    # With the time, because a topic that is made anew counts from 0 again.
    place = f"{record.topic}/{record.partition}/{record.offset}/{record.timestamp}"
    following = TopicPartition(record.topic, record.partition), record.offset + 1
    body = b"null" if record.value is None else record.value  # A tombstone: its key was deleted.
    return Message(headers.get(EFFECT_HEADER) or place, body, headers, following)


async def reader(settings: KafkaSettings, stack: AsyncExitStack) -> _Reader:
    consumer = AIOKafkaConsumer(
        settings.topic,
        group_id=settings.group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=settings.redeliver_seconds * 1000,
        heartbeat_interval_ms=2000,
        request_timeout_ms=(settings.redeliver_seconds + 10) * 1000,
        **_access(settings),
    )
    stack.push_async_callback(consumer.stop)
    await consumer.start()
    return _Reader(consumer)


async def writer(settings: KafkaSettings, stack: AsyncExitStack) -> Writer:
    producer = AIOKafkaProducer(
        acks="all", max_request_size=settings.max_message_bytes + _FRAMING_BYTES, **_access(settings)
    )
    stack.push_async_callback(producer.stop)
    await producer.start()

    async def publish(effect_id: str, body: bytes) -> None:
        headers = [(EFFECT_HEADER, effect_id.encode()), ("content-type", JSON.encode())]
        await producer.send_and_wait(settings.topic, body, headers=headers)

    return publish


def _access(settings: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if settings.tls else "PLAINTEXT"
    return {
        "bootstrap_servers": [*settings.servers],
        "security_protocol": f"SASL_{transport}" if settings.username else transport,
        "ssl_context": ssl.create_default_context() if settings.tls else None,
        "sasl_mechanism": settings.mechanism,
        "sasl_plain_username": settings.username,
        "sasl_plain_password": settings.password,
    }
