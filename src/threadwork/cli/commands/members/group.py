from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command, family
from threadwork.cli.connect import open_listing, open_session

app = typer.Typer()
group_app = family(app, "group", "Name sets of members.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The group's name.")]


@command(group_app)
async def add(
    common: Common, name: Name, members: Annotated[list[str], typer.Argument(metavar="MEMBER...")]
) -> None:
    """Make a group, or add members to one."""
    async with open_session(common, create=True) as session:
        await session.groups.add(name, members)
        output.answer(common, await session.groups.all(), f"Added {', '.join(members)} to {name}.")


@command(group_app)
async def remove(
    common: Common,
    name: Name,
    members: Annotated[list[str] | None, typer.Argument(metavar="[MEMBER]...")] = None,
) -> None:
    """Take members out of a group. With none named, delete it."""
    async with open_session(common) as session:
        await session.groups.remove(name, members or ())
        news = f"Took {', '.join(members)} out of {name}." if members else f"Deleted the group {name}."
        output.answer(common, await session.groups.all(), news)


@command(group_app, "list")
async def list_(common: Common) -> None:
    """List the groups."""
    async with open_listing(common) as session:
        groups = await session.groups.all()
    rows = ([name, ", ".join(members)] for name, members in groups.items())
    output.listing(common, groups, ["group", "members"], rows, "There is no group.")
