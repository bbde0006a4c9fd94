from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, Run, command
from threadwork.cli.connect import open_session

if TYPE_CHECKING:
    from threadwork.schemas.views import RunView

app = typer.Typer()


@command(app)
async def show(
    common: Common,
    run: Run,
    outputs: Annotated[bool, typer.Option("--outputs", help="Also print each step's output.")] = False,
    journal: Annotated[bool, typer.Option("--journal", help="Print its records instead.")] = False,
) -> None:
    """Show a run: its steps, what it waits for, and its output."""
    async with open_session(common) as session:
        if journal:
            records = await session.runs.journal(run)
            output.answer(common, records, "\n".join(map(output.json_text, records)))
            return
        view = await session.runs.get(run, outputs=outputs or common.json)
        me = await session.members.me()
    if common.json:
        output.say_json(view)
        return
    output.say(*format.outcome(view))
    _say_facts(view)
    _say_steps(view)
    if view.ended_at is None:
        output.say()
        format.tell_waits(common, view, me.name, output.say)
    values = {"Input": view.input, "Output": view.output}
    values |= {f"Output of {step.id}": step.output for step in view.steps}
    for heading, value in values.items():
        if value not in (None, {}):
            output.say((f"\n{heading}", "bold"))
            format.say_output(value, whole=True)


def _say_facts(view: "RunView") -> None:
    facts = {
        "title": output.one_line(view.title, 300),
        "version": f"{view.version} ({view.digest[:12]})",
        "channel": view.channel,
        "owner": view.owner,
        "started": f"{format.moment(view.created_at)} by {view.requester}",
        "ended": format.moment(view.ended_at),
        "state": view.state,
        "parent": view.parent,
        "retry of": view.retry_of,
        "retry": view.retried_by,
        "values": "erased" if view.erased else None,
    }
    for name, fact in facts.items():
        if fact:
            output.say((f"  {name:10}", "dim"), fact)


def _say_steps(view: "RunView") -> None:
    output.say()
    rows: list[list[output.Part]] = [
        [
            step.id,
            format.status_part(step.status),
            step.subject or step.action,
            format.elapsed(step.started_at, step.ended_at),
            output.one_line(format.step_detail(step), 300),
        ]
        for step in view.steps
    ]
    output.table(["step", "status", "does", "took", "note"], rows)
