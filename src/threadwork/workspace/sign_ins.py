"""One-time links, and the browser sessions that they are spent on. Only hashes of the secrets are stored."""

import secrets
from typing import Literal, TypeAlias

from threadwork.store.database import Database
from threadwork.workspace.issuers import BY_ANOTHER_MEMBER, Issuer
from threadwork.workspace.members import Member
from threadwork.workspace.tokens import secret_digest

Kind: TypeAlias = Literal["link", "session"]

LINK_PATH = "/app/sign-in/"
LIFETIMES_MS: dict[Kind, int] = {"link": 7 * 86_400_000, "session": 30 * 86_400_000}


class SignIns:
    def __init__(self, db: Database, workspace_id: str) -> None:
        self._db = db
        self._workspace = workspace_id

    def add(self, kind: Kind, member: Member, issuer: Issuer, now_ms: int, secret: str = "") -> str:
        """Returns the secret, which is a new one unless given."""
        secret = secret or secrets.token_hex(32)
        self._db.execute("DELETE FROM sign_ins WHERE expires_at_ms <= ?", (now_ms,))
        self._db.execute(
            "INSERT INTO sign_ins"
            " (secret_digest, kind, workspace, member, expires_at_ms, issued_by, vouched_by)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (secret_digest(secret), kind, self._workspace, member.id, now_ms + LIFETIMES_MS[kind], *issuer),
        )
        return secret

    def forget(self, secret: str) -> None:
        self._end("secret_digest = ?", secret_digest(secret))

    def end_link(self, member: Member) -> None:
        self._end("member = ? AND kind = 'link'", member.id)

    def end_all(self, member: Member) -> None:
        self._end("member = ?", member.id)

    def end_invitations_of(self, member: Member) -> list[str]:
        """This and the next end unspent links that one member made for another, and say whose they were."""
        return self._end(f"member = ? AND kind = 'link' AND {BY_ANOTHER_MEMBER}", member.id)

    def end_invitations_by(self, issuer: Member) -> list[str]:
        return self._end(f"issued_by = ? AND kind = 'link' AND {BY_ANOTHER_MEMBER}", issuer.id)

    def _end(self, condition: str, value: str) -> list[str]:
        sql = f"DELETE FROM sign_ins WHERE workspace = ? AND {condition} RETURNING member"
        return self._db.column(sql, (self._workspace, value))


def live_sign_in(db: Database, kind: Kind, secret: str, now_ms: int) -> tuple[str, str, Issuer] | None:
    """The ids of its workspace and its member, and its issuer."""
    row = db.one(
        "SELECT workspace, member, issued_by, vouched_by FROM sign_ins"
        " WHERE secret_digest = ? AND kind = ? AND expires_at_ms > ?",
        (secret_digest(secret), kind, now_ms),
    )
    return None if row is None else (row[0], row[1], Issuer(*row[2:]))
