"""The admin log."""

from threadwork.client.transport import Family
from threadwork.engine.identity_views import LogEntry
from threadwork.engine.views import Page


class AdminLog(Family):
    async def list(self, *, limit: int = 100, cursor: str | None = None) -> Page[LogEntry]:
        return await self._api.get("admin-log", Page[LogEntry], limit=limit, cursor=cursor)
