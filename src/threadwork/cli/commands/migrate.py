from pathlib import Path
from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import existing_location, location_in
from threadwork.cli.exits import UsageError

app = typer.Typer()


@command(app, panel="Administration")
def migrate(
    common: Common,
    to: Annotated[str, typer.Option(metavar="URL", help="An empty PostgreSQL database or schema.")],
) -> None:
    """Move the SQLite store, with its unfinished runs, to PostgreSQL."""
    from threadwork.app.operator.migration import move_store
    from threadwork.cli.format import count

    if not isinstance(target := location_in("--to", to), str):
        raise UsageError("--to takes a PostgreSQL URL: postgresql://USER@HOST/DATABASE")
    if not isinstance(source := existing_location(common), Path):
        raise UsageError("the store is on PostgreSQL already; pg_dump and pg_restore move one from there")
    moved = move_store(common.data, source, target)
    contents = f"{count(moved.runs, 'run')} ({moved.unfinished_runs:,} unfinished)"
    verified = count(moved.rows, "row")
    output.answer(common, moved, f"Moved {contents} to {moved.database}, and verified {verified}.")
    output.note(
        f"From now on name it with --database or THREADWORK_DATABASE. Keep {common.data}:"
        " its keys/ and blobs/ are still in use, and every server needs them."
    )
