"""The parts that send, and the transport that they share."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from threadwork.features.subscriptions.subscriptions import Subscriptions
from threadwork.features.webhooks.skill import WebhookSkill
from threadwork.net.guard import Guard
from threadwork.net.transport import Answer, Request, Transport

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


class Outbound:
    def __init__(self, runtime: "Runtime") -> None:
        self._guard = Guard()
        self._transport: Transport | None = None
        self._closing: asyncio.Task[None] | None = None
        self.endpoints, self.dead_letters = runtime.endpoints, runtime.dead_letters
        self.outbox, self.step_calls = runtime.outbox, runtime.step_calls
        self.subscriptions = Subscriptions(runtime)
        self.skill = WebhookSkill(runtime)

    def configure(self, allow: Iterable[str], transport: Transport | None) -> None:
        """A transport takes the place of the network, and so of the guard."""
        self._guard, self._transport = Guard(allow), transport

    async def send(self, request: Request) -> Answer:
        """Every request leaves through here. Raises `DeliveryError`."""
        if self._transport is None:
            from threadwork.net.network import Network  # aiohttp is slow to import.

            self._transport = Network(self._guard)
        return await self._transport.send(request)

    def abort(self) -> None:
        if self._transport is not None:
            self._closing = asyncio.create_task(self._transport.close())

    async def wait_closed(self) -> None:
        if self._closing is not None:
            await self._closing
