"""What the rest of the product asks of outside chat platforms."""

from typing import NamedTuple

from threadwork.errors import NotFoundError
from threadwork.schemas.bridges import WebRequest, WebResponse
from threadwork.workspace.admin_log import Action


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

    def revision(self, workspace: str, bridge: str) -> str:
        raise NotFoundError("there is no such bridge")

    async def webhook(self, bridge_id: str, request: WebRequest) -> WebResponse:
        raise NotFoundError("there is no such bridge")

    # The rest are called inside a job.

    def tell(self, member: str, text: str) -> None:
        """One to one, at each of the member's accounts."""

    def end_all(self, workspace: str, member: str) -> list[EndedAccount]:
        """Every way for an account to speak as the member."""
        return []

    def end_invitations_of(self, workspace: str, member: str) -> list[EndedAccount]:
        return []

    def end_invitations_by(self, workspace: str, issuer: str) -> list[EndedAccount]:
        return []
