"""Access for a program that the operator starts as a member."""

from threadwork.access.access import Access
from threadwork.core.records import Actor
from threadwork.workspace.issuers import OPERATOR


class DelegatedAccess(Access):
    """It sees only what the member may. The journal still says that the operator acted."""

    def __init__(self, operator: Access) -> None:
        super().__init__(operator.storage, operator.workspace, operator.member, operator=False)

    @property
    def actor(self) -> Actor:
        return Actor(self.member.id, operator=True, issued_by=OPERATOR)
