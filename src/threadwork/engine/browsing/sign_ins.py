"""One-time links, and the browser sessions that they are spent on. Only hashes of the secrets are stored."""

import hmac
import secrets
from contextlib import suppress
from typing import Literal

from threadwork.engine.access import Access
from threadwork.errors import ForbiddenError, InvalidError, UnauthenticatedError
from threadwork.runtime.runtime import Runtime
from threadwork.workspace.members import Member
from threadwork.workspace.tokens import secret_digest
from threadwork.workspace.workspaces import Workspace

Kind = Literal["link", "session"]

LINK_PATH = "/app/sign-in/"
LIFETIMES_MS: dict[Kind, int] = {"link": 7 * 86_400_000, "session": 30 * 86_400_000}
_MIN_KEY_CHARACTERS = 32
_REFUSALS: dict[Kind, str] = {
    "link": "this link has been used, has expired or was replaced by a newer one",
    "session": "this browser has no session, or it has ended",
}


class BrowserAccess(Access):
    def __init__(self, runtime: Runtime, secret: str) -> None:
        """Raises `UnauthenticatedError`, as every read and write does once the session has ended."""
        with runtime.reading():
            workspace, member = _holder(runtime, "session", secret)
        super().__init__(runtime, workspace, member, operator=False)
        self._secret = secret

    async def sign_out(self) -> None:
        await self.write(lambda: _forget(self.runtime, self._secret))

    def _refresh(self) -> None:
        _, self.member = _holder(self.runtime, "session", self._secret)


async def make_link(access: Access, member: str) -> str:
    """The link's path. It takes the place of the member's earlier link, if that is unspent."""

    def work() -> str:
        found = _manageable(access, member)
        if found.kind != "person":
            raise InvalidError(f"{found.name} is an agent, and agents use tokens")
        _end(access, found, "link")
        return LINK_PATH + _add(access.runtime, "link", access.workspace, found)

    return await access.write(work)


async def sign_out_everywhere(access: Access, member: str) -> None:
    def work() -> None:
        found = _manageable(access, member)
        for kind in LIFETIMES_MS:
            _end(access, found, kind)

    await access.write(work)


def invitee(runtime: Runtime, link_secret: str) -> tuple[Workspace, Member]:
    """Whom a link would sign in. Asking does not spend it."""
    with runtime.reading():
        return _holder(runtime, "link", link_secret)


async def spend(runtime: Runtime, link_secret: str, key: str = "") -> str:
    """The secret of a new session. A repeat under the same idempotency `key` gets the same session."""
    salt = key if len(key) >= _MIN_KEY_CHARACTERS else secrets.token_hex(32)
    secret = hmac.new(link_secret.encode(), salt.encode(), "sha256").hexdigest()

    def unspent() -> tuple[Workspace, Member] | None:
        with suppress(UnauthenticatedError):
            _holder(runtime, "session", secret)
            return None
        return _holder(runtime, "link", link_secret)

    def work() -> None:
        if holder := unspent():
            _forget(runtime, link_secret)
            _add(runtime, "session", *holder, secret=secret)

    with runtime.reading():
        unspent()  # A wrong link costs a read, and never a commit.
    await runtime.commits.submit(work)
    return secret


def _manageable(access: Access, reference: str) -> Member:
    found = access.workspace.members.find(reference)
    if found.id != access.member.id:
        access.require_admin("manage how another member signs in")
    if found.role == "owner" and access.member.role != "owner":
        raise ForbiddenError("only an owner may manage how an owner signs in")
    return found


def _add(runtime: Runtime, kind: Kind, workspace: Workspace, member: Member, *, secret: str = "") -> str:
    secret, now = secret or secrets.token_hex(32), runtime.commits.now
    runtime.db.execute("DELETE FROM sign_ins WHERE expires_at_ms <= ?", (now,))
    runtime.db.execute(
        "INSERT INTO sign_ins (secret_digest, kind, workspace, member, expires_at_ms) VALUES (?, ?, ?, ?, ?)",
        (secret_digest(secret), kind, workspace.id, member.id, now + LIFETIMES_MS[kind]),
    )
    return secret


def _end(access: Access, member: Member, kind: Kind) -> None:
    access.runtime.db.execute(
        "DELETE FROM sign_ins WHERE workspace = ? AND member = ? AND kind = ?",
        (access.workspace.id, member.id, kind),
    )


def _forget(runtime: Runtime, secret: str) -> None:
    runtime.db.execute("DELETE FROM sign_ins WHERE secret_digest = ?", (secret_digest(secret),))


def _holder(runtime: Runtime, kind: Kind, secret: str) -> tuple[Workspace, Member]:
    row = runtime.db.one(
        "SELECT workspace, member FROM sign_ins WHERE secret_digest = ? AND kind = ? AND expires_at_ms > ?",
        (secret_digest(secret), kind, runtime.clock.now()),
    )
    if row is not None:
        workspace = runtime.workspaces.known(row[0])
        if not (member := workspace.members.get(row[1])).removed:
            return workspace, member
    raise UnauthenticatedError(_REFUSALS[kind])
