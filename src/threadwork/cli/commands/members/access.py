from typing import Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command, duration_option_ms
from threadwork.cli.connect import open_host, open_listing, open_session
from threadwork.cli.exits import UsageError
from threadwork.cli.links import At, server_address
from threadwork.cli.paging import every

app = typer.Typer()


@command(app)
async def token(
    common: Common,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The member that it is for.")] = None,
    scopes: Annotated[
        list[str] | None,
        typer.Option("--scope", metavar="SCOPE", help="read, write or admin. The default is all three."),
    ] = None,
    expires: Annotated[str | None, typer.Option(metavar="DURATION", help="Such as 12h or 30d.")] = None,
    label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.")] = "",
    listed: Annotated[bool, typer.Option("--list", help="List the tokens instead.")] = False,
    revoke: Annotated[str | None, typer.Option(metavar="ID", help="End a token instead.")] = None,
) -> None:
    """Print a new token for a member. It is shown only this once."""
    from threadwork.workspace.tokens import SCOPES

    if [name is not None, listed, revoke is not None].count(True) != 1:
        raise UsageError("give one of NAME, --list and --revoke ID")
    if name is not None:
        expires_in_ms = None if expires is None else duration_option_ms("--expires", expires)
        async with open_session(common, create=True) as session:
            made = await session.tokens.create(
                name, scopes=scopes or SCOPES, expires_in_ms=expires_in_ms, label=label
            )
        output.answer(common, made, str(made.token))
    elif revoke is not None:
        async with open_session(common) as session:
            ended = await session.tokens.revoke(revoke)
        output.answer(common, ended, f"Revoked the token {ended.id} of {ended.member}.")
    else:
        await _list(common)


async def _list(common: Common) -> None:
    async with open_listing(common) as session:
        tokens = await session.tokens.all()
    rows = (
        [
            each.id,
            each.member,
            ",".join(each.scopes),
            "revoked" if each.revoked else format.moment(each.expires_at) or "never",
            each.issued_by or "",
            output.one_line(each.label),
        ]
        for each in tokens
    )
    output.listing(
        common,
        tokens,
        ["id", "member", "scopes", "expires", "issued by", "label"],
        rows,
        "There is no token.",
    )


@command(app, "sign-in")
async def sign_in(
    common: Common,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, the owner.")] = None,
    at: At = None,
) -> None:
    """Print a link that signs a person in to the web app, once."""
    from threadwork.access.sessions import make_link

    address = server_address(common, at)
    async with open_host(common) as host:
        access = host.operator(common.member, common.workspace).access
        link = address + await make_link(access, name or access.member.id)
    output.answer(common, {"link": link}, link)


_SCREENFUL = 50


@command(app, "admin-log")
async def admin_log(
    common: Common,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", metavar="N", min=0, help="50, or all with --json. 0 is all."),
    ] = None,
) -> None:
    """Say who changed members, credentials, secrets and bindings, newest first."""
    wanted = limit if limit is not None or common.json else _SCREENFUL
    async with open_session(common) as session:
        found = await every(session.admin_log.list, wanted + 1 if wanted else None)
    shown = found[: wanted or None]
    rows = (
        [
            format.moment(each.at),
            f"the operator, as {each.member}" if each.operator else each.member,
            each.action,
            each.subject,
            each.channel or "",
            output.one_line(", ".join(f"{name}: {value}" for name, value in each.details.items())),
        ]
        for each in shown
    )
    output.listing(
        common, shown, ["when", "who", "did", "to", "channel", "details"], rows, "Nothing is logged."
    )
    if len(found) > len(shown):
        output.note(("There are older entries; --limit 0 lists all.", "dim"))
