"""What a run is doing, shown in the thread that started it. Only the latest word counts, and none is kept."""

from contextlib import suppress
from functools import partial

from threadwork.core import records as r
from threadwork.errors import ThreadworkError
from threadwork.features.bridges.connections import Connections
from threadwork.features.bridges.directory import Directory
from threadwork.features.bridges.ledger import Ledger
from threadwork.features.bridges.pacing import sleep_until
from threadwork.features.bridges.platforms.caches import Errands
from threadwork.features.bridges.platforms.outgoing import Status
from threadwork.net.failures import DeliveryError
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage

_PERIOD_MS = 3000


class Statuses:
    def __init__(self, storage: Storage, connections: Connections) -> None:
        self._commits, self._workspaces, self._connections = storage.commits, storage.workspaces, connections
        self._directory, self._ledger = Directory(storage), Ledger(storage.db)
        self._is_serving = False
        self._unshown: dict[str, str] = {}
        """By the thread's first event."""
        self._showing = Errands()
        self._threads: set[str] = set()

    def register(self, hooks: Hooks) -> None:
        hooks.on(self._noted, r.StepNoted)
        hooks.on(lambda run, _: self.show(run, ""), r.RunEnded)
        hooks.progress.append(self.show)
        hooks.begin_reading.append(self._serve)
        hooks.abort.append(self._showing.abort)
        hooks.closed.append(self._showing.finish)

    def show(self, run: LiveRun, text: str) -> None:
        """Inside a job."""
        event = run.state.trigger.get("message_id")
        if event and self._is_serving and self._ledger.places_of(event):
            root = self._workspaces.known(run.row.workspace).timeline.get(event).root
            self._commits.after_commit(partial(self._begin, root or event, text))

    def _serve(self) -> None:
        self._is_serving = True

    def _noted(self, run: LiveRun, record: r.StepNoted) -> None:
        if record.kind == "answered":
            self.show(run, "")
        elif record.kind == "asked" and self._is_serving and record.data["members"]:
            member = self._workspaces.known(run.row.workspace).members.get(record.data["members"][0])
            self.show(run, f"{member.name} is working on it" if member.kind == "agent" else "")

    def _begin(self, thread: str, text: str) -> None:
        self._unshown[thread] = text
        if thread not in self._threads:
            self._threads.add(thread)
            self._showing.start(self._commits.yielding(self._keep_showing(thread)))

    async def _keep_showing(self, thread: str) -> None:
        clock = self._commits.clock
        try:
            while (text := self._unshown.pop(thread, None)) is not None:
                for bridge_id, where in self._ledger.places_of(thread):
                    with suppress(DeliveryError, ThreadworkError):
                        record = self._directory.get(bridge_id)
                        first = self._ledger.message_of(bridge_id, where, thread)
                        if first is not None and record.platform.capabilities.status and not record.trouble:
                            async with self._connections.using(record) as bridge:
                                await bridge.show_status(where, first, Status(text))
                if text:
                    await sleep_until(clock, clock.now() + _PERIOD_MS)
        finally:
            self._threads.remove(thread)
