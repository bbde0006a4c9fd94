"""What the rest of the product asks of outside chat platforms."""

from typing import NamedTuple

import msgspec

from threadwork.core.records import Actor
from threadwork.errors import NotFoundError
from threadwork.schemas.bridges import Conversation, Ref, WebRequest, WebResponse
from threadwork.workspace.admin_log import Action


class Caller(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who gave a chat command, and where. A storage format."""

    workspace: str
    member: str
    channel: str | None = None
    """The one that was written in, or that the conversation is linked to."""
    event: str | None = None
    """The command in the timeline."""
    bridge: str | None = None
    conversation: Conversation | None = None
    message: Ref | None = None
    replies_to: tuple[str, ...] = ()
    """The root of its thread, and the platform's message that it quotes or stands under."""
    in_thread: bool = False
    """False for a quotation, which stays in the one stream of its conversation."""
    replies_to_question: bool = False
    """To a platform's message that asked this member for an argument."""
    private: bool = False
    """Nobody else reads the answer, so it may speak of any channel that the member reads."""
    prefix: str = "/"
    by: Actor | None = None
    """The member, with how they came in."""

    @property
    def place(self) -> str:
        return f"{self.bridge}/{self.conversation.key}" if self.conversation else str(self.channel)

    @property
    def threads(self) -> set[str]:
        """What a reply to it, or to its answer, has in `replies_to`."""
        message = self.message.id if self.message else None
        return set(filter(None, (*self.replies_to, self.event, message)))


class EndedAccount(NamedTuple):
    """A line for the admin log."""

    action: Action
    subject: str
    details: dict[str, str]


class ChatPlatforms:
    """As it is here, there are none: the bridges feature overrides it. Workspaces and members are ids."""

    def titles(self) -> dict[str, str]:
        """By each platform's name."""
        return {}

    def accounts_of(self, workspace: str, member: str) -> dict[str, str | None]:
        """By each bridge's name."""
        return {}

    async def webhook(self, bridge_id: str, request: WebRequest) -> WebResponse:
        raise NotFoundError("there is no such bridge")

    # The rest are called inside a job.

    def tell(self, member: str, text: str) -> None:
        """One to one, at each of the member's accounts."""

    def reply(self, caller: Caller, text: str, *, asks: bool) -> None:
        """In the conversation of a command that came through a bridge."""

    def end_all(self, workspace: str, member: str) -> list[EndedAccount]:
        """Every way for an account to speak as the member."""
        return []

    def end_invitations_of(self, workspace: str, member: str) -> list[EndedAccount]:
        return []

    def end_invitations_by(self, workspace: str, issuer: str) -> list[EndedAccount]:
        return []
