"""Kafka's records in their various forms, and its groups."""

import asyncio

import pytest
from features.brokers.brokers import orders
from features.brokers.office import LISTENER, until_drained

from threadwork.features.brokers.adapters.connection import Connection


class Latin1(str):
    def encode(self, *_):
        return super().encode("latin-1")


@pytest.mark.parametrize("kind", ["kafka"])
async def test_a_header_name_that_is_not_utf8_stops_no_partition(office, broker, address):
    from aiokafka import AIOKafkaProducer
    from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

    async with AIOKafkaProducer(bootstrap_servers=address) as producer:
        for compression, numbers in enumerate([(1, 2, 3), (4, 5, 6)]):
            batch = producer.create_batch()
            # The compiled builder takes only true text for a name.
            batch._builder = _DefaultRecordBatchBuilderPy(2, compression, 0, -1, -1, 0, 1 << 20)
            for number in numbers:
                headers = [(Latin1("r\xe9gion"), b"north")] if number % 3 == 2 else []
                body = f'{{"number": {number}}}'.ljust(500).encode()
                batch.append(key=None, value=body, timestamp=None, headers=headers)
            await (await producer.send_batch(batch, broker.name, partition=0))
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(6)
    await until_drained(broker)
    assert await office.numbers() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("kind", ["kafka"])
async def test_every_codec_is_read_and_binary_ids_stay_apart_and_a_tombstone_is_null(office, broker, address):
    from confluent_kafka import Producer

    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        producer = Producer({"bootstrap.servers": address, "compression.type": codec})
        headers = [("threadwork-id", bytes([0x80 + number])), ("none", None), ("n", "9"), ("n", str(number))]
        producer.produce(broker.name, b"{}".ljust(1000), headers=headers)
        producer.flush()
    await broker.send({"deleted": None}, {"n": "4"})
    await office.open(orders=broker.table)
    only = "trigger.payload != null || trigger.headers['kafka-key'] == 'deleted'"
    await office.publish(
        LISTENER,
        trigger=LISTENER["trigger"] | {"filter": only},
        title="{{ trigger.headers.n }}",
        steps=[LISTENER["steps"][0] | {"text": "taken"}],
    )
    await until_drained(broker)
    assert (await office.numbers(), await office.letters()) == ([0, 1, 2, 3, 4], [])


@pytest.mark.parametrize("kind", ["kafka"])
async def test_a_rebalance_between_a_pull_and_its_acknowledgement_breaks_nothing(office, broker, stack):
    await office.open(orders=broker.table)
    first, second = (Connection(office.host.options.config.queues["orders"], str) for _ in range(2))
    stack.push_async_callback(first.close)
    stack.push_async_callback(second.close)
    await broker.send(orders([1]))
    await first.open_to_read()
    while not (held := await first.pull(50)):
        pass

    joining = asyncio.create_task(second.open_to_read())
    while not joining.done():
        await first.acknowledge(held)
        await asyncio.wait([joining], timeout=0.1)
    joining.exception()  # The mock refuses a member that syncs after the leader, which Kafka allows.

    await second.close()
    await first.acknowledge(held)
    assert await broker.left() == 0
