"""The admin log."""

from typing import Protocol

from threadwork.engine.identity_views import LogEntry
from threadwork.engine.views import Page
from threadwork.schemas.operations import Cursor, Limit, get


class AdminLogApi(Protocol):
    @get("/admin-log", "read_admin_log", scope="admin")
    async def list(self, *, limit: Limit = 100, cursor: Cursor = None) -> Page[LogEntry]:
        """Who changed members, credentials, secrets and bindings, newest first."""
