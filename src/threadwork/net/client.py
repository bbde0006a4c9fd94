"""The HTTP client that all calls and deliveries share."""

import asyncio
from collections.abc import Iterable

from threadwork.net.guard import Guard
from threadwork.net.transport import Answer, Request, Transport


class HttpClient:
    def __init__(self, allow: Iterable[str], transport: Transport | None) -> None:
        self._guard, self._transport = Guard(allow), transport
        self._closing: asyncio.Task[None] | None = None
        self.offline = transport is not None
        """A transport has taken the place of the network, and so of the guard."""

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
