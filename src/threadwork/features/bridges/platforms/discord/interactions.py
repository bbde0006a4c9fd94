"""Slash commands, presses and modals, each of which Discord wants answered within three seconds."""

import asyncio
from contextlib import suppress

from discord.http import Route

from threadwork.errors import StoreError
from threadwork.features.bridges.platforms.base import Inbox
from threadwork.features.bridges.platforms.discord import components, events
from threadwork.features.bridges.platforms.discord.components import EPHEMERAL, Payload
from threadwork.features.bridges.platforms.discord.permissions import COMMAND
from threadwork.features.bridges.platforms.discord.rest import Rest
from threadwork.features.bridges.platforms.inbound import Command, Inbound
from threadwork.features.bridges.platforms.outgoing import Response
from threadwork.net.failures import DeliveryError

DEFER_AFTER_SECONDS = 1.5
"""It leaves half of the deadline to the network."""

_REPLY, _DEFER, _ACKNOWLEDGE, _MODAL = 4, 5, 6, 9
_RECEIVED = "Received."
_DEFINITION = {
    "type": 1,
    "name": COMMAND,
    "description": "Start a workflow, or decide a request",
    "contexts": [0, 1],  # In servers, and one to one with the bot.
    "integration_types": [0],
    "options": [
        {
            "type": 3,
            "name": "command",
            "description": "A command and its arguments, or help",
            "required": True,
        }
    ],
}


async def register(rest: Rest, application: str) -> None:
    """It replaces the command of this name, and leaves the application's others."""
    await rest.call(Route("POST", "/applications/{id}/commands", id=application), _DEFINITION)


async def answer(rest: Rest, inbox: Inbox, payload: Payload) -> None:
    if (event := events.interaction(payload)) is None:
        return
    token = payload["token"]
    path = "/interactions/{webhook_id}/{webhook_token}/callback"
    callback = Route("POST", path, webhook_id=payload["id"], webhook_token=token)
    storing = asyncio.create_task(_store(inbox, event))
    with suppress(DeliveryError):  # The event counts, even if it cannot be answered.
        await asyncio.wait([storing], timeout=DEFER_AFTER_SECONDS)
        if storing.done():
            await rest.call(callback, _at_once(event, storing.result()))
            return
        await rest.call(callback, {"type": _DEFER, "data": {"flags": EPHEMERAL}})
        path = "/webhooks/{webhook_id}/{webhook_token}/messages/@original"
        original = Route("PATCH", path, webhook_id=payload["application_id"], webhook_token=token)
        await rest.call(original, _later(await storing))
    await storing


async def _store(inbox: Inbox, event: Inbound) -> Response:
    try:
        return await inbox.receive(event)
    except StoreError:  # Discord does not send an interaction again.
        return Response("This could not be stored. Please try again.")


def _at_once(event: Inbound, response: Response) -> Payload:
    if response.form is not None:
        return {"type": _MODAL, "data": components.modal(response.form)}
    if response.notice or isinstance(event, Command):  # Only a private answer keeps what was typed private.
        return {"type": _REPLY, "data": components.notice(response.notice or _RECEIVED, EPHEMERAL)}
    return {"type": _ACKNOWLEDGE}


def _later(response: Response) -> Payload:
    if response.form is not None:  # A modal can only be the first answer.
        return components.notice("The form could not be opened in time. Please press again.")
    return components.notice(response.notice or _RECEIVED)
