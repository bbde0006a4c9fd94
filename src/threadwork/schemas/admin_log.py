"""The admin log."""

from datetime import datetime
from typing import Protocol

import msgspec

from threadwork.schemas.operations import Cursor, Limit, get
from threadwork.schemas.views import Page


class LogEntry(msgspec.Struct):
    number: int
    at: datetime
    member: str
    member_id: str
    operator: bool
    """The operator acted in the member's name."""
    issued_by: str | None
    """Who issued the credential that the member used."""
    action: str
    subject: str
    channel: str | None
    details: dict[str, str | int]


class AdminLogApi(Protocol):
    @get("/admin-log", "read_admin_log", scope="admin")
    async def list(self, *, limit: Limit = 100, cursor: Cursor = None) -> Page[LogEntry]:
        """Who changed members, credentials, secrets and bindings, newest first."""
