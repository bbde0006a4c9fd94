from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_host
from threadwork.cli.links import At, server_address

app = typer.Typer()


@command(app, "sign-in", panel="Members and access")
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
