import sys
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_listing, open_session
from threadwork.cli.exits import UsageError
from threadwork.cli.workflow_options import WorkflowName, say_binding

if TYPE_CHECKING:
    from threadwork.schemas.workflow_views import WorkflowSummary, WorkflowView

app = typer.Typer()

_PAGE = 1000


@command(app)
async def workflows(
    common: Common,
    name: Annotated[str | None, typer.Argument(metavar="[WORKFLOW]", help="One to show in full.")] = None,
    source: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Print that version's file instead.")
    ] = None,
) -> None:
    """List the workflows, or show one's bindings, versions and the triggers that started no run."""
    if name is None:
        if source is not None:
            raise UsageError("--source needs the workflow's name")
        await _list(common)
        return
    async with open_session(common) as session:
        if source is not None:
            found = await session.workflows.source(name, source)
            output.answer(common, found, found.source.removesuffix("\n"))
        elif common.json:
            output.say_json(await session.workflows.get(name))
        else:
            _show(await session.workflows.get(name))


@command(app)
async def pause(common: Common, workflow: WorkflowName) -> None:
    """Start no new effect of a workflow. Its triggers and answers are kept."""
    async with open_session(common) as session:
        view = await session.workflows.pause(workflow)
    output.answer(common, view, f"Paused {view.name}. Running calls will finish.")


@command(app)
async def unpause(common: Common, workflow: WorkflowName) -> None:
    """Let a paused workflow's runs go on."""
    async with open_session(common) as session:
        view = await session.workflows.unpause(workflow)
    output.answer(common, view, f"Unpaused {view.name}.")


@command(app)
async def transfer(
    common: Common,
    workflow: WorkflowName,
    member: Annotated[str, typer.Argument(metavar="MEMBER", help="The new owner.")],
) -> None:
    """Hand a workflow to a new owner, as whom it then acts."""
    async with open_session(common) as session:
        view = await session.workflows.transfer(workflow, member)
    output.answer(
        common, view, f"{view.owner} now owns {view.name}.", " It is paused." if view.paused else ""
    )


@command(app)
async def delete(
    common: Common,
    workflow: WorkflowName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a workflow for good, with its versions, its runs and their blobs."""
    from threadwork.cli.format import count

    async with open_session(common) as session:
        name = (await session.workflows.get(workflow)).name
        if not yes:
            if not sys.stdin.isatty():
                raise UsageError(f"this deletes '{name}' and all its runs for good; add --yes to do so")
            typer.confirm(output.safe(f"Delete '{name}' and all its runs for good?"), abort=True, err=True)
        deleted = await session.workflows.delete(name)
    output.answer(common, deleted, f"Deleted {deleted.name}, with {count(deleted.runs, 'run')}.")


async def _list(common: Common) -> None:
    async with open_listing(common) as session:
        page = await session.workflows.list(limit=_PAGE)
        found = [*page.items]
        while page.next is not None:
            page = await session.workflows.list(limit=_PAGE, cursor=page.next)
            found += page.items
    if common.json:
        output.say_json(found)
    elif found:
        output.table(
            ["workflow", "active", "latest", "trigger", "channel", "owner", "state"], map(_row, found)
        )
    else:
        output.note("There are no workflows; `threadwork publish FILE` stores one.")


def _row(each: "WorkflowSummary") -> list[output.Part]:
    facts = (each.active_version, each.latest_version, each.trigger, each.channel, each.owner)
    return [each.name, *(str(fact or "-") for fact in facts), ("paused", "yellow") if each.paused else ""]


def _show(view: "WorkflowView") -> None:
    from threadwork.cli.format import count, moment

    output.say((view.name, "bold"), f", owned by {view.owner}", (", paused", "yellow") if view.paused else "")
    if view.description:
        output.say(view.description.strip())
    if view.dropped:
        output.say(f"Its concurrency limit has dropped {count(view.dropped, 'start')}.")
    output.say()
    for binding in view.bindings:
        say_binding(view.name, binding)
    if not view.bindings:
        output.say("No version is active.")
    output.say()
    output.table(
        ["version", "digest", "published", "by"],
        ([str(v.version), v.digest[:12], moment(v.published_at), v.published_by] for v in view.versions),
    )
    if view.misses:
        output.say("\nTriggers that started no run:")
        output.table(
            ["at", "binding", "source", "reason", "why"],
            (
                [moment(m.at), m.binding or "-", output.one_line(m.source, 21) or "-", m.reason, m.message]
                for m in view.misses
            ),
        )
