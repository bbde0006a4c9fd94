from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command, family
from threadwork.cli.connect import open_host

app = typer.Typer()
workspace_app = family(app, "workspace", "Keep several teams apart in one data directory.")


@command(workspace_app)
async def add(
    common: Common,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What --workspace calls it.")],
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its first member. The default is your own name.")
    ] = None,
) -> None:
    """Make a workspace, with its own members, channels, workflows and key."""
    from threadwork.app.operator.workspaces import add_workspace

    async with open_host(common, create=True) as host:
        me = await host.operator(common.member, common.workspace).members.me()
        added = await add_workspace(host, name, me.name if owner is None else owner)
    output.answer(common, added, f"Made the workspace {added.name}, with {added.owner} as its owner.")


@command(workspace_app, "list")
async def list_(common: Common) -> None:
    """List the workspaces."""
    from threadwork.app.operator.workspaces import list_workspaces

    async with open_host(common) as host:
        found = list_workspaces(host)
    rows = ([each.name, each.owner, each.pubkey] for each in found)
    output.listing(common, found, ["name", "owner", "key"], rows, "There is no workspace.")
