from typing import Annotated

import typer

from threadwork.cli.common import Common, Run, command
from threadwork.cli.connect import open_session
from threadwork.cli.run_options import tell_act

app = typer.Typer()


@command(app, panel="Acting on runs")
async def send(
    common: Common,
    run: Run,
    event: Annotated[str, typer.Argument(metavar="EVENT", help="Its name.")],
    data: Annotated[str | None, typer.Argument(metavar="[JSON]", help="The event's data.")] = None,
) -> None:
    """Send a run an event."""
    from threadwork.cli.values import parse_json

    value = None if data is None else parse_json(data, "the event's data")
    async with open_session(common) as session:
        view = await session.runs.send(run, event, value)
    tell_act(common, view, f"Sent {event}.")
