"""Microsoft Teams, through the Bot Connector: a webhook with a token in, and Adaptive Cards out."""

import re
from collections.abc import Mapping
from html import escape

from threadwork.features.bridges.platforms.platform import Capabilities, Platform, Setting, Setup
from threadwork.features.bridges.platforms.text import Span, utf16_length

_MARKDOWN = re.compile(r"[\\`*_~\[\]#]|^[-+]|^\d(?=\d*[.)] )|:(?=//)|(?<=www)\.")
"""With the start of an address, inside which Markdown would not read an entity."""
_COLLAPSING = re.compile(r" (?= )")


def markup(span: Span) -> str:
    """In the text format `xml`. Microsoft's Playground reads Markdown even in that, so none is left."""
    text = escape(span.text, quote=False)
    if span.mention:
        return f"<at>{text.removeprefix('@')}</at>"
    text = _MARKDOWN.sub(lambda found: f"&#{ord(found[0])};", text).replace("\n", "<br>")
    if span.block:
        return f"<pre>{text}</pre>"
    text = _COLLAPSING.sub("\xa0", text)
    looks = {"code": span.code, "strong": span.bold, "em": span.italic, "strike": span.strike}
    for tag, wanted in looks.items():
        text = f"<{tag}>{text}</{tag}>" if wanted else text
    return f'<a href="{escape(span.link)}">{text}</a>' if span.link else text


def _setup(settings: Mapping[str, str], webhook_url: str) -> Setup:
    return Setup(
        [
            "In the Azure portal, create a single-tenant Azure Bot, and a client secret for its app.",
            f"Set its messaging endpoint to {webhook_url}, which must be served over HTTPS, and add"
            " the Microsoft Teams channel.",
            "In the Teams Developer Portal, create an app with that bot, for the scopes personal, team and"
            " group chat. Let it upload and download files.",
            "Give the app the bot's id as its Application (client) ID, and the resource-specific permissions"
            " ChannelMessage.Read.Group and ChatMessage.Read.Chat, or it hears only what mentions it.",
            "Publish the app to your organisation, and add it to the team.",
        ]
    )


PLATFORM = Platform(
    title="Microsoft Teams",
    sdk="microsoft_teams.api",
    capabilities=Capabilities(
        replies="threads",
        edits=True,
        buttons=True,
        forms=True,
        reactions=False,
        status=False,
        private_answers=True,
        group_cards=True,
        max_text=12_000,
        max_card_text=3000,  # Within the 100 KB of a message, even if each line has one letter.
        max_file_bytes=60_000_000,  # OneDrive takes under 60 MiB in one request.
        group_interval_ms=2000,  # 1,800 an hour in one conversation.
        direct_interval_ms=2000,
        per_second=50,
    ),
    settings=(
        Setting("app_id", "The bot's Microsoft App ID."),
        Setting("tenant_id", "The Directory (tenant) ID of your organisation, which is a GUID."),
        Setting("client_secret", "The value of the app's client secret.", secret=True),
    ),
    setup=_setup,
    measure=lambda span: utf16_length(markup(span)),
)
