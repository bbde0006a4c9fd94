"""Discord's API v10, with events over the gateway."""

from collections.abc import Mapping

from threadwork.features.bridges.platforms.discord.markup import size
from threadwork.features.bridges.platforms.discord.permissions import COMMAND, PERMISSIONS, invitation
from threadwork.features.bridges.platforms.platform import Capabilities, Platform, Setting, Setup


def _setup(settings: Mapping[str, str], webhook_url: str) -> Setup:
    steps = [
        "Create an application at https://discord.com/developers/applications.",
        "Leave its Interactions Endpoint URL empty: commands and presses come over the gateway.",
        "On its Bot page, switch on Message Content Intent, choose Reset Token, and keep the token.",
        f"Add it to your server at {invitation('APPLICATION_ID')}, with the application's id put in."
        f" That grants {', '.join(PERMISSIONS)}.",
        f"With the server running, send /{COMMAND} link in a text channel to learn its id.",
    ]
    return Setup(steps)


PLATFORM = Platform(
    title="Discord",
    sdk="discord",
    capabilities=Capabilities(
        replies="quotes",
        edits=True,
        buttons=True,
        forms=True,
        reactions=True,
        status=True,
        private_answers=True,
        group_cards=True,
        max_text=4000,
        max_card_text=3900,  # In case the buttons' labels count towards the 4,000.
        max_file_bytes=20 << 20,
        group_interval_ms=1000,
        direct_interval_ms=1000,
        draft_interval_ms=1500,
        per_second=25,  # Of 50 requests, since a message one to one may take two.
        deduplicates_ms=120_000,  # Of "a few minutes".
    ),
    settings=(Setting("bot_token", "The token from the application's Bot page.", secret=True),),
    setup=_setup,
    measure=size,
    command_prefix=f"/{COMMAND} ",
)
