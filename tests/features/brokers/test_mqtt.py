"""Mosquitto with its default limits, when it has more than it will keep or a server dies."""

import asyncio
import json
import re
from functools import partial
from urllib.parse import urlsplit

import pytest
from features.brokers import mosquitto
from features.brokers.brokers import Proxy, opened, orders
from features.brokers.office import LISTENER, Office
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from waiting import until

from threadwork import skill
from threadwork.features.brokers.adapters.connection import BrokerError, Connection
from threadwork.features.brokers.intake import Intake
from threadwork.skills.python.function import as_skill


@pytest.fixture
def kind():
    return "mqtt"


@pytest.fixture
async def connection(office, broker):
    """It has a session, and is open."""
    await office.open(orders=broker.table)
    connection = Connection(office.host.options.config.queues["orders"], str)
    await connection.open_to_read()
    yield connection
    await connection.close()


async def pull(connection, count):
    messages = []
    async with asyncio.timeout(50):
        while len(messages) < count:
            messages += await connection.pull(count - len(messages))
    return messages


async def read(connection, count):
    numbers = []
    async with asyncio.timeout(50):
        while len(numbers) < count:
            messages = await connection.pull(min(count - len(numbers), 1000))
            await connection.acknowledge(messages)
            numbers += [json.loads(each.body)["number"] for each in messages]
    return numbers


@pytest.mark.parametrize("size", [20, 20_000])
async def test_a_burst_of_more_than_the_queue_reaches_a_busy_reader_whole(connection, broker, size):
    """The large ones fill the socket too, and Mosquitto holds the rest back until the next connection."""
    await broker.send({key: body.ljust(size) for key, body in orders(range(3500)).items()})
    assert await read(connection, 3500) == [*range(3500)]
    assert not connection.take_loss()


async def test_a_reader_that_leaves_a_backlog_is_not_sent_again_what_it_acknowledged(connection, broker):
    await broker.send({key: body.ljust(1000) for key, body in orders(range(3000)).items()})
    await read(connection, 900)
    await connection.close()
    await connection.open_to_read()
    assert await read(connection, 1) == [900]


async def test_what_mosquitto_dropped_while_no_server_read_is_counted_and_told(office, broker, connection):
    await connection.close()
    await broker.send(orders(range(1037)))
    await office.publish(LISTENER, trigger=LISTENER["trigger"] | {"filter": "trigger.number >= 998"})

    (notice,) = await until(office.notices)
    assert "Mosquitto dropped at least 37 " in notice and "max_queued_messages" in notice
    await broker.send(orders([2000]))
    await office.until_runs(3)
    assert (await office.numbers(), await office.letters()) == ([998, 999, 2000], [])


async def test_a_broker_that_restarts_and_has_forgotten_the_session_is_told_of(tmp_path, stack):
    office = Office(tmp_path)
    stack.push_async_callback(office.close)
    with mosquitto.running(tmp_path, "allow_anonymous true") as url:
        await office.open(orders={"kind": "mqtt", "url": url, "topic": "orders"})
        await office.publish(LISTENER)
        await office.until_state("reading")
        assert not office.notices()
    with mosquitto.running(tmp_path, "allow_anonymous true", port=urlsplit(url).port):
        await until(lambda: "has forgotten its reader" in str(office.notices()))
        async with opened("mqtt", url) as broker:
            broker.name = "orders"
            await broker.send(orders([1]))
        await office.until_runs(1)


async def test_only_a_message_that_was_stored_is_in_doubt_when_it_comes_again(
    office, broker, connection, monkeypatch
):
    @skill
    async def pay():
        return {}

    async def lose_the_first(self, messages):
        if not messages:
            return
        monkeypatch.undo()
        raise BrokerError("the connection was lost")

    await broker.send(orders([1]))
    await broker.send({"again": orders([1])["order-1"]} | orders([2]))
    await pull(connection, 3)
    await connection.close()
    monkeypatch.setattr(Connection, "acknowledge", lose_the_first)
    await office.open(skills=(as_skill(pay),), orders=broker.table | {"max_pending_runs": 1})
    step = {"id": "pay", "action": "run_skill", "skill": "pay", "repeatable": False}
    await office.publish(LISTENER, steps=[step])

    await office.until_runs(3)
    assert await office.numbers() == [1, 1, 2]
    assert [each.reason for each in await office.letters()] == ["redelivered"]


async def test_what_is_stored_already_is_acknowledged_before_the_next_commit(
    office, broker, connection, monkeypatch
):
    async def acknowledge(self, messages):
        if messages:
            events.append(("acknowledged", [each.id for each in messages]))
        if len(events) == 2:
            await broker.send(orders([2]), with_ids=True)
            raise BrokerError("the connection was lost")

    def take(self, workspace, queue, messages, limit):
        events.extend(("stored", [each.id]) for each in messages)
        return real(self, workspace, queue, messages, limit)

    events, real = [], Intake.take
    await connection.close()
    monkeypatch.setattr(Connection, "acknowledge", acknowledge)
    monkeypatch.setattr(Intake, "take", take)
    await broker.send(orders([1]), with_ids=True)
    await office.publish(LISTENER)
    await office.until_runs(2)
    assert events[2:4] == [("acknowledged", ["order-1"]), ("stored", ["order-2"])]


async def test_a_payload_format_that_mqtt_does_not_have_holds_nothing_up(connection, broker, address):
    """Mosquitto 2.0.11 passes it on. 2.0.20 ends its sender's connection instead."""
    properties = Properties(PacketTypes.PUBLISH)
    vars(properties)["PayloadFormatIndicator"] = 2
    async with opened("mqtt", address) as odd:
        await until(odd.client.is_connected)
        ended = []
        odd.client.on_publish = lambda *_: ended.append([1, 2])
        odd.client.on_disconnect = lambda *_: ended.append([2])
        odd.client.publish(broker.name, b'{"number": 1}', 1, properties=properties)
        numbers = (await until(lambda: ended))[0]
    await broker.send(orders([2]))
    assert await read(connection, len(numbers)) == numbers


async def test_no_more_is_published_unconfirmed_than_the_broker_allows(tmp_path, stack):
    url = stack.enter_context(mosquitto.running(tmp_path, "allow_anonymous true", "max_inflight_messages 3"))
    proxy = await stack.enter_async_context(Proxy(url))
    office = Office(tmp_path)
    stack.push_async_callback(office.close)
    await office.open(orders={"kind": "mqtt", "url": proxy.url, "topic": "orders"})
    writer = Connection(office.host.options.config.queues["orders"], str)
    stack.push_async_callback(writer.close)
    await writer.open_to_write()

    await asyncio.gather(*map(partial(writer.publish, body=b"<sent>"), map(str, range(30))))

    unconfirmed = most = 0
    for packet in re.findall(rb"<sent>|\x40[\x02-\x04]\x00", proxy.seen):
        most = max(most, unconfirmed := unconfirmed + (1 if packet == b"<sent>" else -1))
    assert unconfirmed == 0 and 1 <= most <= 3
