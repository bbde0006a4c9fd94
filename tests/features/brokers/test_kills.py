"""A real server is killed while it reads."""

import asyncio
import json
from contextlib import closing

import apsw
import pytest
from features.brokers.brokers import URLS, orders
from features.brokers.office import LISTENER, toml, until_drained
from processes import Project
from serving import serve
from waiting import until

MESSAGES = 1000
KILLS = 3


async def send_twice(broker, kind, bodies):
    """Redis gives each entry a new id, so there the test has the group deliver the whole stream again."""
    for _ in range(1 if kind == "redis" else 2):
        await broker.send(bodies, **{"with_ids": True} if kind == "nats" else {})


@pytest.mark.parametrize("kind", URLS)
async def test_a_thousand_messages_sent_twice_give_a_thousand_runs_over_three_kills(broker, kind, tmp_path):
    def titles(status="%"):
        with closing(apsw.Connection(str(tmp_path / ".threadwork/threadwork.db"))) as db:
            db.set_busy_timeout(10_000)
            return [
                int(row[0]) for row in db.execute("SELECT title FROM runs WHERE status LIKE ?", (status,))
            ]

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
