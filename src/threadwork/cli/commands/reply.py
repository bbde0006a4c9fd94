from typing import Annotated

import typer

from threadwork.cli.common import Common, Run, Step, command
from threadwork.cli.connect import open_session
from threadwork.cli.exits import UsageError
from threadwork.cli.run_options import tell_answer

app = typer.Typer()


@command(app, panel="Acting on runs")
async def reply(
    common: Common,
    run: Run,
    step: Step,
    result: Annotated[str | None, typer.Option("--output", metavar="JSON", help="The result.")] = None,
    failure: Annotated[
        str | None, typer.Option(metavar="CODE[: TEXT]", help="Say that the work failed, and why.")
    ] = None,
    key: Annotated[
        str, typer.Option("--key", metavar="KEY", help="The same key and reply again change nothing.")
    ] = "command-line",
    work_scope: Annotated[
        str | None,
        typer.Option(metavar="CHANNEL", help="Where the work was done, if not where it was asked."),
    ] = None,
) -> None:
    """Answer a task that an `ask` step gave you."""
    from threadwork.cli.values import parse_object
    from threadwork.service.runs.tasks import Failure

    if (result is None) == (failure is None):
        raise UsageError("give either --output JSON or --failure CODE")
    value = None if result is None else parse_object(result, "--output")
    cause = None if failure is None else Failure(*(part.strip() for part in failure.split(":", 1)))
    async with open_session(common) as session:
        task = await session.tasks.of_step(run, step)
        verdict = await session.tasks.reply(task, key, output=value, failure=cause, work_scope=work_scope)
        await tell_answer(common, session, run, step, verdict, "replied to")
