"""What the pages of administration offer: only what the member would not be refused."""

from contextlib import suppress

from threadwork.access import credentials
from threadwork.access.access import Access
from threadwork.errors import ForbiddenError
from threadwork.workflows import rights
from threadwork.workflows.transfers import Transfers
from threadwork.workspace.channels import Channel


def credential_holders(access: Access) -> set[str]:
    """The ids of those for whom this member may make a token or a link."""

    def read() -> set[str]:
        found = set()
        for member in access.workspace.members.all():
            with suppress(ForbiddenError):
                credentials.issuer_for(access, credentials.manageable(access, member, "issue credentials"))
                found.add(member.id)
        return found

    return access.read(read)


def possible_owners(access: Access, transfers: Transfers, workflow: str) -> list[str]:
    def read() -> list[str]:
        found = rights.manageable(access, workflow, "change its settings")
        return [each.name for each in transfers.possible_owners(access, found)]

    return access.read(read)


def shared_channels(access: Access) -> list[Channel]:
    """Those that a binding or a bridge can be given."""
    visible = access.read(lambda: access.workspace.channels.visible_to(access.member))
    return [each for each in visible if not (each.direct or each.archived)]
