"""Reads that wait at the same time, and what they share: connections, a member's rights, and limits."""

import asyncio
import json
from asyncio import ensure_future as soon
from contextlib import AsyncExitStack, closing

import pytest
from holding import HoldingRelay
from serving import UNLIMITED, served
from waiting import until

from threadwork import Engine
from threadwork.app.config import Server
from threadwork.errors import ForbiddenError, RateLimitedError
from threadwork.runtime.limits.shared_rates import SharedRates
from threadwork.server.limits import Limits
from threadwork.service.telemetry import gauges
from threadwork.service.timeline import feed

WAITING = json.dumps({"name": "waiting", "steps": [{"id": "a", "action": "wait_for_event", "event": "go"}]})


@pytest.fixture
def relay(postgres_url):
    with closing(HoldingRelay(postgres_url)) as relay:
        yield relay


@pytest.fixture
async def server(relay, tmp_path):
    async with served(tmp_path / "data", options={"database": relay.url}, **UNLIMITED) as server:
        await server.client().members.me()  # A token's first use is a write.
        yield server


def echo(wiring, text):
    async def read():
        return wiring.db.value("SELECT CAST(? AS text)", (text,))

    return soon(wiring.commits.yielding(read()))


async def test_a_read_that_is_refused_a_connection_takes_one_that_has_come_free(open_host, relay):
    wiring = (await open_host(relay.url, role="visitor")).wiring
    wiring.lifecycle._poller.cancel()  # Its looks would keep a connection busy, by chance.
    await until(lambda: wiring.commits.idle)
    relay.refuses = True
    relay.may_refuse.clear()
    async with relay.holding("marker", 100) as hold:
        reads = [echo(wiring, "marker") for _ in range(relay.connections)]  # One of those is the writer's.
        await until(lambda: relay.refusals and hold.answers == len(reads) - 1)
    await asyncio.gather(*reads[:-1])
    relay.may_refuse.set()
    assert await reads[-1] == "marker"


async def test_an_old_read_does_not_give_an_act_the_role_that_its_member_has_lost(relay, tmp_path):
    async with Engine.open(tmp_path, database=relay.url) as engine:
        await engine.publish(WAITING)
        run = await engine.start("waiting")
        added = await engine.members.add("bo", role="admin")
        bo = engine.as_member("bo")
        await bo.members.me()
        await engine.members.add("cy")  # Which empties the caches.
        async with AsyncExitStack() as acting:
            async with relay.holding(added.id) as read:
                reading = soon(bo.members.me())
                await read.reached()
                await engine.members.set_role("bo", "member")
                act = await acting.enter_async_context(relay.holding(run.id))
                cancelling = soon(bo.runs.cancel(run.id))
                await act.reached()
            assert (await reading).role == "admin"
        with pytest.raises(ForbiddenError):
            await cancelling


async def test_reads_go_on_where_tasks_start_eagerly(server):
    # Python 3.11 has no such factory, and runs this with its default one.
    asyncio.get_running_loop().set_task_factory(getattr(asyncio, "eager_task_factory", None))
    wiring = server.host.wiring

    async def plain():
        return wiring.db.value("SELECT pg_sleep(0.01) IS NOT NULL")

    async def start_both():
        return await asyncio.gather(plain(), wiring.commits.yielding(plain()))

    async with asyncio.timeout(60):
        assert all(await wiring.commits.yielding(start_both()))
        assert await (await wiring.commits.read(lambda: soon(plain())))
        bearer = {"Authorization": f"Bearer {server.token}"}
        async with server.http.get(f"{server.url}/api/v1/events", headers=bearer) as events:
            await events.content.readuntil(b"heartbeat")
            await server.client().channels.post("general", "hello")
            await events.content.readuntil(b"hello")


async def test_a_slow_read_of_the_shared_rates_neither_refuses_nor_admits_wrongly(open_host, relay):
    wiring, now_ns = (await open_host(relay.url)).wiring, 0
    limits = Limits(
        Server(member_rate="2/min"), lambda: now_ns, shared=SharedRates(wiring.db, wiring.commits)
    )

    async def spend():
        limits.spend(workspace="w", member="m")

    async with relay.holding("SELECT name, full_at_us") as hold:
        slow = soon(wiring.commits.yielding(spend()))
        await hold.reached()
        now_ns += 10**9
        await wiring.commits.yielding(spend())
    await slow
    with pytest.raises(RateLimitedError):
        await wiring.commits.yielding(spend())


async def test_scrapes_that_come_during_a_count_make_no_other(server, monkeypatch):
    monkeypatch.setattr(gauges, "FRESH_SECONDS", 0)
    wiring = server.host.wiring

    async def scrape():
        return server.service.metrics.text()

    assert "threadwork_runs" in await wiring.commits.yielding(scrape())
    counts, count = [], gauges.Gauges._count
    monkeypatch.setattr(gauges.Gauges, "_count", lambda self: counts.append(self) or count(self))
    texts = await asyncio.gather(*(wiring.commits.yielding(scrape()) for _ in range(20)))
    assert all("threadwork_runs" in each for each in texts)
    assert len(counts) == 1


async def test_streams_that_open_together_keep_to_their_members_limit(server, monkeypatch):
    monkeypatch.setattr(feed, "MAX_LISTENERS", 2)
    bearer = {"Authorization": f"Bearer {server.token}"}
    async with AsyncExitStack() as stack:

        async def is_followed():
            request = server.http.get(f"{server.url}/api/v1/events", headers=bearer)
            return b"heartbeat" in await (await stack.enter_async_context(request)).content.readline()

        assert sum(await asyncio.gather(*(is_followed() for _ in range(20)))) == 2
