"""MQTT and Redis pub/sub, which push their messages to one reader."""

import asyncio
import subprocess

import pytest
from features.brokers import mosquitto
from features.brokers.brokers import Proxy, orders
from features.brokers.office import LISTENER, SENDER, Office
from waiting import until

from threadwork import skill
from threadwork.features.brokers import consumer
from threadwork.features.brokers.adapters.connection import BrokerError, Connection
from threadwork.skills.python.function import as_skill

BOTH = pytest.mark.parametrize("kind", ["mqtt", "redis_pubsub"])
HOLD = {"id": "hold", "action": "run_skill", "skill": "hold"}


@pytest.fixture
def kind():
    return "mqtt"


async def listen(office, table):
    await office.open(orders=table)
    await office.publish(LISTENER)
    await office.publish(SENDER)
    await office.until_state("reading")


@BOTH
async def test_messages_go_both_ways_and_a_lost_connection_is_mended(office, broker, kind, stack, caplog):
    proxy = await stack.enter_async_context(Proxy(broker.table["url"]))
    await listen(office, broker.table | {"url": proxy.url})
    await broker.send({"broken": b"\xff"} | orders([0]))
    steps = await asyncio.gather(*map(office.send, range(1, 30)))
    await office.until_runs(30)
    assert {(step.status, step.attempts) for step in steps} == {("succeeded", 1)}
    assert [each.reason for each in await office.letters()] == ["unreadable"]

    proxy.cut()
    await office.until_state("broken")
    await broker.send(orders([30]))
    proxy.is_cut = False
    await office.until_state("reading")
    await broker.send(orders([31]))

    async def has_the_last():
        return 31 in await office.numbers()

    await until(has_the_last)
    assert await office.numbers() == [*range(30), *([30] if kind == "mqtt" else []), 31]
    assert "Traceback" not in caplog.text


@BOTH
async def test_of_two_servers_one_reads_and_the_other_takes_over(office, broker, stack):
    await listen(office, broker.table)
    second = Office(office.folder)
    try:
        await second.open(orders=broker.table)
        await until(lambda: second.host.wiring.db.value("SELECT count(*) FROM queue_states") == 2)
        await broker.send(orders(range(5)))
        await second.until_runs(5)
        await office.close()
        query = "SELECT state FROM queue_states WHERE worker = ?"
        wiring = second.host.wiring
        await until(lambda: wiring.db.value(query, (wiring.workers.id,)) == "reading")
        await broker.send(orders([5]))
        await second.until_runs(6)
        assert await second.numbers() == [*range(6)]
    finally:
        await second.close()


def holder(turns):
    @skill
    async def hold():
        await turns.acquire()
        return {}

    return (as_skill(hold),)


@pytest.mark.parametrize("kind", ["redis_pubsub"])
async def test_a_reader_that_is_backed_up_keeps_its_place(office, broker):
    """Or both would be subscribed when there is room again, and each would start a run."""
    turns, table = asyncio.Semaphore(0), broker.table | {"max_pending_runs": 1}
    await office.open(skills=holder(turns), orders=table)
    await office.publish(LISTENER, steps=[HOLD])
    await office.until_state("reading")
    await broker.send(orders([1]))
    await office.until_state("backed_up")
    second = Office(office.folder)
    try:
        await second.open(skills=holder(turns), orders=table)
        wiring, query = second.host.wiring, "SELECT state FROM queue_states WHERE worker = ?"
        assert await until(lambda: wiring.db.value(query, (wiring.workers.id,))) == "idle"
    finally:
        await second.close()


@pytest.mark.parametrize("kind", ["redis_pubsub"])
async def test_the_owner_is_told_when_a_backlog_of_runs_ends_the_subscription(office, broker, monkeypatch):
    monkeypatch.setattr(consumer, "LINGER_SECONDS", 0.01)
    await office.open(skills=holder(asyncio.Semaphore(0)), orders=broker.table | {"max_pending_runs": 1})
    await office.publish(LISTENER, steps=[HOLD])
    await office.until_state("reading")
    await broker.send(orders([1]))
    (notice,) = await until(office.notices)
    assert "may have lost messages" in notice and "max_pending_runs" in notice


@pytest.mark.parametrize("kind", ["redis_pubsub"])
async def test_pubsub_gives_what_had_arrived_before_the_connection_ended(office, broker, stack):
    proxy = await stack.enter_async_context(Proxy(broker.table["url"]))
    await office.open(orders=broker.table | {"url": proxy.url})
    connection = Connection(office.host.options.config.queues["orders"], str)
    stack.push_async_callback(connection.close)
    await connection.open_to_read()
    await broker.send(orders(range(5)))
    await until(lambda: b'"number": 4' in proxy.seen)
    proxy.cut()
    await asyncio.sleep(0.05)

    bodies = []
    with pytest.raises(BrokerError):
        while True:
            bodies += [each.body for each in await connection.pull(50)]
    assert bodies == [*orders(range(5)).values()]


async def test_mqtt_has_wildcards_properties_and_ids_and_leaves_what_is_retained(office, broker):
    await broker.send(orders([9]), level="/north", retain=True)
    await listen(office, broker.table | {"topic": f"{broker.name}/+"})
    for qos in (1, 2):
        await broker.send(orders([1]), level="/north", with_ids=True, qos=qos)
    await broker.send({"broken": b"?"}, {"Region": "north\ufeff"}, level="/south")
    await broker.send(orders([2]), level="/south", qos=0)
    await office.until_runs(2)

    assert await office.numbers() == [1, 2]
    (letter,) = await until(office.letters)
    assert letter.payload["headers"] == {"region": "north\ufeff", "mqtt-topic": f"{broker.name}/south"}
    step = await office.send(3)
    assert (step.status, step.attempts) == ("failed", 1) and "has a wildcard" in str(step)


async def test_mqtt_sends_again_what_was_pulled_and_not_acknowledged(office, broker):
    await office.open(orders=broker.table)
    crashing = Connection(office.host.options.config.queues["orders"], str)
    await crashing.open_to_read()
    await broker.send(orders([1]))
    assert [each.redelivered for each in await crashing.pull(1)] == [False]
    await crashing.close()
    await broker.send(orders(range(2, 500)))
    await crashing.open_to_read()
    assert [each.redelivered for each in await crashing.pull(1)] == [True]
    await crashing.close()


async def test_mqtt_shows_a_refused_password_and_a_refused_message(tmp_path, stack, mqtt_address):
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "users", "ana", "p@ss/w0rd"], check=True)
    (tmp_path / "rights").write_text("user ana\ntopic read orders\n")
    url = stack.enter_context(mosquitto.running(tmp_path, "password_file users", "acl_file rights"))
    office = Office(tmp_path)
    stack.push_async_callback(office.close)
    login = {"username": "ana", "password": "{{ secrets.broker }}"}
    await office.open(orders={"kind": "mqtt", "url": url, "topic": "orders", **login})
    await office.ana.secrets.set("broker", "not-the-one")
    await office.publish(LISTENER)
    assert "refused the connection: Not authorized" in (await office.until_state("broken")).cause

    await office.ana.secrets.set("broker", "p@ss/w0rd")
    await office.until_state("reading")
    await office.publish(SENDER, steps=[SENDER["steps"][0] | {"retries": {"max_attempts": 1}}])
    assert "refused the message: Not authorized" in str(await office.send(1))
