"""`/mcp`: streamable HTTP with no sessions, so each request stands on its own token."""

from typing import Any

from litestar import Request, post
from litestar.exceptions import HTTPException
from litestar.types import ASGIApp

from threadwork.server.authentication import Caller, bearer
from threadwork.server.mcp import library
from threadwork.server.mcp.tools import Desk
from threadwork.service.session import Session
from threadwork.skills.extras import preload


@post("/mcp", guards=[bearer], opt={"scope": "read"}, include_in_schema=False)
async def answer_mcp(request: Request[Caller, Any, Any]) -> ASGIApp:
    caller, service = request.user, request.user.service
    session: Session = caller.admit()
    if not library.is_installed():
        raise HTTPException(library.INSTALL, status_code=501)
    await preload("threadwork.server.mcp.protocol")
    from threadwork.server.mcp.protocol import over_http

    def admit_write(channel: str | None) -> None:
        caller.require_scope("write")
        if channel is not None:
            # The member and the workspace were counted above.
            service.limits.spend(workspace="", channel=caller.read(lambda: caller.channel(channel).id))

    desk = Desk(session, service.skills, admit_write, service.storage.commits.yielding)
    return over_http(desk, service.settings.max_body_bytes)


handlers = [answer_mcp]
