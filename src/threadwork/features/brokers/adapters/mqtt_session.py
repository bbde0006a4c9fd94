"""One connection to an MQTT 5 broker.

It uses paho, because aiomqtt 2.5 acknowledges a message as it arrives, and takes a publication that the
broker refused for one that it confirmed. The event loop drives it, since its own fails on a descriptor
past 1023.
"""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, suppress
from typing import cast
from urllib.parse import unquote, urlsplit

from paho.mqtt import properties as codec
from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from threadwork.features.brokers.adapters.base import (
    CONNECT_SECONDS,
    MAX_PUSHED_BATCH,
    MAX_PUSHED_BYTES,
    WAIT_SECONDS,
)
from threadwork.features.brokers.adapters.settings import MqttSettings
from threadwork.skills.threads import in_thread

PACKET_IDS = 65_535
_KEEPALIVE_SECONDS = 15
_CONNECT = 0
"""Stands for the id of the one packet that has none."""


def _read_text(buffer: bytes, _: int) -> tuple[str, int]:
    end = 2 + int.from_bytes(buffer[:2])
    return buffer[2:end].decode(errors="backslashreplace"), end


def _read_property(self: Properties, buffer: bytes, kind: int, left: int) -> tuple[object, int]:
    is_format = self.packetType == PacketTypes.PUBLISH and self.types[kind] == "Byte"
    return (min(buffer[0], 1), 1) if is_format else _read_strictly(self, buffer, kind, left)


# MQTT allows U+FEFF in a text, and Mosquitto passes on any Payload Format Indicator. paho ends the connection
# on either, so that the message would come without end.
_read_strictly: Callable[..., tuple[object, int]] = Properties.readProperty
codec.readUTF = _read_text
Properties.readProperty = _read_property  # type: ignore[method-assign]


class Session:
    def __init__(self, client_id: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._answers: dict[int, asyncio.Future[ReasonCode | Exception]] = {}
        self._arrived: deque[MQTTMessage] = deque()
        self._arrived_bytes, self._news = 0, asyncio.Event()
        self._subscription: int | None = None
        self._lost: Exception | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect = lambda _client, _data, flags, code, more: self._connected(flags, code, more)
        client.on_subscribe = lambda _client, _data, packet, codes, _more: self._subscribed(packet, codes[0])
        client.on_publish = lambda _client, _data, packet, code, _more: self._answer(packet, code)
        client.on_message = lambda _client, _data, message: self._received(message)

    async def open(
        self, settings: MqttSettings, stack: AsyncExitStack, properties: Properties | None
    ) -> None:
        client, url = self._client, urlsplit(settings.url)
        username = settings.username or unquote(url.username or "")
        if username:
            client.username_pw_set(username, settings.password or unquote(url.password or "") or None)
        client.connect_timeout = CONNECT_SECONDS

        def dial() -> None:
            if is_secure := url.scheme == "mqtts":
                client.tls_set()
            host, port = str(url.hostname), url.port or (8883 if is_secure else 1883)
            client.connect(
                host, port, _KEEPALIVE_SECONDS, clean_start=properties is None, properties=properties
            )

        await in_thread(dial, "connection to an MQTT broker")
        if (opened := client.socket()) is None:
            raise ConnectionError("the connection was lost")
        loop, self._socket, self._descriptor = self._loop, opened, opened.fileno()
        stack.push_async_callback(self._close)
        # Or acknowledgements would wait in the socket, and die with the process.
        cast(socket.socket, opened).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_socket_close = lambda *_: self._lose(ConnectionError("the connection was lost"))
        client.on_socket_register_write = lambda *_: self._watch_for_room()
        client.on_socket_unregister_write = lambda *_: self._watch_for_room()
        loop.add_reader(self._descriptor, self._read)
        self._keep_alive()
        await self._confirmed(_CONNECT, "connection")

    async def subscribe(self, topic: str) -> None:
        """At QoS 1. In a resumed session the answer comes behind the backlog, and is not waited for."""
        # A retained message would come, and start a run, at every connection.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        _, self._subscription = self._client.subscribe(topic, options=options)
        if not self.is_resumed:
            await self._confirmed(self._subscription, "subscription")

    def ask_for_retained(self, topic: str) -> None:
        """It comes like any message, if the broker has it and allows it."""
        self._client.subscribe(topic, options=SubscribeOptions(qos=1))

    async def publish(self, topic: str, body: bytes, properties: Properties) -> None:
        async with self._unconfirmed:
            packet = self._client.publish(topic, body, qos=1, properties=properties).mid
            await self._confirmed(packet, "message")

    async def receive(self, limit: int) -> list[MQTTMessage]:
        """Waits briefly for the first."""
        if self._lost is None:
            self._loop.add_reader(self._descriptor, self._read)
            self._read()
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while not self._arrived and self._lost is None:
                    self._news.clear()
                    await self._news.wait()
        if self._lost is not None:
            # Those of QoS 1 are the broker's again. The others will not come twice.
            self._arrived = deque(each for each in self._arrived if not each.qos)
            if not self._arrived:
                raise self._lost
        taken = [self._arrived.popleft() for _ in range(min(limit, len(self._arrived)))]
        self._arrived_bytes -= sum(len(each.payload) for each in taken)
        return taken

    def acknowledge(self, messages: Iterable[MQTTMessage]) -> None:
        for message in messages:
            self._client.ack(message.mid, message.qos)
        if self._lost is None:
            self._drive(self._client.loop_write)  # Now, and not after the work of the runs that they started.

    def _connected(self, flags: ConnectFlags, code: ReasonCode, properties: Properties | None) -> None:
        self.is_resumed = flags.session_present
        # paho pays no heed to it, and a broker may end a connection that goes past it.
        self._unconfirmed = asyncio.Semaphore(getattr(properties, "ReceiveMaximum", PACKET_IDS))
        self._answer(_CONNECT, code)

    def _subscribed(self, packet: int, code: ReasonCode) -> None:
        if packet == self._subscription and code.value != 1:
            cause = f"refused the subscription: {code}" if code.is_failure else "grants only QoS 0"
            self._lose(ConnectionError(f"the broker {cause}"))
        self._subscription = None if packet == self._subscription else self._subscription
        self._answer(packet, code)

    def _received(self, message: MQTTMessage) -> None:
        self._arrived.append(message)
        self._arrived_bytes += len(message.payload)
        self._news.set()

    async def _confirmed(self, packet: int | None, what: str) -> None:
        if self._lost is not None or packet is None:
            raise self._lost or ConnectionError("the connection was lost")
        answer = await self._answers.setdefault(packet, self._loop.create_future())
        if isinstance(answer, Exception):
            raise answer
        if answer.is_failure:
            raise ConnectionError(f"the broker refused the {what}: {answer}")

    def _read(self) -> None:
        while self._lost is None:
            before = len(self._arrived)
            if before >= MAX_PUSHED_BATCH or self._arrived_bytes >= MAX_PUSHED_BYTES:
                self._loop.remove_reader(self._descriptor)  # The rest is left in the socket.
                return
            self._drive(self._client.loop_read)
            is_buffered = isinstance(self._socket, ssl.SSLSocket) and self._socket.pending()
            if len(self._arrived) == before and not is_buffered:
                return

    def _watch_for_room(self) -> None:
        if self._lost is None and self._client.want_write():
            self._loop.add_writer(self._descriptor, self._drive, self._client.loop_write)
        elif self._lost is None:
            self._loop.remove_writer(self._descriptor)

    def _keep_alive(self) -> None:
        if self._lost is None:
            self._drive(self._client.loop_misc)
            self._loop.call_later(WAIT_SECONDS, self._keep_alive)

    def _drive(self, work: Callable[[], object]) -> None:
        try:
            work()
        except Exception as error:
            self._lose(error)

    async def _close(self) -> None:
        """Raises unless the broker has read all that it was sent.

        A socket that is closed with data unread is reset, which loses the last acknowledgements.
        """
        if self._lost is not None:
            self._socket.close()
            raise self._lost
        with socket.socket(fileno=socket.dup(self._descriptor)) as twin:  # paho closes its own.
            twin.setblocking(False)
            self._client.disconnect()
            self._drive(self._client.loop_write)
            self._lose(ConnectionError("the connection was closed"))
            self._socket.close()
            twin.shutdown(socket.SHUT_WR)
            while await self._loop.sock_recv(twin, 1 << 20):
                await asyncio.sleep(0)

    def _answer(self, packet: int, answer: ReasonCode | Exception) -> None:
        if (waiting := self._answers.pop(packet, None)) is not None and not waiting.done():
            waiting.set_result(answer)

    def _lose(self, error: Exception) -> None:
        if self._lost is not None:
            return
        self._lost = error
        self._loop.remove_reader(self._descriptor)
        self._loop.remove_writer(self._descriptor)
        self._news.set()
        for packet in [*self._answers]:
            self._answer(packet, error)
