from pathlib import Path
from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_host

app = typer.Typer()


@command(app, panel="Administration")
async def backup(
    common: Common,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    with_keys: Annotated[bool, typer.Option("--with-keys", help="Also copy the secret keys.")] = False,
) -> None:
    """Copy the store and its blobs to a folder, while the engine runs."""
    from threadwork.app.operator.backups import back_up
    from threadwork.cli.format import count

    async with open_host(common) as host:
        made = await back_up(host, folder, with_keys=with_keys)
    contents = f"{count(made.runs, 'run')} and {count(made.blobs, 'blob')}"
    output.answer(common, made, f"Backed up {contents} to {made.path} ({made.size_bytes / 1e6:,.1f} MB).")
    if with_keys:
        output.note(f"It holds the keys from {made.keys}: whoever can read it can sign and read secrets.")
    else:
        output.note(
            f"The keys are not in it. They are in {made.keys}: keep a copy apart,"
            f" and put it back as keys/ when you restore. Without them it can be read, and cannot run."
        )
