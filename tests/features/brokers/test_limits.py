"""Where a broker or its client has a rule of its own."""

import json

import pytest
from features.brokers.brokers import orders
from features.brokers.office import LISTENER, SENDER, until_drained
from waiting import until

ECHO = SENDER["steps"][0] | {
    "queue": "orders",
    "data": {"text": "{{ input.to }}"},
    "retries": {"max_attempts": 1},
}


@pytest.mark.parametrize("kind", ["nats"])
async def test_a_nats_header_named_status_is_only_a_header(office, broker):
    await broker.send(orders([1]), {"Status": "paid"})
    await broker.send(orders([2]), {"Status": "404"})
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(2)
    await until_drained(broker)


@pytest.mark.parametrize("kind", ["nats"])
@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"headers_only": True}, "gives no bodies"),
        ({"ack_policy": "all"}, "an acknowledgement for each message"),
        ({"deliver_subject": "threadwork-test-pushed"}, "is a push consumer"),
        ({"max_expires": 10**8}, "max_expires under 1 s"),
    ],
)
async def test_a_nats_consumer_that_would_lose_or_give_nothing_is_refused(office, broker, config, cause):
    await broker.add_consumer(**config)
    await broker.send(orders([1]))
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    assert cause in (await office.until_state("broken")).cause
    assert await broker.left() == 1


@pytest.mark.parametrize("kind", ["nats"])
async def test_a_nats_consumer_is_not_used_for_another_subject(office, broker):
    await broker.add_consumer(filter_subject=broker.name)
    await broker.send(orders([1]))
    await office.open(orders=broker.table | {"subject": "refunds"})
    await office.publish(LISTENER)
    assert "and not 'refunds'" in (await office.until_state("broken")).cause
    assert await office.numbers() == []


@pytest.mark.parametrize("kind", ["nats"])
async def test_a_nats_consumers_max_batch_is_kept_to(office, broker):
    await broker.add_consumer(max_batch=2)
    await broker.send(orders(range(5)))
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(5)


@pytest.mark.parametrize("kind", ["sqs"])
async def test_a_binary_sqs_attribute_is_a_header_in_base64(office, broker):
    attributes = {"trace": {"DataType": "Binary", "BinaryValue": b"\xff\x00"}}
    await broker.client.send_message(QueueUrl=broker.url, MessageBody="?", MessageAttributes=attributes)
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    (letter,) = await until(office.letters)
    assert letter.payload["headers"] == {"trace": "/wA="}


@pytest.mark.parametrize("kind", ["sqs"])
async def test_a_fifo_queue_is_published_to_and_read(office, broker):
    made = await broker.client.create_queue(QueueName=f"{broker.name}.fifo", Attributes={"FifoQueue": "true"})
    await office.open(orders=broker.table | {"url": made["QueueUrl"]})
    await office.publish(SENDER)
    await office.publish(LISTENER)
    for number in (1, 2):  # The second is held back until the first is deleted.
        await office.send(number)
        await office.until_runs(number)
    assert await office.numbers() == [1, 2]


@pytest.mark.parametrize("kind", ["sqs"])
async def test_sqs_is_sent_only_the_characters_of_xml(office, broker):
    await office.open(orders=broker.table)
    await office.publish(SENDER, steps=[ECHO])
    await office.send(1, to="é\ufffe\uffff")
    (message,) = (await broker.client.receive_message(QueueUrl=broker.url))["Messages"]
    assert max(message["Body"]) == "é" and json.loads(message["Body"]) == {"text": "é\ufffe\uffff"}


@pytest.mark.parametrize("kind", ["kafka"])
async def test_kafkas_client_sends_as_much_as_max_message_bytes_allows(office, broker):
    await office.open(orders=broker.table | {"max_message_bytes": 2 << 20})
    await office.publish(SENDER, steps=[ECHO])
    assert (await office.send(1, to="x" * 1_500_000)).status == "succeeded"
