from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_listing, open_session

app = typer.Typer(
    name="channel",
    help="Make channels, and say who is in them.",
    no_args_is_help=True,
    rich_help_panel="Channels",
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The channel's name.")]
Member = Annotated[str, typer.Argument(metavar="MEMBER", help="A member's name.")]


@command(app)
async def add(
    common: Common,
    name: Name,
    members: Annotated[
        list[str] | None, typer.Argument(metavar="[MEMBER]...", help="Who is in it, beside you.")
    ] = None,
    closed: Annotated[bool, typer.Option("--closed", help="Only those in it may read it.")] = False,
) -> None:
    """Make a channel."""
    async with open_session(common, create=True) as session:
        added = await session.channels.add(name, open=not closed, members=members or ())
    output.answer(common, added, f"Made the {'open' if added.open else 'closed'} channel {added.name}.")


@command(app, "list")
async def list_(common: Common) -> None:
    """List the channels."""
    async with open_listing(common) as session:
        channels = await session.channels.all()
    rows = (
        [
            each.name,
            "archived" if each.archived else "direct" if each.direct else "open" if each.open else "closed",
            each.id,
            output.one_line(each.topic),
        ]
        for each in channels
    )
    output.listing(common, channels, ["name", "kind", "id", "topic"], rows, "There is no channel.")


@command(app)
async def members(common: Common, name: Name) -> None:
    """List who is in a channel."""
    async with open_listing(common) as session:
        found = await session.channels.members(name)
    rows = ([each.name, each.kind, each.role] for each in found)
    output.listing(common, found, ["name", "kind", "role"], rows, "Nobody is in it.")


@command(app)
async def join(common: Common, name: Name, member: Member) -> None:
    """Bring a member into a channel."""
    async with open_session(common) as session:
        await session.channels.join(name, member)
    output.answer(common, {"channel": name, "member": member}, f"{member} is in {name}.")


@command(app)
async def leave(common: Common, name: Name, member: Member) -> None:
    """Take a member out of a channel."""
    async with open_session(common) as session:
        await session.channels.leave(name, member)
    output.answer(common, {"channel": name, "member": member}, f"{member} is not in {name}.")


@command(app)
async def archive(
    common: Common, name: Name, undo: Annotated[bool, typer.Option("--undo", help="Open it again.")] = False
) -> None:
    """Close a channel to new messages. It can still be read."""
    async with open_session(common) as session:
        channel = await session.channels.archive(name, not undo)
    output.answer(common, channel, f"{'Archived' if channel.archived else 'Restored'} {channel.name}.")
