"""Bridges, with their conversations and accounts. Every member links an account of their own."""

from litestar import get, post
from litestar.params import FromPath

from threadwork.errors import InvalidError
from threadwork.server.web.forms import FieldError
from threadwork.server.web.rendering import Html, back, page, report, reveal
from threadwork.server.web.visitors import Visit
from threadwork.service.web_queries import offers


@get("/admin/bridges")
async def all_bridges(request: Visit) -> Html:
    visitor, chat = request.user, request.user.storage.workspaces.chat
    return page(
        request,
        "bridges",
        bridges=await visitor.session.bridges.all() if visitor.member.is_admin else [],
        members=await visitor.session.members.all(),
        own=visitor.read(lambda: chat.accounts_of(visitor.workspace.id, visitor.member.id)),
        holders=offers.credential_holders(visitor),
        channels=offers.shared_channels(visitor),
        platforms=chat.titles(),
    )


@post("/admin/bridges")
async def set_up(request: Visit) -> Html:
    form = request.user.form
    setup = await request.user.session.bridges.add(
        form.text("platform"),
        name=form.text("name").strip() or None,
        settings=_settings(form.text("settings")),
        public_url=form.text("public_url").strip() or None,
    )
    missing = [f"Set the secret {name}: {what}" for name, what in setup.missing_secrets.items()]
    return report(request, f"The bridge {setup.bridge.name}", [*setup.steps, *missing], setup.manifest)


@post("/admin/bridges/{bridge:str}")
async def change(request: Visit, bridge: FromPath[str]) -> Html:
    form, bridges = request.user.form, request.user.session.bridges
    conversation, member = form.text("conversation").strip(), form.text("member")
    match form.text("act"):
        case "check":
            found = [f"{'Fine' if each.ok else 'Wrong'}: {each.text}" for each in await bridges.check(bridge)]
            return report(request, f"The bridge {bridge}", found)
        case "code":
            about = "Send this to the bot, one to one, from the account that is yours. It soon expires."
            return reveal(request, about, (await bridges.code(bridge)).command)
        case "link":
            await bridges.link(bridge, conversation, form.text("channel"), guests=form.text("guests") or None)
        case "unlink":
            await bridges.unlink(bridge, conversation)
        case "link-account":
            await bridges.link_account(bridge, member, form.text("account"))
        case "unlink-account":
            await bridges.unlink_account(bridge, member)
        case "remove":
            await bridges.remove(bridge)
        case _:
            raise InvalidError("the act is check, code, link, unlink, link-account, unlink-account or remove")
    return back(request)


def _settings(text: str) -> dict[str, str]:
    pairs = [line.partition("=") for line in text.split("\n") if line.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise FieldError("settings", "each line of the settings is NAME=VALUE")
    return {name.strip(): value.strip() for name, _, value in pairs}


handlers = [all_bridges, set_up, change]
