"""The admin log."""

from litestar import get

from threadwork.engine.identity_views import LogEntry
from threadwork.engine.views import Page
from threadwork.server.api.requests import ADMIN, ApiRequest, Cursor, Limit


@get("/admin-log", summary="Who changed members, credentials, secrets and bindings, newest first", opt=ADMIN)
async def read_admin_log(request: ApiRequest, limit: Limit = 100, cursor: Cursor = None) -> Page[LogEntry]:
    return await request.admit().admin_log.list(limit=limit, cursor=cursor)


handlers = [read_admin_log]
