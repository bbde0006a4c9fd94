"""A process that polls task queues, and runs the skills that it is asked for."""

import asyncio
import os
import socket
from collections.abc import Callable, Collection, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.worker import Worker as Poller

from threadwork.errors import ConfigError
from threadwork.skills.base import PermanentError, Skill, SkillError
from threadwork.skills.remote.activities import Serving
from threadwork.skills.remote.payloads import Parcels
from threadwork.skills.temporal.address import TemporalAddress
from threadwork.skills.temporal.connection import Connection
from threadwork.skills.threads import call_soon, in_thread
from threadwork.store.blobs import Blobs

_AT_ONCE = timedelta(milliseconds=1)
"""A heartbeat may carry a question. `Line` spaces them out itself."""


class Worker:
    """Skills run on the caller's loop. Temporal has a thread, so that a skill which blocks is not lost."""

    def __init__(
        self,
        address: TemporalAddress,
        skills: Mapping[str, Skill],
        blobs: Blobs,
        queues: Collection[str],
        *,
        concurrency: int = 100,
        drain_seconds: float = 20,
    ) -> None:
        self.identity = f"threadwork-{os.getpid()}-{os.urandom(4).hex()}@{socket.gethostname()}"
        self._address, self._skills, self._blobs, self._queues = address, skills, blobs, queues
        self._concurrency, self._drain = concurrency, timedelta(seconds=drain_seconds)

    async def run(self, stop: asyncio.Event, ready: Callable[[], None], tell: Callable[[str], None]) -> None:
        """Until `stop` is set and the running calls have ended. Raises `ConfigError`."""
        loop = asyncio.get_running_loop()
        serving = Serving(self.identity, self._skills, Parcels(self._blobs), loop)
        stopped = asyncio.run_coroutine_threadsafe(stop.wait(), loop)

        async def on_own_loop() -> None:
            stopping = asyncio.wrap_future(stopped)
            connecting = asyncio.create_task(self._connect(partial(call_soon, loop, tell)))
            await asyncio.wait((connecting, stopping), return_when=asyncio.FIRST_COMPLETED)
            if connecting.done():
                await self._poll(connecting.result(), serving, stopping, partial(call_soon, loop, ready))

        try:
            await in_thread(lambda: asyncio.run(on_own_loop()), "Temporal", stop.set)
        finally:
            stopped.cancel()
            await asyncio.gather(*(skill.close() for skill in self._skills.values()), return_exceptions=True)

    async def _connect(self, tell: Callable[[str], None]) -> Client:
        connection, asked = (
            Connection(self._address),
            DescribeNamespaceRequest(namespace=self._address.namespace),
        )
        try:
            found = await connection.request(
                lambda client: client.workflow_service.describe_namespace(asked), tell
            )
        except (SkillError, PermanentError) as error:
            raise ConfigError(str(error)) from None
        if not found.namespace_info.capabilities.standalone_activities:
            raise ConfigError(
                f"Temporal at {self._address.target} has no standalone activities: they need server 1.31"
                " or later, with activity.enableStandalone set in its dynamic configuration"
            )
        return await connection.client()

    async def _poll(
        self, client: Client, serving: Serving, stopping: asyncio.Future[Any], ready: Callable[[], None]
    ) -> None:
        poller = partial(Poller, client, identity=self.identity)
        callers = [
            poller(
                task_queue=queue,
                activities=[serving.call],
                max_concurrent_activities=self._concurrency,
                max_heartbeat_throttle_interval=_AT_ONCE,
                graceful_shutdown_timeout=self._drain,
            )
            for queue in self._queues
        ]
        # It stops last, because the calls that are finishing still need their answers.
        async with poller(task_queue=self.identity, activities=[serving.answer]):
            running = [asyncio.create_task(each.run()) for each in callers]
            ready()
            await asyncio.wait((*running, stopping), return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*(each.shutdown() for each in callers), *running)
