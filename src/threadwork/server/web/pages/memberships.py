"""Who is in each group, and in each channel."""

from litestar import get, post
from litestar.params import FromPath

from threadwork.errors import InvalidError
from threadwork.server.web.format import url
from threadwork.server.web.rendering import Html, back, page, see
from threadwork.server.web.visitors import Visit
from threadwork.service import revisions


@get("/admin/groups")
async def groups(request: Visit) -> Html:
    session = request.user.session
    found, members = await session.groups.all(), await session.members.all()
    return page(request, "groups", groups=found, members=members, revision_of=revisions.of_group)


@post("/admin/groups")
async def change_group(request: Visit) -> Html:
    form, groups = request.user.form, request.user.session.groups
    match form.text("act"):
        case "make":
            request.user.precondition = request.user.service.preconditions.absent("group", form.text("name"))
            await groups.add(form.text("name"), [form.text("member")])
        case "add":
            await groups.add(form.text("name"), [form.text("member")])
        case "take-out":
            await groups.remove(form.text("name"), [form.text("member")])
        case "delete":
            await groups.remove(form.text("name"))
        case _:
            raise InvalidError("the act is make, add, take-out or delete")
    return back(request)


@get("/channels/{channel:str}/settings")
async def channel_settings(request: Visit, channel: FromPath[str]) -> Html:
    visitor = request.user
    inside, everyone = await visitor.session.channels.members(channel), await visitor.session.members.all()
    found = visitor.read(lambda: visitor.channel(channel))
    others = [each for each in everyone if each not in inside]
    return page(request, "channel_settings", channel=found, inside=inside, others=others)


@post("/channels/{channel:str}/settings")
async def change_channel(request: Visit, channel: FromPath[str]) -> Html:
    form, channels = request.user.form, request.user.session.channels
    match act := form.text("act"):
        case "add":
            await channels.join(channel, form.text("member"))
        case "take-out":
            await channels.leave(channel, form.text("member"))
        case "leave":
            await channels.leave(channel, request.user.member.id)
            return see(url("channels"))
        case "archive" | "restore":
            await channels.archive(channel, act == "archive")
        case _:
            raise InvalidError("the act is add, take-out, leave, archive or restore")
    return back(request)


handlers = [groups, change_group, channel_settings, change_channel]
