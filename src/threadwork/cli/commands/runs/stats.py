from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_session

if TYPE_CHECKING:
    from threadwork.schemas.evidence import WorkflowStats

app = typer.Typer()


@command(app)
async def stats(
    common: Common,
    workflow: Annotated[str, typer.Argument(metavar="WORKFLOW", help="Its name.")],
    version: Annotated[
        int | None,
        typer.Option(metavar="V", min=1, max=2**31 - 1, help="By default, that of the latest ended run."),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="How many runs to read.")] = 200,
) -> None:
    """Show where a workflow's time goes, which steps fail, and which wait for nothing that they read."""
    async with open_session(common) as session:
        found = await session.stats.get(workflow, version=version, runs=runs)
    if common.json:
        output.say_json(found)
        return
    if found.runs:
        _say_figures(found)
    else:
        output.say(f"No run of {found.workflow}, version {found.version}, has ended yet.")
    if found.unread_waits:
        output.say("\nSteps that wait for another, and read nothing of it:")
    for wait in found.unread_waits:
        output.say(
            f"  {wait.step} waits for {wait.waits_for}", f" ({_time(wait.median_ms)})" if found.runs else ""
        )


def _say_figures(found: "WorkflowStats") -> None:
    output.say(
        (f"{found.workflow}, version {found.version}: ", "bold"),
        f"{format.count(found.runs, 'run')}, {found.failure_rate:.0%} failed,"
        f" median {_time(found.median_ms)}, p95 {_time(found.p95_ms)}\n",
    )
    rows = (
        [
            step.step,
            f"{step.activations:,}",
            *map(_time, (step.median_ms, step.p95_ms, step.queued_ms)),
            *(f"{rate:.0%}" for rate in (step.failure_rate, step.timeout_rate, step.critical_rate)),
        ]
        for step in found.steps
    )
    output.table(["step", "times", "median", "p95", "queued", "failed", "timed out", "critical"], rows)
    if path := " → ".join(found.critical_path):
        output.say(f"\nThe critical path of {found.critical_path_rate:.0%} of runs: {path}")


def _time(time_ms: int) -> str:
    return format.duration(time_ms / 1000)
