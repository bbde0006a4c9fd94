"""BullMQ, with its Node library on the other side."""

import time

import pytest
from features.brokers.brokers import orders
from features.brokers.office import LISTENER, SENDER, until_drained
from waiting import until

from threadwork.features.brokers.adapters.connection import Connection


@pytest.fixture
def kind():
    return "bullmq"


async def test_jobs_of_every_sort_become_runs_and_complete(office, broker):
    await broker.call("add", "plain", {"number": 1}, {"jobId": "mine", "removeOnComplete": True})
    await broker.call("add", "urgent", {"number": 2}, {"priority": 1})
    await broker.call("add", "later", {"number": 3}, {"delay": 50})
    await broker.call("upsertJobScheduler", "beat", {"every": 50, "limit": 3}, {"data": {"number": 4}})
    broken = await broker.call("add", "broken", {})
    await broker.client.hset(f"bull:{broker.name}:{broken['id']}", "data", b'{"number": "\xff')
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(6)
    await until_drained(broker)
    assert await broker.call("getJob", "mine") is None
    await broker.call("add", "plain", {"number": 5}, {"jobId": "mine"})
    await office.until_runs(7)
    await until_drained(broker)

    assert await office.numbers() == [1, 2, 3, 4, 4, 4, 5]
    assert await broker.call("getCompletedCount") == 7
    (letter,) = await office.letters()
    assert letter.payload["headers"] == {"bullmq-id": broken["id"], "bullmq-name": "broken"}
    assert (letter.reason, letter.payload["body_base64"]) == ("unreadable", "eyJudW1iZXIiOiAi/w==")


async def test_jobs_that_the_python_package_cannot_read_or_complete_hold_up_no_other(office, broker):
    await broker.call("add", "fraction", {"number": 1}, {"timestamp": 1700000000000.5})
    await broker.call("add", "options", {"number": 2})
    await broker.client.hset(f"bull:{broker.name}:2", "opts", "[")
    await broker.call("add", "has a child left", {"number": 3})
    await broker.client.sadd(f"bull:{broker.name}:3:dependencies", "bull:parts:1")
    await broker.call("add", "gone", {"number": 4})
    await broker.client.delete(f"bull:{broker.name}:4")
    await broker.send(orders([5]))
    await office.open(orders=broker.table | {"redeliver_seconds": 30})
    await office.publish(LISTENER)

    await until(lambda: broker.client.zscore(f"bull:{broker.name}:completed", "5"), seconds=25)
    assert await office.numbers() == [1, 2, 3, 5]
    assert [each.reason for each in await office.letters()] == ["unreadable"]


async def test_a_parent_runs_after_its_children_unless_one_fails_it(office, broker):
    parts = f"{broker.name}-parts"
    for number, fails in ((1, False), (2, True)):
        child = {"name": "part", "queueName": parts, "data": {"fails": fails}}
        children = [child | {"opts": {"failParentOnFailure": True}}]
        whole = {"name": "whole", "queueName": broker.name, "data": {"number": number}, "children": children}
        await broker.call("addFlow", whole)
    await broker.call("work", parts, 2)
    await office.open(orders=broker.table)
    await office.publish(LISTENER)

    await until(lambda: broker.call("getFailedCount"))
    await until(lambda: broker.call("getCompletedCount"))
    assert await office.numbers() == [1]


async def test_a_node_worker_gets_a_repeated_publish_once(office, broker):
    await office.open(orders=broker.table | {"job_name": "ship"})
    await office.publish(SENDER)
    first = await office.send(1)
    repeat = Connection(office.host.options.config.queues["orders"], str)
    await repeat.open_to_write()
    await repeat.publish(first.output["id"], b'{"number": 1}')
    await repeat.close()
    second = await office.send(2)

    assert await broker.call("work", broker.name, 2) == [
        {"id": step.output["id"], "name": "ship", "data": {"number": number}}
        for number, step in enumerate((first, second), 1)
    ]


async def test_a_job_that_another_worker_gave_up_as_stalled_still_runs(office, broker):
    await broker.send(orders([1]))
    await broker.client.hset(f"bull:{broker.name}:1", "defa", "job stalled more than allowable limit")
    await office.open(orders=broker.table)
    await office.publish(LISTENER)
    await office.until_runs(1)
    await until_drained(broker)


@pytest.fixture
async def reader(office, broker, stack):
    await office.open(orders=broker.table | {"redeliver_seconds": 30})
    connection = Connection(office.host.options.config.queues["orders"], str)
    stack.push_async_callback(connection.close)
    await connection.open_to_read()
    return connection


async def test_options_that_are_text_and_not_numbers_hold_up_no_other_job(reader, broker):
    """As they are when a Node program takes them from its environment."""
    await broker.call("add", "kept", {}, {"removeOnComplete": {"count": "10"}})
    for options in ({"attempts": "3"}, {"removeOnFail": {"age": "1h"}}):
        failed = await broker.call("add", "has a child that failed", {}, options)
        await broker.client.hset(f"bull:{broker.name}:{failed['id']}", "defa", "child failed")
    await broker.call("add", "last", {})
    messages = await reader.pull(10)
    await reader.acknowledge(messages)
    assert [each.headers["bullmq-name"] for each in messages] == ["kept", "last"]
    counts = await broker.call("getJobCounts", "active", "completed", "failed")
    assert counts == {"active": 0, "completed": 2, "failed": 2}


async def test_a_schedulers_next_job_is_at_the_time_that_node_gives_it(reader, broker):
    yearly, soon = {"pattern": "0 0 1 1 *"}, int(time.time() * 1000) + 60_000
    for name, repeat in enumerate(
        (
            {"pattern": "0 0 * * 5L"},
            {"pattern": "30 0 12 * * 1L"},
            {"pattern": "@weekdays"},
            {"pattern": "@weekends"},
            yearly | {"tz": "UTC+2"},
            yearly | {"tz": "Europe/Paris", "endDate": "2999-01-01T00:00:00Z"},
            yearly | {"endDate": soon},
            yearly | {"endDate": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(soon // 1000))},
        )
    ):
        repeat = {"tz": "UTC"} | repeat
        await broker.call("upsertJobScheduler", f"ours-{name}", repeat | {"immediately": True})
        (message,) = await until(lambda: reader.pull(1))
        await broker.call("upsertJobScheduler", f"nodes-{name}", repeat)
        times = {job["repeatJobKey"]: job["opts"]["prevMillis"] for job in await broker.call("getDelayed")}
        assert (message.fault, times.get(f"ours-{name}")) == ("", times.get(f"nodes-{name}")), repeat
