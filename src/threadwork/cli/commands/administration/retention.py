from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, Run, command, duration_option_ms
from threadwork.cli.connect import open_session
from threadwork.cli.exits import UsageError

app = typer.Typer()


@command(app)
async def prune(
    common: Common,
    older_than: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Such as 30d. By default, `retention.runs`.")
    ] = None,
    workflow: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one's runs.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count them, and remove nothing.")] = False,
) -> None:
    """Remove runs that ended long ago, with their journals and blobs."""
    from threadwork.cli.format import count

    age_ms = _age_ms(common, older_than)
    async with open_session(common) as session:
        pruned = await session.workflows.prune(age_ms, workflow=workflow, dry_run=dry_run)
    line = f"{'Would remove' if dry_run else 'Removed'} {count(pruned.runs, 'run')}."
    if pruned.held:
        line += f" Kept {pruned.held} with a running call or delivery, or a failed undo to resolve."
    output.answer(common, pruned, line)


def _age_ms(common: Common, typed: str | None) -> int:
    from threadwork.app.config import load_config, parse_age

    if typed is not None:
        return duration_option_ms("--older-than", typed, parse_age)
    # This folder's configuration says nothing of what a server elsewhere should keep.
    if common.url is None and (configured := load_config(common.config).retention.runs_ms) is not None:
        return configured
    raise UsageError("say which runs to remove, as in --older-than 30d")


@command(app)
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
