"""The ways that Slack's events come in: by socket, by webhook and from its history."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from slack_sdk.web.async_client import AsyncWebClient

from threadwork.errors import StoreError
from threadwork.features.bridges.platforms.base import Context, Inbox
from threadwork.features.bridges.platforms.caches import Errands
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.inbound import Inbound
from threadwork.features.bridges.platforms.outgoing import (
    Outgoing,
    Response,
)
from threadwork.features.bridges.platforms.slack import history, payloads, socket_mode
from threadwork.features.bridges.platforms.slack.failures import answer
from threadwork.features.bridges.platforms.slack.modals import modal
from threadwork.features.bridges.platforms.slack.rendering import MAX_TEXT, content, shorten, size
from threadwork.features.bridges.platforms.text import Span, split
from threadwork.net.failures import DeliveryError
from threadwork.net.inbound.requests import Request
from threadwork.net.inbound.schemes import SCHEMES
from threadwork.schemas.bridges import Conversation, WebRequest, WebResponse

_SCHEME = SCHEMES["slack"]
_CATCH_UP_SECONDS = 3600
_CATCH_UP_AGAIN_SECONDS = 30
_MAX_ERROR = 500


class Receiver:
    def __init__(
        self, context: Context, web: AsyncWebClient, channel: Callable[[Conversation], Awaitable[str]]
    ) -> None:
        self._context, self._web, self._channel = context, web, channel
        self._by_socket = context.settings["mode"] == "socket"
        self._responses = Errands()

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        if self._by_socket or request.method != "POST":
            return WebResponse(404)
        signed, secrets = Request(request.headers, request.body), [self._context.settings["signing_secret"]]
        if _SCHEME.probe(signed, secrets):
            return WebResponse()
        _SCHEME.verify(signed, secrets, self._context.now())
        handshake = _SCHEME.handshake(signed)
        reply = handshake.json if handshake else await self._take(inbox, _SCHEME.payload(signed))
        return WebResponse(200, msgspec.json.encode(reply), "application/json") if reply else WebResponse()

    async def listen(self, inbox: Inbox) -> None:
        me = await answer(self._web.auth_test())  # Or a good socket would pass for a good bot token.
        reachable = asyncio.Event()

        def connected() -> None:
            inbox.connected()
            reachable.set()

        catching_up = asyncio.create_task(self._keep_up(inbox, me["user_id"], reachable))
        try:
            if self._by_socket:
                token = self._context.settings["app_token"]
                await socket_mode.listen(self._web, token, connected, partial(self._take, inbox))
            else:
                connected()
                await catching_up
        finally:
            catching_up.cancel()

    async def close(self) -> None:
        await self._responses.cancel()

    async def _keep_up(self, inbox: Inbox, bot: str, reachable: asyncio.Event) -> None:
        """Beside the events, which have a deadline. Also now and then, as a webhook's outage is not seen."""
        await reachable.wait()
        while True:
            reachable.clear()
            pause_seconds = _CATCH_UP_SECONDS
            for conversation, since_ms in inbox.gaps().items():
                try:
                    await self._catch_up(inbox, bot, conversation, since_ms)
                except (DeliveryError, StoreError):
                    pause_seconds = _CATCH_UP_AGAIN_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(pause_seconds):
                    await reachable.wait()

    async def _catch_up(self, inbox: Inbox, bot: str, conversation: Conversation, since_ms: int) -> None:
        began_ms = self._context.now()
        try:
            channel = await self._channel(conversation)
            for message in await history.missed(self._web, channel, since_ms):
                with skipping_unreadable("Slack"):
                    if (event := payloads.from_history(message, channel, bot)) is not None:
                        await inbox.receive(event)
        except DeliveryError as error:
            if not error.permanent:  # Else the bot may not read there, and would have heard nothing.
                raise
        await inbox.heard(conversation, began_ms)

    async def _take(self, inbox: Inbox, payload: Any) -> dict[str, Any] | None:
        """Returns what the acknowledgement carries. That is due in 3 seconds, so it waits for no call."""
        if (arrival := payloads.read(payload)) is None:
            return None
        response = await inbox.receive(arrival.event)
        if payload.get("type") == "view_submission":
            blocks = payload["view"]["state"]["values"]
            errors = {
                name: shorten(why, _MAX_ERROR) for name, why in response.errors.items() if name in blocks
            }
            if errors:
                return {"response_action": "errors", "errors": errors}
        if arrival.place is not None:
            self._responses.start(self._respond(arrival.event, arrival.place, response))
        return None

    async def _respond(self, event: Inbound, place: payloads.Place, response: Response) -> None:
        notice = response.notice
        if response.form is not None:
            view = modal(response.form, msgspec.json.encode(place).decode())
            try:
                await answer(self._web.views_open(trigger_id=event.id, view=view))
            except DeliveryError:
                notice = "The form did not open. Press the button again."
        if parts := split([Span(notice)], MAX_TEXT, size):
            request = self._web.chat_postEphemeral(
                channel=place.channel,
                user=event.account,
                thread_ts=place.thread,
                **content(Outgoing(parts[0])),
            )
            with suppress(DeliveryError):  # The press has counted, and the card will show it.
                await answer(request)
