"""Which account on a platform is which member. A member has one account for each bridge."""

import os
from base64 import b32encode
from hashlib import sha256
from typing import NamedTuple

from threadwork.store.database import Database
from threadwork.workspace.issuers import BY_ANOTHER_MEMBER, Issuer

CODE_LIFE_MS = 10 * 60_000
_CODE_BYTES = 10
"""Too many to guess, so attempts need no counting."""
_LIVE = "member IN (SELECT id FROM members WHERE id = member AND removed = 0)"


class Holder(NamedTuple):
    member: str
    issuer: Issuer
    used: bool = False


class Accounts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def link(self, bridge_id: str, account: str, member_id: str, issuer: Issuer) -> None:
        self._db.execute(
            "DELETE FROM bridge_accounts WHERE bridge = ? AND (account = ? OR member = ?)",
            (bridge_id, account, member_id),
        )
        self._db.execute(
            "INSERT INTO bridge_accounts (bridge, account, member, issued_by, vouched_by, used)"
            " VALUES (?, ?, ?, ?, ?, 0)",
            (bridge_id, account, member_id, *issuer),
        )

    def unlink(self, bridge_id: str, member_id: str) -> bool:
        sql = "DELETE FROM bridge_accounts WHERE bridge = ? AND member = ?"
        return bool(self._db.execute(sql, (bridge_id, member_id)))

    def unlink_all(self, member_id: str) -> list[tuple[str, str]]:
        """With the member's codes. This and the next two return the bridge and the member of each account."""
        self._db.execute("DELETE FROM bridge_codes WHERE member = ?", (member_id,))
        return self._unlink_where("member = ?", member_id)

    def unlink_invitations_of(self, member_id: str) -> list[tuple[str, str]]:
        return self._unlink_where(f"member = ? AND used = 0 AND {BY_ANOTHER_MEMBER}", member_id)

    def unlink_invitations_by(self, issuer_id: str) -> list[tuple[str, str]]:
        return self._unlink_where(f"issued_by = ? AND used = 0 AND {BY_ANOTHER_MEMBER}", issuer_id)

    def mark_used(self, bridge_id: str, account: str) -> None:
        self._db.execute(
            "UPDATE bridge_accounts SET used = 1 WHERE bridge = ? AND account = ?", (bridge_id, account)
        )

    def holder(self, bridge_id: str, account: str) -> Holder | None:
        row = self._db.one(
            "SELECT member, issued_by, vouched_by, used FROM bridge_accounts"
            f" WHERE bridge = ? AND account = ? AND {_LIVE}",
            (bridge_id, account),
        )
        return None if row is None else Holder(row[0], Issuer(*row[1:3]), bool(row[3]))

    def member(self, bridge_id: str, account: str) -> str | None:
        return holder.member if (holder := self.holder(bridge_id, account)) else None

    def of_member(self, member_id: str) -> dict[str, str]:
        """The account on each bridge."""
        sql = f"SELECT bridge, account FROM bridge_accounts WHERE member = ? AND {_LIVE}"
        return dict(self._db.all(sql, (member_id,)))

    def of_bridge(self, bridge_id: str) -> dict[str, str]:
        """The member of each account."""
        sql = f"SELECT account, member FROM bridge_accounts WHERE bridge = ? AND {_LIVE} ORDER BY account"
        return dict(self._db.all(sql, (bridge_id,)))

    def issue_code(self, bridge_id: str, member_id: str, issuer: Issuer, now_ms: int) -> str:
        """It replaces the member's earlier one."""
        code = b32encode(os.urandom(_CODE_BYTES)).decode()
        self._db.execute(
            "INSERT INTO bridge_codes (bridge, member, digest, expires_at_ms, issued_by, vouched_by)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (bridge, member) DO UPDATE"
            " SET digest = excluded.digest, expires_at_ms = excluded.expires_at_ms,"
            " issued_by = excluded.issued_by, vouched_by = excluded.vouched_by",
            (bridge_id, member_id, _digest(code), now_ms + CODE_LIFE_MS, *issuer),
        )
        return code

    def redeem(self, bridge_id: str, code: str, now_ms: int) -> Holder | None:
        """Whose code it was."""
        row = self._db.one(
            f"DELETE FROM bridge_codes WHERE bridge = ? AND digest = ? AND expires_at_ms > ? AND {_LIVE}"
            " RETURNING member, issued_by, vouched_by",
            (bridge_id, _digest(code), now_ms),
        )
        return None if row is None else Holder(row[0], Issuer(*row[1:]))

    def _unlink_where(self, condition: str, value: str) -> list[tuple[str, str]]:
        return self._db.all(
            f"DELETE FROM bridge_accounts WHERE {condition} RETURNING bridge, member", (value,)
        )


def _digest(code: str) -> str:
    return sha256(code.strip().upper().encode(errors="replace")).hexdigest()
