"""Amazon SQS. A message that came through SNS is taken out of its envelope."""

from base64 import b64encode
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any, Literal
from urllib.parse import urljoin

import msgspec

from threadwork.features.brokers.adapters.aws import connect, identified, text_of
from threadwork.features.brokers.adapters.base import EFFECT_HEADER, Message, Reader, Writer, text_headers
from threadwork.features.brokers.adapters.settings import SqsSettings

_MAX_PER_REQUEST = 10
_WAIT_SECONDS = 10
"""Longer than for other brokers, because each request is paid for."""


class _Envelope(msgspec.Struct, rename="pascal"):
    type: Literal["Notification"]
    topic_arn: str
    message_id: str
    message: str
    message_attributes: dict[str, dict[str, str]] = {}


class _Reader(Reader):
    def __init__(self, client: Any, settings: SqsSettings) -> None:
        self._client, self._settings = client, settings
        self._wait_seconds = 0
        """The first pull shows at once whether the queue can be read."""

    async def pull(self, limit: int) -> list[Message]:
        answer = await self._client.receive_message(
            QueueUrl=self._settings.url,
            MaxNumberOfMessages=min(limit, _MAX_PER_REQUEST),
            WaitTimeSeconds=self._wait_seconds,
            VisibilityTimeout=self._settings.redeliver_seconds,
            MessageAttributeNames=["All"],
        )
        self._wait_seconds = _WAIT_SECONDS
        return [_message(each) for each in answer.get("Messages", ())]

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        entries = [{"Id": str(place), "ReceiptHandle": each.receipt} for place, each in enumerate(messages)]
        answer = await self._client.delete_message_batch(QueueUrl=self._settings.url, Entries=entries)
        if failed := answer.get("Failed"):
            raise ConnectionError(f"a message could not be deleted: {failed[0]['Code']}")


def _message(incoming: dict[str, Any]) -> Message:
    try:
        envelope = msgspec.json.decode(incoming["Body"], type=_Envelope)
    except (msgspec.DecodeError, RecursionError):
        identity, body = incoming["MessageId"], incoming["Body"]
        attributes = {name: _value(each) for name, each in incoming.get("MessageAttributes", {}).items()}
    else:
        identity, body = envelope.message_id, envelope.message
        attributes = {name: each.get("Value") for name, each in envelope.message_attributes.items()}
    headers = text_headers(attributes.items())
    return Message(headers.get(EFFECT_HEADER) or identity, body.encode(), headers, incoming["ReceiptHandle"])


def _value(attribute: dict[str, Any]) -> object:
    """A binary one is in Base64, as it is in an envelope."""
    return b64encode(attribute["BinaryValue"]) if "BinaryValue" in attribute else attribute.get("StringValue")


async def reader(settings: SqsSettings, stack: AsyncExitStack) -> _Reader:
    return _Reader(await connect(settings, urljoin(settings.url, "/"), stack), settings)


async def writer(settings: SqsSettings, stack: AsyncExitStack) -> Writer:
    client = await connect(settings, urljoin(settings.url, "/"), stack)

    async def publish(effect_id: str, body: bytes) -> None:
        url = settings.url
        await client.send_message(QueueUrl=url, MessageBody=text_of(body), **identified(url, effect_id))

    return publish
