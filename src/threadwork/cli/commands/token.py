from typing import Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_listing, open_session
from threadwork.cli.exits import UsageError
from threadwork.errors import InvalidError

app = typer.Typer()


@command(app, panel="Members and access")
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
        expires_in_ms = None if expires is None else _duration_ms(expires)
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


def _duration_ms(text: str) -> int:
    from threadwork.compiler.durations import parse_duration

    try:
        return parse_duration(text)
    except InvalidError as error:
        raise UsageError(f"--expires: {error}") from None
