import typer

from threadwork.cli.common import Common, Run, Step, command
from threadwork.cli.run_options import Comment, decide

app = typer.Typer()


@command(app, panel="Acting on runs")
async def reject(common: Common, run: Run, step: Step, comment: Comment = "") -> None:
    """Refuse an approval."""
    await decide(common, run, step, False, comment)
