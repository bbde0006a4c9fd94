"""Changing a member's role, or removing them. The page first shows what that would strand."""

from litestar import get, post
from litestar.params import FromPath

from threadwork.server.web.pages import Html, page, see
from threadwork.server.web.visitors import Visit
from threadwork.server.web.wording import url

_PATHS = ["/admin/members/{member:str}/removal", "/admin/members/{member:str}/role/{role:str}"]
_HEIR = "heir."


@get(_PATHS)
async def consequences(request: Visit, member: FromPath[str]) -> Html:
    stranded = await request.user.session.members.stranded(member, role=request.path_params.get("role"))
    return page(request, "departure", stranded=stranded, member=member)


@post(_PATHS)
async def depart(request: Visit, member: FromPath[str]) -> Html:
    form, members = request.user.form, request.user.session.members
    heirs = {name.removeprefix(_HEIR): heir for name, heir in form.entries() if name.startswith(_HEIR)}
    if role := request.path_params.get("role"):
        await members.set_role(member, role, heirs=heirs)
    else:
        await members.remove(member, heirs=heirs)
    return see(url("admin", "members"))


handlers = [consequences, depart]
