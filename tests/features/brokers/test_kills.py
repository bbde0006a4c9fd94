"""A real server is killed while it reads."""

import asyncio
import itertools
import json
import os
from contextlib import closing
from functools import partial

import apsw
import pytest
from features.brokers.brokers import OTHERS, URLS, orders
from features.brokers.office import LISTENER, toml, until_drained
from processes import Project
from serving import serve
from waiting import until

MESSAGES = 1000
KILLS = 3
KILLS_UNDER_LOAD = int(os.environ.get("QUEUE_KILLS", "1"))


def titles_in(folder, status="%"):
    with closing(apsw.Connection(str(folder / ".threadwork/threadwork.db"))) as db:
        db.set_busy_timeout(10_000)
        return [int(row[0]) for row in db.execute("SELECT title FROM runs WHERE status LIKE ?", (status,))]


async def send_twice(broker, kind, bodies):
    """Redis gives each entry a new id, so there the test has the group deliver the whole stream again."""
    for _ in range(1 if kind == "redis" else 2):
        await broker.send(bodies, **{"with_ids": True} if kind == "nats" else {})


@pytest.mark.parametrize("kind", URLS)
async def test_a_thousand_messages_sent_twice_give_a_thousand_runs_over_three_kills(broker, kind, tmp_path):
    titles = partial(titles_in, tmp_path)
    with Project(tmp_path) as project:
        project.write("threadwork.toml", toml(orders=broker.table))
        project.write("flows/listener.yaml", json.dumps(LISTENER))
        share, taken = MESSAGES // (KILLS + 1), 0
        for life in range(KILLS + 1):
            await send_twice(broker, kind, orders(range(life * share, (life + 1) * share)))
            server = await asyncio.to_thread(serve, project, "--workflows", "flows")
            if life < KILLS:
                await until(lambda taken=taken: len(titles()) > taken + share // 2)
                server.kill()
                server.wait()
                taken = len(titles())
        await until(lambda: len(titles("succeeded")) >= MESSAGES)
        await until_drained(broker)
        if kind == "redis":
            await broker.client.xgroup_setid(broker.name, "threadwork-orders", "0")
            await until_drained(broker)
        await broker.send(orders([MESSAGES]))  # Once it is taken, so are all that a consumer held.
        await until(lambda: MESSAGES in titles())
        (queue,) = project.json("queues")
        server.terminate()
        assert server.wait() == 0

    assert sorted(titles("succeeded")) == sorted(titles()) == [*range(MESSAGES + 1)]
    assert await broker.left() == 0
    assert (queue["name"], queue["state"], queue["workflows"]) == ("orders", "reading", ["listener"])


@pytest.mark.parametrize("kind", OTHERS)
async def test_kills_in_the_middle_of_a_burst_lose_nothing_that_the_broker_keeps(broker, kind, tmp_path):
    """Pub/sub keeps nothing, so there it is the runs that were seen before a kill that must last."""
    titles, numbers, owed = partial(titles_in, tmp_path), itertools.count(), set()
    readers = set()

    async def send(count):
        burst = [*itertools.islice(numbers, count)]
        await broker.send(orders(burst), **{"with_ids": True} if kind == "mqtt" else {})
        return burst

    def has_a_new_reader():
        with closing(apsw.Connection(str(tmp_path / ".threadwork/threadwork.db"))) as db:
            db.set_busy_timeout(10_000)
            new = {*db.execute("SELECT worker FROM queue_states WHERE state = 'reading'")} - readers
        readers.update(new)
        return new

    with Project(tmp_path) as project:
        project.write("threadwork.toml", toml(orders=broker.table))
        project.write("flows/listener.yaml", json.dumps(LISTENER))
        for life in range(KILLS_UNDER_LOAD + 1):
            server = await asyncio.to_thread(serve, project, "--workflows", "flows")
            await until(has_a_new_reader)
            if life == KILLS_UNDER_LOAD:
                break
            before = len(titles())
            sending = asyncio.create_task(send(400))
            await until(lambda before=before: len(titles()) > before + 50)
            owed.update(titles())
            server.kill()
            server.wait()
            sent = [*await sending, *await send(20)]
            print(f"{kind}: killed with {len(titles())} runs of {sent[-1] + 1} messages")
            owed.update(() if kind == "redis_pubsub" else sent)
        owed.update(await send(20))
        await until(lambda: owed <= {*titles("succeeded")})
        if kind == "bullmq":
            await until_drained(broker)
        await until(lambda: len(titles("succeeded")) == len(titles()))
        server.terminate()
        assert server.wait() == 0

    everything = [*range(next(numbers))]
    print(f"{kind}: {len(titles())} runs of {len(everything)} messages")
    assert sorted(titles()) == (sorted({*titles()} & {*everything}) if kind == "redis_pubsub" else everything)
