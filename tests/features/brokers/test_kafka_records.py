"""A record that Kafka's client cannot decode holds up no other."""

import pytest
from features.brokers.office import LISTENER, until_drained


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
