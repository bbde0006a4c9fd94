from functools import partial
from typing import Annotated

import typer

from threadwork.cli import exits, selection
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_session
from threadwork.cli.paging import every
from threadwork.cli.run_options import tell_act
from threadwork.cli.selection import Code, DryRun, MaybeRun, Status, Workflow, Yes

app = typer.Typer()


@command(app)
async def cancel(
    common: Common,
    run: MaybeRun = None,
    undo: Annotated[bool, typer.Option("--undo", help="Also undo the steps that succeeded.")] = False,
    workflow: Workflow = None,
    status: Status = None,
    code: Code = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> int:
    """Cancel a run, or all the unfinished runs that filters select."""
    selection.require_one_way(run, workflow, status, code)
    async with open_session(common) as session:
        act = partial(session.runs.cancel, undo=undo)
        if run is not None and not dry_run:
            view = await act(run)
            tell_act(common, view, "Done." if view.ended_at else "Cancelling, once its last steps have run.")
            return exits.SUCCESS
        find = partial(
            session.runs.find, workflow=workflow, status=status or "unfinished", code=code, outputs=False
        )
        found = await every(find) if run is None else [await session.runs.get(run, outputs=False)]
        live = {each.id for each in found if each.ended_at is None}
        # A child is cancelled with its parent. Newest go first, or a queued run would begin in between.
        chosen = [each for each in found if each.id in live and each.parent not in live]
        return await selection.act_on_all(common, chosen, act, "cancel", yes=yes, dry_run=dry_run)


@command(app)
async def retry(
    common: Common,
    run: MaybeRun = None,
    from_step: Annotated[
        str | None, typer.Option("--from", metavar="STEP", help="Repeat this step, and all that follow it.")
    ] = None,
    version: Annotated[
        int | None, typer.Option("--version", metavar="V", min=1, help="A fixed version to run instead.")
    ] = None,
    workflow: Workflow = None,
    status: Status = None,
    code: Code = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> int:
    """Start a run again, keeping what succeeded. Filters select failed runs that were not yet retried."""
    selection.require_one_way(run, workflow, status, code)
    async with open_session(common) as session:
        act = partial(session.runs.retry, from_step=from_step, version=version)
        if run is not None and not dry_run:
            view = await act(run)
            tell_act(common, view, f"Retrying {view.retry_of}.")
            return exits.SUCCESS
        find = partial(
            session.runs.find,
            workflow=workflow,
            status=status or "failed",
            code=code,
            retried=False,
            outputs=False,
        )
        found = await every(find) if run is None else [await session.runs.get(run, outputs=False)]
        chosen = [each for each in reversed(found) if each.ended_at is not None and each.parent is None]
        return await selection.act_on_all(common, chosen, act, "retry", yes=yes, dry_run=dry_run)
