"""What a run is doing, shown in the thread that started it. Only the latest word counts, and none is kept."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from threadwork.core import records as r
from threadwork.errors import ThreadworkError
from threadwork.features.bridges.pacing import sleep_until
from threadwork.features.bridges.platforms.outgoing import Status
from threadwork.net.failures import DeliveryError
from threadwork.runtime.runs.cache import LiveRun

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime

_PERIOD_MS = 3000


class Statuses:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._unshown: dict[str, str] = {}
        """By the thread's first event."""
        self.tasks: dict[str, asyncio.Task[None]] = {}
        runtime.hooks.on(self._noted, r.StepNoted)
        runtime.hooks.on(lambda run, _: self.show(run, ""), r.RunEnded)

    def show(self, run: LiveRun, text: str) -> None:
        """Inside a job."""
        bridges, event = self._runtime.bridges, run.state.trigger.get("message_id")
        if event and bridges.is_serving and bridges.ledger.places_of(event):
            root = self._runtime.workspaces.known(run.row.workspace).timeline.get(event).root
            self._runtime.commits.after_commit(partial(self._begin, root or event, text))

    def _noted(self, run: LiveRun, record: r.StepNoted) -> None:
        if record.kind == "answered":
            self.show(run, "")
        elif record.kind == "asked" and self._runtime.bridges.is_serving and record.data["members"]:
            member = self._runtime.workspaces.known(run.row.workspace).members.get(record.data["members"][0])
            self.show(run, f"{member.name} is working on it" if member.kind == "agent" else "")

    def _begin(self, thread: str, text: str) -> None:
        self._unshown[thread] = text
        if thread not in self.tasks:
            self.tasks[thread] = asyncio.create_task(self._keep_showing(thread))

    async def _keep_showing(self, thread: str) -> None:
        clock, bridges = self._runtime.clock, self._runtime.bridges
        try:
            while (text := self._unshown.pop(thread, None)) is not None:
                for bridge_id, where in bridges.ledger.places_of(thread):
                    with suppress(DeliveryError, ThreadworkError):
                        record = bridges.directory.get(bridge_id)
                        first = bridges.ledger.message_of(bridge_id, where, thread)
                        if first is not None and record.platform.capabilities.status and not record.trouble:
                            async with bridges.connections.using(record) as bridge:
                                await bridge.show_status(where, first, Status(text))
                if text:
                    await sleep_until(clock, clock.now() + _PERIOD_MS)
        finally:
            del self.tasks[thread]
