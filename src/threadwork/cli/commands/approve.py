from typing import Annotated

import typer

from threadwork.cli.common import Common, Run, Step, command
from threadwork.cli.run_options import Comment, decide

app = typer.Typer()


@command(app, panel="Acting on runs")
async def approve(
    common: Common,
    run: Run,
    step: Step,
    comment: Comment = "",
    fields: Annotated[
        list[str] | None, typer.Option("--field", metavar="NAME=VALUE", help="A field that it asks for.")
    ] = None,
) -> None:
    """Give an approval."""
    await decide(common, run, step, True, comment, fields or ())
