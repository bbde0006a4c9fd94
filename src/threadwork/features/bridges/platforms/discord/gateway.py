"""The socket. The SDK speaks its protocol; the session is kept here, to resume after what was stored."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import aiohttp
import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from discord.http import Route
from yarl import URL

from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.discord.components import Payload
from threadwork.features.bridges.platforms.discord.permissions import INTENT_IS_OFF
from threadwork.features.bridges.platforms.discord.rest import Rest
from threadwork.net.failures import DeliveryError

_INTENTS = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True)
_WANTED = ("READY", "RESUMED", "MESSAGE_CREATE", "MESSAGE_REACTION_ADD", "INTERACTION_CREATE")
_LOST = (ReconnectWebSocket, discord.ConnectionClosed, aiohttp.ClientError, OSError)
_NEEDS_A_PERSON: dict[int | None, str] = {4004: "Discord refuses the bot token", 4014: INTENT_IS_OFF}
_SESSION_IS_OVER = (4007, 4009)
_KEEP_SESSION = 4000
_MAX_BACKLOG = 1000
_OPEN_SECONDS, _CLOSE_SECONDS = 30, 2

# Or the SDK warns that it cannot play sound.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


class Dispatch(NamedTuple):
    name: str
    data: Payload
    sequence: int | None


class Gateway:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._session: str | None = None
        self._sequence: int | None = None
        self._resume_url: str | None = None

    async def hold(
        self, take: Callable[[Dispatch], Awaitable[None]], interact: Callable[[Payload], None]
    ) -> None:
        """Until it drops. Events are taken in order, but an interaction has a deadline and waits for none."""
        backlog: asyncio.Queue[Dispatch | Exception] = asyncio.Queue(_MAX_BACKLOG)
        arrived: list[tuple[str, Payload]] = []
        socket = await self._open(lambda name, data: arrived.append((name, data)))

        async def read() -> None:
            try:
                while True:
                    await socket.poll_event()
                    while arrived:
                        name, data = arrived.pop(0)
                        if name == "INTERACTION_CREATE":
                            interact(data)
                        else:
                            await backlog.put(Dispatch(name, data, socket.sequence))
            except Exception as error:
                await backlog.put(error)

        reader = asyncio.create_task(read())
        try:
            while isinstance(event := await backlog.get(), Dispatch):
                await self._pass_on(event, take)
            if socket.session_id is None or socket.socket.close_code in _SESSION_IS_OVER:
                self._session = self._sequence = self._resume_url = None
            raise _failure(event) if isinstance(event, _LOST) else event
        finally:
            reader.cancel()
            with suppress(*_LOST):
                await asyncio.wait_for(socket.close(_KEEP_SESSION), _CLOSE_SECONDS)

    async def _pass_on(self, event: Dispatch, take: Callable[[Dispatch], Awaitable[None]]) -> None:
        if event.name == "READY":
            self._session, self._sequence = event.data["session_id"], event.sequence
            self._resume_url = event.data["resume_gateway_url"]
        await take(event)
        self._sequence = event.sequence

    async def _open(self, note: Callable[[str, Payload], None]) -> DiscordWebSocket:
        client = discord.Client(intents=_INTENTS, max_messages=None)
        client.http, client.loop = await self._rest.client(), asyncio.get_running_loop()
        # In place of the SDK's cache, which holds READY back and runs its handlers in no order.
        client._connection.parsers = {name: partial(note, name) for name in _WANTED}
        url = self._resume_url or (await self._rest.call(Route("GET", "/gateway/bot")))["url"]
        try:
            async with asyncio.timeout(_OPEN_SECONDS):
                return await DiscordWebSocket.from_client(
                    client,
                    initial=True,  # The runtime has paused already.
                    gateway=URL(url),
                    resume=self._session is not None,
                    session=self._session,
                    sequence=self._sequence,
                )
        except _LOST as error:
            self._resume_url = None
            raise _failure(error) from None


def _failure(error: Exception) -> DeliveryError:
    code = error.code if isinstance(error, discord.ConnectionClosed) else None
    if code in _NEEDS_A_PERSON:
        return base.revoked(_NEEDS_A_PERSON[code])
    return base.unreachable(f"the gateway closed with code {code}" if code else "the gateway dropped")
