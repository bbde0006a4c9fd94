"""The parts that serve bridges."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from threadwork.features.bridges import intake
from threadwork.features.bridges.accounts import Accounts
from threadwork.features.bridges.cards import Cards
from threadwork.features.bridges.connections import Connections
from threadwork.features.bridges.directory import Directory
from threadwork.features.bridges.ledger import Ledger
from threadwork.features.bridges.listeners import TOPIC, BridgeInbox, Listeners
from threadwork.features.bridges.port import BridgedPlatforms
from threadwork.features.bridges.relay import Relay
from threadwork.features.bridges.sender import BridgeSender
from threadwork.features.bridges.statuses import Statuses
from threadwork.net.retries import PATIENCE_MS
from threadwork.service.chat.commands import Commands

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


class Bridges:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self.directory = Directory(runtime.db, runtime.clock.now)
        self.accounts = Accounts(runtime.db)
        self.ledger = Ledger(runtime.db)
        self.connections = Connections(runtime)
        self.sender = BridgeSender(runtime)
        self.relay = Relay(runtime)
        self.cards = Cards(runtime)
        self.statuses = Statuses(runtime)
        self._patrol: asyncio.Task[None] | None = None
        runtime.outbound.outbox.register(self.sender)
        commands = Commands(runtime)
        runtime.triggers.is_command = commands.on_entry
        self._take = partial(intake.take, runtime, commands)
        inbox = partial(BridgeInbox, runtime, take=self._take)
        self.port = runtime.workspaces.chat = BridgedPlatforms(
            runtime.workspaces, self.directory, self.accounts, self.connections, self.sender, inbox
        )
        runtime.hooks.run_erased.append(self.cards.erase)
        runtime.hooks.family_erased.append(self.ledger.erase)
        runtime.hooks.restored.append(self.restored)
        runtime.hooks.begin_reading.append(self.begin_listening)

    @property
    def is_serving(self) -> bool:
        return self._patrol is not None

    def begin_listening(self) -> None:
        self._patrol = asyncio.create_task(Listeners(self._runtime).patrol(self._take))

    def restored(self) -> None:
        """Inside a job. The original may have sent what waits here, and acted on all that was said since."""
        self.directory.skip_history()
        long_ago_ms = self._runtime.commits.now - PATIENCE_MS  # No platform still knows their keys.
        for delivery in self._runtime.outbound.outbox.waiting(self.sender.kind):
            self.ledger.forget_sending(delivery.target, delivery.id)
            self.ledger.note_sending(delivery.target, delivery.id, long_ago_ms)

    def changed(self) -> None:
        """Inside the job that changes a bridge."""
        self._runtime.commits.after_commit(partial(self._runtime.changes.announce, TOPIC))

    def abort(self) -> None:
        for task in self._tasks():
            task.cancel()

    async def wait_closed(self) -> None:
        await asyncio.gather(*self._tasks(), return_exceptions=True)
        await self.connections.close()

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [*filter(None, [self._patrol]), *self.statuses.tasks.values()]
