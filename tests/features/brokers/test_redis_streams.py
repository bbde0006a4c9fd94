"""Redis Streams, when others change the stream or share the URL."""

from features.brokers.brokers import orders
from features.brokers.office import LISTENER, until_drained
from waiting import until


async def test_a_pending_entry_that_was_trimmed_is_told_of_and_forgotten(office, broker):
    await broker.send(orders([1, 2, 3]))
    await broker.client.xgroup_create(broker.name, "threadwork-orders", "0")
    await broker.client.xreadgroup("threadwork-orders", "dead", {broker.name: ">"})
    await broker.client.xtrim(broker.name, 1, approximate=False)
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await until_drained(broker)

    assert await office.numbers() == [3]
    (notice,) = await until(office.notices)
    assert "2 were trimmed or deleted" in notice


async def test_a_sender_that_counts_its_entries_may_begin_again_in_a_new_stream(office, broker):
    await broker.client.xadd(broker.name, {"number": 1}, id="1-1")
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(1)
    await broker.remove()
    await until(lambda: "has forgotten its reader" in str(office.notices()))
    await broker.client.xadd(broker.name, {"number": 2}, id="1-1")
    await until_drained(broker)
    assert await office.numbers() == [1, 2]


async def test_an_entry_without_data_has_its_senders_id_and_the_url_sets_no_protocol(office, broker):
    await office.open(orders=broker.table | {"url": f"{broker.address}?protocol=3&decode_responses=True"})
    await office.publish(LISTENER)
    await office.until_state("reading")
    for number in (1, 1, 2):
        await broker.client.xadd(broker.name, {"number": number, "threadwork-id": f"order-{number}"})
    await until_drained(broker)
    assert await office.numbers() == [1, 2]
