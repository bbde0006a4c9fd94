"""Bridges, and their conversations and accounts."""

from collections.abc import Mapping
from datetime import datetime
from typing import Protocol, Self

import msgspec

from threadwork.schemas.operations import delete, get, post, put

WEBHOOKS = "/hooks/bridges"


class Conversation(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    direct: bool = False
    """One to one. Its `id` is then the person's account, whatever the platform calls the conversation."""

    @classmethod
    def parse(cls, key: str) -> Self:
        return cls(key.removeprefix("@"), key.startswith("@"))

    @property
    def key(self) -> str:
        """As it is stored and typed."""
        return f"@{self.id}" if self.direct else self.id


class Ref(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message."""

    id: str
    """Unique in its conversation."""
    handle: str = ""
    """Whatever else the bridge needs to quote or edit it later."""


class WebRequest(msgspec.Struct, frozen=True):
    method: str
    headers: Mapping[str, str]
    """With names in lower case."""
    query: Mapping[str, str]
    body: bytes


class WebResponse(msgspec.Struct, frozen=True):
    status: int = 200
    body: bytes = b""
    media_type: str = "text/plain"


class Finding(msgspec.Struct, frozen=True):
    ok: bool
    text: str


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


class BridgesApi(Protocol):
    @get("/bridges", "list_bridges", scope="admin")
    async def all(self) -> list[BridgeView]:
        """List the bridges."""

    @post("/bridges", "add_bridge", "NewBridge", scope="admin")
    async def add(
        self,
        platform: str,
        *,
        name: str | None = None,
        settings: dict[str, str] | None = None,
        public_url: str | None = None,
        api_url: str | None = None,
    ) -> BridgeSetup:
        """Add a bridge, or change its settings."""

    @delete("/bridges/{bridge}", "remove_bridge", scope="admin")
    async def remove(self, bridge: str) -> None:
        """Remove a bridge."""

    @post("/bridges/{bridge}/check", "check_bridge", status=200, scope="admin")
    async def check(self, bridge: str) -> list[Finding]:
        """Try a bridge's credentials."""

    @put("/bridges/{bridge}/links/{conversation}", "link_conversation", "NewLink", scope="admin")
    async def link(
        self, bridge: str, conversation: str, channel: str, *, guests: str | None = None
    ) -> BridgeView:
        """Link a conversation to a channel."""

    @delete("/bridges/{bridge}/links/{conversation}", "unlink_conversation", scope="admin")
    async def unlink(self, bridge: str, conversation: str) -> None:
        """Unlink a conversation."""

    @put("/bridges/{bridge}/accounts/{member}", "link_account", "NewAccount", scope="admin")
    async def link_account(self, bridge: str, member: str, account: str) -> BridgeView:
        """Link an account to a member."""

    @delete("/bridges/{bridge}/accounts/{member}", "unlink_account", scope="admin")
    async def unlink_account(self, bridge: str, member: str) -> None:
        """Unlink a member's account."""

    # A linked account outlives the token, and decides approvals, so this takes the widest scope.
    @post("/bridges/{bridge}/code", "make_link_code", scope="admin", secret=True)
    async def code(self, bridge: str) -> BridgeCode:
        """Make a code that links your account."""
