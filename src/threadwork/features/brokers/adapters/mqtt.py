"""MQTT 5 at QoS 1, in a session that outlasts the connection.

Mosquitto tells nobody when it drops a message. But it numbers those of a session one by one, and the dropped
ones too, so they leave a gap. So does one that it holds back from a full socket until the next connection.
The reader connects anew at a gap, and what is still missing then is lost.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import AsyncExitStack
from hashlib import sha256

from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from threadwork.features.brokers.adapters.base import (
    EFFECT_HEADER,
    JSON,
    Message,
    Reader,
    Writer,
    text_headers,
)
from threadwork.features.brokers.adapters.mqtt_session import PACKET_IDS, Session
from threadwork.features.brokers.adapters.settings import MqttSettings

_SESSION_SECONDS = 30 * 24 * 3600
_UNACKNOWLEDGED = 20_000
"""While the reader is connected, Mosquitto keeps so many on top of its `max_queued_messages`."""
_BACKLOG = 100
"""After so many packet ids in a row, a broker is taken to number its messages, and may have overflowed."""
_VERSION = "$SYS/broker/version"
"""It names the broker, and as a message of the session it shows a gap that no other message follows."""


class _Reader(Reader):
    def __init__(self, settings: MqttSettings, stack: AsyncExitStack) -> None:
        self._settings, self._stack = settings, stack
        self._pulled: deque[MQTTMessage] = deque()
        self._last_id: int | None = None
        self._in_a_row = self._since_asking = self._missing = 0
        self._is_mosquitto = self._is_at_gap = False

    async def connect(self) -> None:
        lasting = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        lasting.SessionExpiryInterval, lasting.ReceiveMaximum = _SESSION_SECONDS, _UNACKNOWLEDGED
        self._session = Session(str(self._settings.client_id))
        await self._session.open(self._settings, self._stack, lasting)
        await self._session.subscribe(self._settings.topic)
        self.is_afresh = not self._session.is_resumed

    async def pull(self, limit: int) -> list[Message]:
        if self._is_at_gap:
            await self._stack.aclose()
            await self.connect()
            self._is_at_gap, self._in_a_row = False, 0
            self._last_id = None if self.is_afresh else self._last_id
            self._ask_for_version()
        arrived = await self._session.receive(limit)
        self._since_asking += len(arrived)
        if not arrived and self._since_asking >= _BACKLOG:
            self._ask_for_version()
        self._pulled = deque(each for each in arrived if not each.qos or self._is_in_turn(each.mid))
        if any(each.topic == _VERSION and each.payload.startswith(b"mosquitto") for each in self._pulled):
            self._is_mosquitto = True
        if self._missing and self._is_mosquitto:
            self.lost = (
                f"Mosquitto dropped at least {self._missing:,} that had expired or did not fit its queue."
                " Raise its max_queued_messages"
            )
            self._missing = 0
        if not (messages := [_message(each) for each in self._pulled if each.topic != _VERSION]):
            await self.acknowledge(messages)
        return messages

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        """With the broker's version among them, since MQTT wants them acknowledged in order."""
        done, left = [], len(messages)
        while self._pulled and (left or self._pulled[0].topic == _VERSION):
            done.append(self._pulled.popleft())
            left -= done[-1].topic != _VERSION
        self._session.acknowledge(done)

    def _ask_for_version(self) -> None:
        self._since_asking = 0
        self._session.ask_for_retained(_VERSION)

    def _is_in_turn(self, packet: int) -> bool:
        """If not, it is left to come again. Nothing is held back before a connection's first message."""
        skipped = 0 if self._last_id is None else (packet - self._last_id - 1) % PACKET_IDS
        if self._is_at_gap or (skipped and self._in_a_row >= (1 if self._is_mosquitto else _BACKLOG)):
            self._is_at_gap = True
            return False
        self._missing += skipped
        self._last_id, self._in_a_row = packet, 1 if skipped else self._in_a_row + 1
        return True


def _message(incoming: MQTTMessage) -> Message:
    headers = text_headers(
        [
            *getattr(incoming.properties, "UserProperty", ()),
            ("content-type", getattr(incoming.properties, "ContentType", None)),
            ("mqtt-topic", incoming.topic),
        ]
    )
    body = bytes(incoming.payload)
    # One that is sent again keeps its packet id.
    likeness = f"{incoming.mid}/{sha256(body).hexdigest()}/{incoming.topic}"
    identity = headers.get(EFFECT_HEADER) or None
    return Message(identity, body, headers, redelivered=bool(incoming.dup), likeness=likeness)


async def reader(settings: MqttSettings, stack: AsyncExitStack) -> _Reader:
    opened = _Reader(settings, await stack.enter_async_context(AsyncExitStack()))
    await opened.connect()
    return opened


async def writer(settings: MqttSettings, stack: AsyncExitStack) -> Writer:
    session = Session("")  # The broker names it. Under the reader's name it would end that one's connection.
    await session.open(settings, stack, None)

    async def publish(effect_id: str, body: bytes) -> None:
        properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        properties.ContentType, properties.UserProperty = JSON, (EFFECT_HEADER, effect_id)
        await session.publish(settings.topic, body, properties)

    return publish
