"""Acts on all the runs that filters select, after showing which they are."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import exits, format, output
from threadwork.cli.common import Common
from threadwork.cli.exits import UsageError
from threadwork.errors import ClosedError, ConflictError, ForbiddenError, InvalidError, NotFoundError

if TYPE_CHECKING:
    from threadwork.schemas.views import RunView

MaybeRun = Annotated[str | None, typer.Argument(metavar="[RUN]", help="One run, in place of filters.")]
Workflow = Annotated[
    str | None, typer.Option("--workflow", metavar="NAME", help="Only this workflow's runs.")
]
Status = Annotated[
    str | None,
    typer.Option("--status", metavar="STATUS", help="Only runs with this status, or `unfinished`."),
]
Code = Annotated[
    str | None, typer.Option("--code", metavar="CODE", help="Only runs that ended with this code.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Act on the filters' runs without asking.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the runs, and change nothing.")]

_MAX_PREVIEWED = 20


def require_one_way(run: str | None, *filters: str | None) -> None:
    if (run is None) == all(each is None for each in filters):
        raise UsageError("name either one RUN, or filters: --workflow, --status, --code")


async def act_on_all(
    common: Common,
    runs: Sequence["RunView"],
    act: Callable[[str], Awaitable["RunView"]],
    verb: str,
    *,
    yes: bool,
    dry_run: bool,
) -> int:
    """One run's refusal stops no other, and makes the exit status 1."""
    from threadwork.cli import keyboard

    many = format.count(len(runs), "run")
    if dry_run or not runs:
        format.answer_runs(common, runs, f"There is no such run to {verb}.")
        if runs:
            output.note(f"That would {verb} {many}. Nothing was changed.")
        return exits.SUCCESS
    if not yes:
        format.say_runs(runs[:_MAX_PREVIEWED], to_stderr=True)
        if runs[_MAX_PREVIEWED:]:
            output.note(f"and {len(runs) - _MAX_PREVIEWED:,} more, which --dry-run lists")
        if not keyboard.is_attended():
            raise UsageError(f"nothing was changed; add --yes to {verb} {many}")
        if not await keyboard.confirm(f"{verb.capitalize()} {many}?"):
            output.note("Nothing was changed.")
            return exits.FAILURE
    done = []
    for run in runs:
        try:
            done.append(await act(run.id))
        except (ClosedError, ConflictError, ForbiddenError, InvalidError, NotFoundError) as error:
            output.complain(f"run {run.id}: {error}")
    format.answer_runs(common, done, "Nothing was changed.")
    if common.url is None and any(run.status == "running" for run in done):
        line = format.command_line(common, "resume")
        output.note((f"A live engine carries them on. If there is none: {line}", "dim"))
    return exits.SUCCESS if len(done) == len(runs) else exits.FAILURE
