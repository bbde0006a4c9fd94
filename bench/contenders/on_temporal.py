"""The chain on Temporal's development server: as its own workflow, and as ours with the Temporal executor.

Each has its worker in the measuring process, so that the steps can be counted.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from bench.contenders.measuring import Contender, main
from bench.contenders.on_threadwork import sqlite_store
from bench.contenders.work import STEPS, count_step
from bench.workflows import empty, publish_work
from scripts.temporal_server import TemporalServer
from threadwork import Engine
from threadwork.app.config import load_config
from threadwork.skills.python.function import as_skill
from threadwork.skills.remote.worker import Worker as OurWorker


@activity.defn
async def step() -> dict[str, int]:
    count_step()
    return {}


@workflow.defn
class Chain:
    @workflow.run
    async def run(self) -> None:
        for _ in range(STEPS):
            # A task that an overloaded server loses is given out again only after this time.
            await workflow.execute_activity(step, start_to_close_timeout=timedelta(seconds=10))


@asynccontextmanager
async def its_own(folder: Path, _: str) -> AsyncIterator[Contender]:
    """Without the SDK's sandbox, which would only slow it."""

    async def run() -> None:
        await client.execute_workflow(Chain.run, id=uuid4().hex, task_queue="chain")

    async def store() -> str:
        return "the development server's"

    with TemporalServer(folder) as server:
        client, runner = await Client.connect(server.address), UnsandboxedWorkflowRunner()
        async with Worker(
            client, task_queue="chain", workflows=[Chain], activities=[step], workflow_runner=runner
        ):
            yield Contender("temporalio", run, store)


@asynccontextmanager
async def ours(folder: Path, name: str) -> AsyncIterator[Contender]:
    with TemporalServer(folder) as server:
        (config := folder / "threadwork.toml").write_text(
            f'[executor]\nkind = "temporal"\naddress = "{server.address}"\nheartbeat_timeout_seconds = 120'
        )
        settings, stop = load_config(config), asyncio.Event()
        assert settings.executor is not None
        blobs = settings.blobs.open(folder / "data")
        worker = OurWorker(settings.executor.address(), {"empty": as_skill(empty)}, blobs, ["threadwork"])
        working = asyncio.create_task(worker.run(stop, lambda: None, lambda text: None))
        try:
            async with Engine.open(folder / "data", skills=[empty], config=config) as engine:
                yield Contender("Threadwork", await publish_work(engine, folder, name), sqlite_store)
        finally:
            stop.set()
            await working


if __name__ == "__main__":
    main(activities=its_own, executor=ours)
