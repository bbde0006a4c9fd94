"""What `bridge check` finds out."""

import discord
from discord.http import Route

from threadwork.features.bridges.platforms.discord.permissions import (
    COMMAND,
    INTENT_IS_OFF,
    PERMISSIONS,
    invitation,
)
from threadwork.features.bridges.platforms.discord.rest import Rest
from threadwork.schemas.bridges import Finding

_MESSAGE_CONTENT = discord.ApplicationFlags(
    gateway_message_content=True, gateway_message_content_limited=True
)


async def findings(rest: Rest) -> list[Finding]:
    bot = await rest.call(Route("GET", "/users/@me"))
    application = await rest.call(Route("GET", "/applications/@me"))
    servers = await rest.call(Route("GET", "/users/@me/guilds"))
    commands = await rest.call(Route("GET", "/applications/{id}/commands", id=application["id"]))
    faults = []
    if not application.get("flags", 0) & _MESSAGE_CONTENT.value:
        faults.append(INTENT_IS_OFF)
    if application.get("interactions_endpoint_url"):
        faults.append("an Interactions Endpoint URL is set, so commands and presses go there: clear it")
    if not any(command["name"] == COMMAND for command in commands):
        faults.append(f"/{COMMAND} is not registered: the server does that when it connects")
    if not servers:
        faults.append(f"the bot is in no server: add it at {invitation(application['id'])}")
    for server in servers:
        held = discord.Permissions(int(server["permissions"]))
        lacking = [name for name, bit in PERMISSIONS.items() if not held.value & bit]
        if lacking and not held.administrator:
            faults.append(f"in the server {server['name']!r} the bot lacks {', '.join(lacking)}")
    return [Finding(True, f"the token is that of {bot['username']}"), *(Finding(False, it) for it in faults)]
