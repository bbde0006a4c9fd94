from typing import TYPE_CHECKING, Annotated, Any

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_session
from threadwork.cli.exits import UsageError
from threadwork.cli.workflow_options import (
    BindingName,
    ChannelName,
    Vars,
    WorkflowName,
    binding_line,
    parse_vars,
)

if TYPE_CHECKING:
    from threadwork.schemas.workflow_views import WorkflowView

app = typer.Typer()


@command(app, panel="Publishing")
async def activate(
    common: Common,
    workflow: WorkflowName,
    version: Annotated[int | None, typer.Argument(metavar="[VERSION]", help="If not the latest.")] = None,
    binding: BindingName = "",
    channel: ChannelName = None,
    pairs: Vars = None,
    reset_vars: Annotated[bool, typer.Option("--reset-vars", help="Drop the binding's overrides.")] = False,
    canary: Annotated[
        int | None,
        typer.Option(metavar="PERCENT", min=0, max=100, help="Give it only this share of the triggers."),
    ] = None,
) -> None:
    """Make a version the one that triggers start. Runs under way stay on theirs."""
    if canary is not None and (channel or pairs or reset_vars):
        raise UsageError("a canary shares the channel and the vars of its binding, so it takes neither")
    async with open_session(common) as session:
        workflows = session.workflows
        if canary is not None:
            view = await workflows.canary(workflow, version, percent=canary, binding=binding)
        else:
            overrides: dict[str, Any] | None = {} if reset_vars else None
            if pairs:
                version = (await workflows.get(workflow)).latest_version if version is None else version
                overrides = parse_vars(pairs, (await workflows.source(workflow, version)).source, workflow)
            view = await workflows.activate(
                workflow, version, binding=binding, channel=channel, vars=overrides
            )
    _tell(common, view, binding)


@command(app, panel="Publishing")
async def rollback(common: Common, workflow: WorkflowName, binding: BindingName = "") -> None:
    """End the canary, or else go back to what was active before."""
    async with open_session(common) as session:
        view = await session.workflows.rollback(workflow, binding=binding)
    _tell(common, view, binding)


@command(app, panel="Publishing")
async def deactivate(common: Common, workflow: WorkflowName, binding: BindingName = "") -> None:
    """Remove a binding, so that nothing triggers it. Its runs go on."""
    async with open_session(common) as session:
        view = await session.workflows.deactivate(workflow, binding=binding)
    output.answer(common, view, f"Deactivated {view.name}{f' ({binding})' if binding else ''}.")


def _tell(common: Common, view: "WorkflowView", binding: str) -> None:
    from threadwork.workspace.names import name_key

    lines = (binding_line(view.name, each) for each in view.bindings if each.name == name_key(binding))
    output.answer(common, view, next(lines, f"Changed {view.name}."), " It is paused." if view.paused else "")
