"""The rights that a stored answer rests on. It is given again only while its member has them."""

from threadwork.engine.access import Access
from threadwork.errors import ConflictError

_ADMIN = "admin"


def grounds_of(access: Access) -> str:
    """Inside `write`, after the work. A right that the work itself gave up is not among them."""
    held = [each for each in (_ADMIN, *sorted(access.closed_channels_read)) if _holds(access, each)]
    return " ".join(held)


def require_grounds(access: Access, grounds: str) -> None:
    if not all(_holds(access, each) for each in grounds.split()):
        raise ConflictError("this request was done, and you have since lost a right that its answer takes")


def _holds(access: Access, ground: str) -> bool:
    workspace = access.workspace
    if ground == _ADMIN:
        return workspace.members.get(access.member.id).is_admin
    return access.can_read(workspace.channels.get(ground))
