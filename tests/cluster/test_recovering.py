"""A dump that is loaded again, and a clock that is set back under several servers."""

import asyncio
import shutil
import subprocess

import pytest
from postgres import scratch_database

from threadwork import skill
from threadwork.app.config import Server
from threadwork.app.host import Host, Options
from threadwork.runtime.limits.shared_rates import EXCHANGE_MS, SharedRates
from threadwork.runtime.workers import CLUSTER_LEASE_MS
from threadwork.server.limits import Limits
from threadwork.testing.clock import START_MS, VirtualClock

FLOW = """
steps:
  - {id: go, action: wait_for_event, event: go}
  - {id: pay, action: run_skill, skill: pay, repeatable: false}
"""


@pytest.mark.skipif(not shutil.which("pg_dump"), reason="pg_dump is not installed")
async def test_a_loaded_dump_pays_nothing_again(postgres_database, open_host, project, tmp_path):
    paid = []

    @skill
    async def pay():
        paid.append(1)

    with scratch_database() as original, scratch_database() as copy:
        host = await open_host(original, pay)
        await host.operator().workflows.publish(FLOW)
        run = (await host.operator().runs.start("workflow")).id
        dump = subprocess.run(["pg_dump", original], check=True, capture_output=True).stdout
        await host.close()
        subprocess.run(["psql", "-v", "ON_ERROR_STOP=1", copy], input=dump, check=True, capture_output=True)
        assert (
            project.json("restored", "--database", copy, "--data", tmp_path / "data")["unfinished_runs"] == 1
        )

        host = await open_host(copy, pay)
        await host.operator().runs.send(run, "go")
        assert (await host.operator().runs.get(run)).steps[1].status == "uncertain" and not paid
        await host.close()


async def test_leases_and_rates_from_a_clock_that_was_ahead_end(postgres_url, tmp_path):
    async def open_at(now_ms):
        options = Options(
            folder=tmp_path, database=postgres_url, role="service", clock=VirtualClock(now_ms), alone=True
        )
        return (await Host.open(options)).wiring

    ahead = await open_at(START_MS + 10**10)
    Limits(Server(), shared=SharedRates(ahead.db, ahead.commits)).spend(workspace="w")
    await asyncio.sleep(EXCHANGE_MS / 1000 + 0.05)
    await ahead.commits.submit(lambda: None)
    wiring = await open_at(START_MS)
    try:
        Limits(Server(), shared=SharedRates(wiring.db, wiring.commits)).spend(workspace="w")
        for passed_ms in range(0, CLUSTER_LEASE_MS + 1, 1000):
            wiring.clock.jump_to(START_MS + passed_ms)
            await wiring.commits.submit(wiring.workers.renew)
        assert wiring.workers.gone() == [ahead.workers.id]
    finally:
        ahead.lifecycle.abort()
        wiring.lifecycle.abort()
