"""Socket Mode. The SDK holds each socket; when to open one, and the order of envelopes, are decided here."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeAlias

from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_client import AsyncWebClient

from threadwork.errors import InvalidError
from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.slack.failures import answer

Take: TypeAlias = Callable[[Any], Awaitable[dict[str, Any] | None]]
"""From a payload to that of its acknowledgement."""
_Frames: TypeAlias = asyncio.Queue[tuple["_Socket", str]]

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.25
"""The SDK tells no listener of a socket that dies without a closing frame."""


class _Socket(SocketModeClient):
    def __init__(self, web: AsyncWebClient, app_token: str, frames: _Frames) -> None:
        # Its log quotes the socket's address, which is a credential.
        silent = logging.Logger(__name__, logging.CRITICAL)
        super().__init__(app_token, silent, web, auto_reconnect_enabled=False)
        self._frames = frames

    async def enqueue_message(self, message: str) -> None:
        """The SDK would take envelopes all at once, and on `disconnect` dial again without end."""
        self._frames.put_nowait((self, message))

    async def open(self) -> None:
        self.wss_uri = await address(self.web_client, self.app_token)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise base.unreachable("Slack's socket does not open") from None


async def address(web: AsyncWebClient, app_token: str) -> str:
    opened = await answer(web.apps_connections_open(app_token=app_token), token="app-level token")
    return str(opened["url"])


async def listen(web: AsyncWebClient, app_token: str, connected: Callable[[], None], take: Take) -> None:
    """Until the socket is lost. Slack replaces one every few hours: the old is heard while the new opens."""
    frames: _Frames = asyncio.Queue()
    sockets = [_Socket(web, app_token, frames)]
    try:
        await sockets[-1].open()
        while True:
            socket, text = await _next(frames, sockets[-1])
            frame = None
            with skipping_unreadable("Slack"):
                frame = json.loads(text) if text.startswith("{") else None
            match frame:
                case {"type": "hello"}:
                    connected()
                case {"type": "disconnect", "reason": "link_disabled"}:
                    raise base.revoked("Socket Mode is switched off in the app's settings")
                case {"type": "disconnect"} if socket is sockets[-1]:
                    if len(sockets) > 1:
                        await _close(sockets.pop(0))
                    sockets.append(_Socket(web, app_token, frames))
                    await sockets[-1].open()
                case {"envelope_id": envelope, "payload": payload}:
                    reply = None
                    with suppress(InvalidError):  # It would be as unreadable the next time.
                        reply = await take(payload)
                    with suppress(ConnectionError):  # Slack sends it again, and it counts once.
                        await socket.send_socket_mode_response(SocketModeResponse(envelope, reply))
    finally:
        await asyncio.gather(*map(_close, sockets))


async def _next(frames: _Frames, newest: _Socket) -> tuple[_Socket, str]:
    while not frames.empty() or await newest.is_connected():
        with suppress(TimeoutError):
            async with asyncio.timeout(_WATCH_SECONDS):
                return await frames.get()
    raise base.unreachable("the socket to Slack was lost")


async def _close(socket: _Socket) -> None:
    await socket.close()  # type: ignore[no-untyped-call]
