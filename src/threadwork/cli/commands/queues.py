import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_listing

app = typer.Typer()


@command(app, panel="Connections")
async def queues(common: Common) -> None:
    """List the queues, with the state of their connections and the workflows that listen."""
    async with open_listing(common) as session:
        found = await session.queues.all()
    rows = (
        [
            each.name,
            each.kind or "",
            each.state.replace("_", " "),
            format.moment(each.since),
            ", ".join(each.workflows),
            each.cause or "",
        ]
        for each in found
    )
    headings = ["queue", "kind", "state", "since", "workflows", "cause"]
    output.listing(common, found, headings, rows, "No server has a queue, and no workflow listens to one.")
