import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_listing

app = typer.Typer()


@command(app, panel="Connections")
async def endpoints(common: Common) -> None:
    """List the endpoints that are called, with their breakers and the last minute's failures."""
    async with open_listing(common) as session:
        found = await session.endpoints.all()
    rows = (
        [
            each.name,
            each.breaker,
            f"{each.failures}/{each.calls}",
            str(each.waiting),
            each.last_failure or "",
            format.moment(each.probe_at),
        ]
        for each in found
    )
    headings = ["endpoint", "breaker", "failed", "waiting", "last failure", "next probe"]
    output.listing(common, found, headings, rows, "No endpoint has been called.")
