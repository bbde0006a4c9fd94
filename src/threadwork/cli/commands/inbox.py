import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_listing
from threadwork.cli.paging import every

app = typer.Typer()


@command(app, panel="Runs")
async def inbox(common: Common) -> None:
    """List the approvals, tasks and uncertain steps that wait for you, oldest first."""
    from threadwork.plan.types import describe

    async with open_listing(common) as session:
        items = await every(session.tasks.inbox)
    if common.json:
        output.say_json(items)
        return
    if not items:
        output.note("Nothing waits for you.")
    for item in items:
        until = f", until {format.moment(item.expires_at)}" if item.expires_at else ""
        output.say(
            (item.kind, "yellow"), f"  {item.step} in run {item.run} of {item.workflow}", (until, "dim")
        )
        output.say(output.quoted(item.text))
        for name, field in (item.fields or {}).items():
            output.say(f"  {name}: {describe(field.type)}{', required' if field.required else ''}")
        for words in format.ways_to_answer(item.kind, item.run, item.step):
            output.say((f"    {format.command_line(common, *words, member=common.member)}", "bold"))
