import typer

from threadwork.cli import output
from threadwork.cli.common import Common, Run, command
from threadwork.cli.connect import open_session

app = typer.Typer()


@command(app, panel="Administration")
async def erase(common: Common, run: Run) -> None:
    """Remove a finished run's values and messages for good. Its export still verifies."""
    from threadwork.cli.format import count

    async with open_session(common) as session:
        erased = await session.audit.erase(run)
    root, *children = erased.runs
    family = f" and {count(len(children), 'child run')}" if children else ""
    line = f"Erased the values of run {root}{family}, and {count(erased.events, 'event')} of the timeline."
    output.answer(common, erased, line)
    if not erased.scrubbed:
        output.note("The rows are gone. The database server's own files hold them until it reuses the space.")
    for other in erased.related:
        output.note(f"Run {other} is linked to it by a retry, and still holds the same input.")
