"""What holds for every broker."""

import asyncio

import pytest
from features.brokers.brokers import KINDS, URLS, Proxy, orders
from features.brokers.office import LISTENER, SENDER, until_drained
from waiting import until

from threadwork.errors import StoreError
from threadwork.features.brokers.adapters.connection import BrokerError, Connection
from threadwork.features.brokers.intake import Intake


@pytest.mark.parametrize("kind", KINDS)
async def test_messages_become_runs_or_dead_letters_and_a_repeated_publish_counts_once(office, broker):
    await broker.send({key: body.ljust(1000) for key, body in orders([1, 2]).items()})  # Kafka compresses it.
    await broker.send({"broken": b'{"number": '}, {"Region": "north", "authorization": "Bearer hush"})
    await office.open(orders=broker.table)
    await office.publish(SENDER)
    step = await office.send(3)
    repeat = Connection(office.host.options.config.queues["orders"], str)
    await repeat.open_to_write()
    await repeat.publish(step.output["id"], b'{"number": 3}')
    await repeat.close()
    await office.send(4)

    await office.publish(LISTENER)
    await office.until_runs(4)
    await until_drained(broker)

    assert await office.numbers() == [1, 2, 3, 4]
    (letter,) = await office.letters()
    assert (letter.kind, letter.endpoint, letter.reason) == ("queue", "queue:orders", "unreadable")
    assert letter.payload["body"] == '{"number": '
    assert letter.payload["headers"]["region"] == "north" and "hush" not in str(letter)
    await office.close()
    assert await broker.left() == 0


@pytest.mark.parametrize("kind", KINDS)
async def test_a_failed_commit_loses_nothing_and_a_lost_acknowledgement_repeats_nothing(
    office, broker, monkeypatch
):
    def fail_once(owner, name, error):
        def fail(*_):
            monkeypatch.setattr(owner, name, real)
            failed.append(name)
            raise error

        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, fail)

    failed = []
    fail_once(Intake, "take", StoreError("the disk is full"))
    fail_once(Connection, "acknowledge", BrokerError("the connection was lost"))
    await broker.send({"broken": b"?"} | orders([1, 2]))
    await office.open(orders=broker.table)
    await office.publish(LISTENER)

    await until(lambda: len(failed) == 2)
    await office.until_state("reading")
    await office.until_runs(2)
    await until_drained(broker)

    assert await office.numbers() == [1, 2]
    assert len(await office.letters()) == 1


@pytest.mark.parametrize("kind", KINDS)
async def test_steps_publish_side_by_side(office, broker):
    await office.open(orders=broker.table)
    await office.publish(SENDER)
    steps = await asyncio.gather(*map(office.send, range(20)))
    assert {(step.status, step.attempts) for step in steps} == {("succeeded", 1)}
    assert await broker.left() == 20


@pytest.mark.parametrize("kind", [*URLS, "sqs"])
async def test_a_lost_connection_is_shown_told_once_and_mended(office, broker, stack, caplog):
    proxy = await stack.enter_async_context(Proxy(broker.table["url"]))
    await office.open(orders=broker.table | {"url": proxy.url})
    await office.publish(LISTENER)
    await office.publish(SENDER)
    await office.send(1)
    await office.until_runs(1)
    await until_drained(broker)

    proxy.cut()
    await broker.send(orders([2]))
    await office.ana.runs.start("sender", {"number": 3})
    assert (await office.until_state("broken")).cause
    await until(office.notices)
    proxy.is_cut = False

    await office.until_runs(3)
    assert (await office.until_state("reading")).cause is None
    assert await office.numbers() == [1, 2, 3]
    (notice,) = office.notices()
    assert "cannot be read" in notice
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("kind", URLS)
async def test_a_queue_that_is_deleted_is_made_again_and_its_new_messages_are_new(office, broker):
    await broker.send(orders([1]))
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(1)
    await office.until_state("reading")

    await broker.remove()
    await office.until_state("broken")
    await office.until_state("reading")
    await broker.send(orders([2]))

    await office.until_runs(2)
    assert await office.numbers() == [1, 2]
