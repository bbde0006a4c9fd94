from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_session

app = typer.Typer()


@command(app, panel="Channels")
async def post(
    common: Common,
    channel: Annotated[str, typer.Argument(metavar="CHANNEL", help="Its name or its id.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="@name mentions a member.")],
    reply_to: Annotated[str | None, typer.Option(metavar="EVENT", help="The id of a message.")] = None,
) -> None:
    """Post a message. It starts the active workflows that it triggers."""
    async with open_session(common, create=True) as session:
        event = await session.channels.post(channel, text, reply_to=reply_to)
    output.answer(common, event, f"Posted {event.id}.")
