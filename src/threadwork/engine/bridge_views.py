"""What callers see of bridges."""

from datetime import datetime

import msgspec

from threadwork.bridges.base import Finding

__all__ = ["BridgeCode", "BridgeSetup", "BridgeView", "Finding", "LinkView"]


class LinkView(msgspec.Struct, frozen=True):
    conversation: str
    channel: str
    guests: str | None


class BridgeView(msgspec.Struct, frozen=True):
    name: str
    platform: str
    settings: dict[str, str]
    path: str
    """Of its webhook."""
    trouble: str | None
    links: list[LinkView]
    accounts: dict[str, str]
    """The member's name for each account."""
    revision: str = ""
    """For `If-Match`."""


class BridgeSetup(msgspec.Struct, frozen=True):
    bridge: BridgeView
    steps: list[str]
    manifest: str | None
    missing_secrets: dict[str, str]
    """What each is, by its name."""


class BridgeCode(msgspec.Struct, frozen=True):
    command: str
    """What to send to the bot."""
    expires_at: datetime
