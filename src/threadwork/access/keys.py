"""Access by a member's own key, proved as NIP-42 says."""

from threadwork.access import credentials
from threadwork.access.access import Access
from threadwork.errors import ForbiddenError
from threadwork.runtime.storage import Storage
from threadwork.schemas import events
from threadwork.schemas.events import Event
from threadwork.schemas.refusals import InvalidEventError
from threadwork.workspace.issuers import Issuer
from threadwork.workspace.keys import checked_pubkey
from threadwork.workspace.members import Member
from threadwork.workspace.timeline import admission
from threadwork.workspace.workspaces import Workspace


class KeyAccess(Access):
    def __init__(self, storage: Storage, workspace: Workspace, member: Member) -> None:
        self._key = key = workspace.members.key_of(member)
        super().__init__(
            storage, workspace, member, operator=False, issuer=Issuer(key.issued_by, key.issued_by)
        )

    async def take_up(self) -> None:
        """Before anything else is done with the key. The tokens of whoever entered it belong with it."""

        def work() -> None:
            self.workspace.members.mark_key_used(self.member)
            credentials.take_up(self, sparing=self._key.issued_by)

        if self._key.state == "unused" or not self.read(lambda: self.workspace.members.has_used(self.member)):
            await self.write(work)

    def _refresh(self) -> None:
        super()._refresh()
        if self.workspace.members.key_of(self.member).state == "ended":
            raise ForbiddenError(f"the key of {self.member.name} no longer signs in; connect with a token")


def memberships(storage: Storage, proof: Event, challenge: str, workspace_id: str | None) -> list[KeyAccess]:
    """Those of the key that signed the challenge, oldest first.

    Any workspace's admin can add any public key. So the oldest is the default: a later one changes nothing.
    """
    if proof.kind != events.SIGN_IN:
        raise InvalidEventError("unsupported_kind", f"AUTH takes kind {events.SIGN_IN}, not {proof.kind}")
    if admission.only_value(proof, "challenge") != challenge:
        raise InvalidEventError("invalid_tags", "the challenge is not the one sent on this connection")
    admission.check_recent(proof, storage.commits.clock.now())
    checked_pubkey(proof.pubkey)
    admission.check_signature(proof)
    with storage.runs.reading():
        rows = storage.db.all(
            "SELECT workspace, id FROM members WHERE workspace IN (SELECT id FROM workspaces)"
            " AND pubkey = ? AND removed = 0 AND key_state <> 'ended' ORDER BY number",
            (proof.pubkey,),
        )
        found = [
            KeyAccess(storage, workspace, workspace.members.get(member_id))
            for each, member_id in rows
            if workspace_id in (None, (workspace := storage.workspaces.known(each)).id)
        ]
    if not found:
        raise ForbiddenError(
            "this key is not a member's, or has been ended; an admin can add a member with it"
        )
    return found


def workspace_key(storage: Storage, workspace_id: str | None) -> str | None:
    """The public key of this workspace, or of the only one. Names can be guessed, and so are not taken."""
    with storage.runs.reading():
        found = [each for each in storage.workspaces.all() if workspace_id in (None, each.id)]
    return found[0].pubkey if len(found) == 1 else None
