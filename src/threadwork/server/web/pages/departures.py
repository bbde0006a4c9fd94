"""Changing a member's role, or removing them. The page first shows what that would strand."""

from litestar import get, post
from litestar.params import FromPath

from threadwork.server.web.format import url
from threadwork.server.web.rendering import Html, page, query_of, see
from threadwork.server.web.visitors import Visit

_HEIR = "heir."


@get("/admin/members/{member:str}/departure")
async def consequences(request: Visit, member: FromPath[str]) -> Html:
    stranded = await request.user.session.members.stranded(
        member, role=query_of(request).text("role") or None
    )
    return page(request, "departure", stranded=stranded, member=member)


@post("/admin/members/{member:str}/departure")
async def depart(request: Visit, member: FromPath[str]) -> Html:
    form, members = request.user.form, request.user.session.members
    heirs = {name.removeprefix(_HEIR): heir for name, heir in form.entries() if name.startswith(_HEIR)}
    if role := form.text("role"):
        await members.set_role(member, role, heirs=heirs)
    else:
        await members.remove(member, heirs=heirs)
    return see(url("admin", "members"))


handlers = [consequences, depart]
