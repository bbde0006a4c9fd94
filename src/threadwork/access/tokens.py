"""Access by a token, which is looked at again whenever the member reads or writes."""

from collections.abc import Sequence

from threadwork.access import credentials
from threadwork.access.access import Access, Grant
from threadwork.errors import ForbiddenError, UnauthenticatedError
from threadwork.runtime.storage import Storage
from threadwork.workspace.members import Member
from threadwork.workspace.names import name_key
from threadwork.workspace.tokens import SCOPES, Token
from threadwork.workspace.workspaces import Workspace


class TokenAccess(Access):
    def __init__(self, storage: Storage, secret: str) -> None:
        """Raises `UnauthenticatedError`, as every read and write does once the token no longer holds."""
        with storage.runs.reading():
            workspace, member, self.token = _holder(storage, secret)
        super().__init__(storage, workspace, member, operator=False, issuer=self.token.issuer)
        self._secret = secret

    async def take_up(self) -> None:
        """Before anything else is done with the token. Only its first use writes."""

        def work() -> None:
            self.workspace.tokens.mark_used(self.token)
            credentials.take_up(self)

        if not self.token.used:
            await self.write(work)

    def require_scope(self, scope: str) -> None:
        if scope not in self.token.scopes:
            raise ForbiddenError(f"this token lacks the scope '{scope}'")

    def require_admin(self, act: str) -> None:
        super().require_admin(act)
        self.require_scope("admin")

    def delegate(self, scopes: Sequence[str] | None, expires_at_ms: int | None) -> Grant:
        scopes = sorted(self.token.scopes) if scopes is None else scopes
        if wider := sorted({*map(name_key, scopes)}.intersection(SCOPES) - self.token.scopes):
            raise ForbiddenError(f"this token cannot make one with a scope that it lacks: {', '.join(wider)}")
        own = self.token.expires_at_ms
        if own is not None and expires_at_ms is not None and expires_at_ms > own:
            raise ForbiddenError("this token cannot make one that outlives it")
        return Grant(scopes, own if expires_at_ms is None else expires_at_ms)

    def _refresh(self) -> None:
        _, self.member, self.token = _holder(self.storage, self._secret)


def _holder(storage: Storage, secret: str) -> tuple[Workspace, Member, Token]:
    found = storage.workspaces.authenticate(secret, storage.commits.clock.now())
    if found is None:
        raise UnauthenticatedError("the token is unknown, expired or revoked")
    return found
