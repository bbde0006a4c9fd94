"""A broker drops a message that it has delivered too often, so none is handed back."""

import asyncio
import json

import pytest
from features.brokers import rabbitmq4
from features.brokers.brokers import URLS, orders
from features.brokers.office import LISTENER
from waiting import until

from threadwork import skill
from threadwork.errors import StoreError
from threadwork.features.brokers import consumer
from threadwork.features.brokers.intake import Intake
from threadwork.skills.python.function import as_skill


@pytest.fixture(scope="module")
def rabbitmq_address(tmp_path_factory):
    with rabbitmq4.running(tmp_path_factory.mktemp("rabbitmq")) as url:
        yield url


@pytest.fixture
def address(kind, request):
    return URLS[kind] if kind == "nats" else request.getfixturevalue(f"{kind}_address")


@pytest.fixture(autouse=True)
def haste(monkeypatch):
    monkeypatch.setattr(consumer, "LINGER_SECONDS", 0)
    monkeypatch.setattr(consumer, "LOOK_SECONDS", 0.005)
    monkeypatch.setattr(consumer, "FIRST_PAUSE_MS", 0)


async def limit_deliveries(broker, kind):
    """A quorum queue has a limit of 20 by itself."""
    if kind == "rabbitmq":
        await broker.channel.declare_queue(broker.name, durable=True, arguments={"x-queue-type": "quorum"})
    elif kind == "nats":
        await broker.streams.add_consumer(broker.name, durable_name="threadwork-orders", max_deliver=1)
    else:
        dead = (await broker.client.create_queue(QueueName=f"{broker.name}-dead"))["QueueUrl"]
        named = await broker.client.get_queue_attributes(QueueUrl=dead, AttributeNames=["QueueArn"])
        policy = {"deadLetterTargetArn": named["Attributes"]["QueueArn"], "maxReceiveCount": 1}
        await broker.client.set_queue_attributes(
            QueueUrl=broker.url, Attributes={"RedrivePolicy": json.dumps(policy)}
        )


async def send(broker, kind, bodies):
    if kind != "rabbitmq":
        await broker.send(bodies)
        return
    from aio_pika import Message

    for key, body in bodies.items():
        await broker.channel.default_exchange.publish(Message(body, message_id=key), broker.name)


@pytest.mark.parametrize(("kind", "count"), [("rabbitmq", 60), ("nats", 10), ("sqs", 4)])
async def test_each_message_behind_a_lasting_backlog_gives_a_run(office, broker, kind, count):
    """The server leaves the broker after each message, because its one run backs the queue up."""
    turns = asyncio.Semaphore(0)

    @skill
    async def hold():
        await turns.acquire()
        return {}

    await limit_deliveries(broker, kind)
    await send(broker, kind, orders(range(count)))
    await office.open(skills=(as_skill(hold),), orders=broker.table | {"max_pending_runs": 1})
    await office.publish(LISTENER, steps=[{"id": "hold", "action": "run_skill", "skill": "hold"}])
    for taken in range(1, count + 1):
        await office.until_runs(taken)
        await office.until_state("backed_up")

        async def rest_is_with_the_broker(rest=count - taken):
            return await broker.left() == rest

        await until(rest_is_with_the_broker, seconds=20)
        turns.release()
    assert await office.numbers() == [*range(count)]


@pytest.mark.parametrize("kind", ["rabbitmq", "nats", "sqs"])
async def test_a_store_that_keeps_failing_loses_no_message(office, broker, kind, monkeypatch):
    real, failures = Intake.take, [StoreError("the disk is full")] * 25

    def take(*arguments):
        if failures:
            raise failures.pop()
        return real(*arguments)

    monkeypatch.setattr(Intake, "take", take)
    await limit_deliveries(broker, kind)
    await send(broker, kind, orders(range(3)))
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(3)
    assert await office.numbers() == [0, 1, 2] and not failures


@pytest.mark.parametrize("kind", ["rabbitmq"])
async def test_a_stream_is_refused_and_a_message_that_came_out_of_one_is_not(office, broker, kind, caplog):
    await broker.send(orders([1]), {"x-stream-offset": 7})
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(1)
    await office.close()

    await broker.remove()
    await broker.channel.declare_queue(broker.name, durable=True, arguments={"x-queue-type": "stream"})
    await office.open(orders=broker.table)

    async def refused():
        await send(broker, kind, orders([2]))
        return "this is a stream" in caplog.text

    await until(refused)
    assert await office.numbers() == [1]
