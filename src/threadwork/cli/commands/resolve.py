from typing import Annotated, Literal

import typer

from threadwork.cli.common import Common, Run, Step, command
from threadwork.cli.connect import open_session
from threadwork.cli.run_options import tell_act

app = typer.Typer()


@command(app, panel="Acting on runs")
async def resolve(
    common: Common,
    run: Run,
    step: Step,
    outcome: Annotated[
        Literal["done", "retry", "fail"],
        typer.Option(case_sensitive=False, help="It did its work, is to be called again, or fails."),
    ],
    result: Annotated[
        str | None, typer.Option("--output", metavar="JSON", help="With `done`, the step's output.")
    ] = None,
) -> None:
    """Settle a step that may or may not have done its work."""
    from threadwork.cli.values import parse_object

    value = None if result is None else parse_object(result, "--output")
    async with open_session(common) as session:
        view = await session.runs.resolve(run, step, outcome, value)
    tell_act(common, view, f"Resolved {step} as {outcome}.")
