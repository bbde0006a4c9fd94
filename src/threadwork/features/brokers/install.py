"""The configured queues of this process, and the tasks that read them."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from threadwork.errors import ConfigError, NotFoundError, StoreError, did_you_mean
from threadwork.features.brokers.adapters.settings import QueueSettings
from threadwork.features.brokers.consumer import Consumer
from threadwork.features.brokers.intake import Intake
from threadwork.features.brokers.publisher import PublishSkill
from threadwork.features.brokers.replays import Republisher
from threadwork.features.brokers.states import States

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime

_PATROL_SECONDS = 10
_STOP_SECONDS = 3


class Queues:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self.intake = Intake(runtime)
        self.states = States(runtime)
        self.skill = PublishSkill(runtime)
        self.republisher = Republisher(runtime)
        runtime.outbound.outbox.register(self.republisher)
        self.offline = False
        """A transport has taken the place of the network, so no broker is ever reached."""
        self._settings: Mapping[str, QueueSettings] = {}
        self._consumers: list[Consumer] = []
        self._patrol: asyncio.Task[None] | None = None

    def configure(self, queues: Mapping[str, QueueSettings], *, offline: bool) -> None:
        self._settings, self.offline = queues, offline

    def of(self, workspace: str) -> dict[str, QueueSettings]:
        found = {}
        for name, settings in self._settings.items():
            with suppress(NotFoundError):
                if self._workspace(settings) == workspace:
                    found[name] = settings
        return found

    def names(self, workspace: str) -> set[str] | None:
        """Those that its workflows may use. None if this process has no queues, and so cannot tell."""
        return self._served(workspace) if self._settings else None

    def begin_reading(self) -> None:
        """Raises `ConfigError` for a queue whose workspace does not exist."""
        if self.offline:
            return
        for name, settings in self._settings.items():
            try:
                self._consumers.append(Consumer(self._runtime, self._workspace(settings), name, settings))
            except NotFoundError as error:
                raise ConfigError(f"queues.{name}.workspace: {error}") from None
        self._patrol = asyncio.create_task(self._look_for_unserved())

    def tell(self, workspace_id: str, queue: str, text: str) -> None:
        """A job: tells the owners of the workflows that listen to the queue."""
        workspace = self._runtime.workspaces.known(workspace_id)
        owners = dict.fromkeys(each.owner for each in self.intake.listeners(workspace_id).get(queue, ()))
        members = (workspace.members.get(owner) for owner in owners)
        self._runtime.announcer.notify(
            workspace, (each for each in members if not each.removed), "queue", text
        )

    async def stop_reading(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                await asyncio.gather(*(consumer.stop() for consumer in self._consumers))
        if self._consumers:
            await asyncio.wait([consumer.task for consumer in self._consumers], timeout=_STOP_SECONDS)

    def abort(self) -> None:
        for consumer in self._consumers:
            consumer.abort()
        if self._patrol is not None:
            self._patrol.cancel()

    def _served(self, workspace: str) -> set[str]:
        return self.states.of(workspace).keys() | self.of(workspace)

    def _workspace(self, settings: QueueSettings) -> str:
        workspaces = self._runtime.workspaces
        workspace = workspaces.first() if settings.workspace is None else workspaces.get(settings.workspace)
        assert workspace is not None
        return workspace.id

    async def _look_for_unserved(self) -> None:
        """A workflow that listens to a queue which no server has would otherwise wait in silence."""
        runtime = self._runtime
        told: set[tuple[str, str]] = set()
        while True:
            await asyncio.sleep(_PATROL_SECONDS)
            with suppress(StoreError), runtime.reading():
                for workspace in {each.version.workspace for each in runtime.bindings.listening("queue")}:
                    served = self._served(workspace)
                    for queue in self.intake.listeners(workspace).keys() - served:
                        if (workspace, queue) not in told:
                            told.add((workspace, queue))
                            text = (
                                f"A workflow of yours listens to the queue '{queue}', which no server's"
                                f" configuration has{did_you_mean(queue, served) or '.'}"
                            )
                            runtime.commits.post(partial(self.tell, workspace, queue, text))
