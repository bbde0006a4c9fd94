from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_listing
from threadwork.cli.paging import every

if TYPE_CHECKING:
    from threadwork.schemas.events import Event

app = typer.Typer()

_SCREENFUL = 50


@command(app, panel="Channels")
async def timeline(
    common: Common,
    channel: Annotated[str, typer.Argument(metavar="[CHANNEL]", help="Its name or its id.")] = "general",
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit", "-n", metavar="N", min=0, help="The latest 50, or all with --json. 0 is all."
        ),
    ] = None,
    thread: Annotated[str | None, typer.Option(metavar="EVENT", help="Only this event's thread.")] = None,
) -> None:
    """Print a channel's signed events, oldest first."""
    from threadwork.schemas import events

    wanted = limit if limit is not None or common.json else _SCREENFUL
    async with open_listing(common) as session:
        read = partial(session.channels.timeline, channel, newest=True, thread=thread)
        found = await every(read, wanted + 1 if wanted else None, backwards=True)
        names = {member.pubkey: member.name for member in await session.members.all()}
    shown = found[-wanted:] if wanted else found
    if len(found) > len(shown):
        output.note(("There are earlier events; --limit 0 prints all.", "dim"))
    if common.json:
        output.say_json(shown)
        return
    if not shown:
        output.note("Nothing was said yet.")
    deeds = {
        events.MESSAGE: "",
        events.REACTION: "reacted",
        events.TOPIC: "set the topic",
        events.DIFF: "posted a diff",
        events.APPROVAL_REQUESTED: "asks for approval",
        events.APPROVAL_GRANTED: "approved",
        events.APPROVAL_DENIED: "rejected",
    }
    for event in shown:
        at = (format.moment(datetime.fromtimestamp(event.created_at, UTC)), "dim")
        run = "".join(event.values(events.RUN_TAG)[:1])
        if event.kind in events.RUN_KINDS:
            output.say(at, (f"  run {run}: {output.one_line(event.content, 200)}", "dim"))
            continue
        who = _speaker(event, names, run)
        output.say(at, "  ", (who, "bold"), f" {deeds.get(event.kind, f'(kind {event.kind})')}".rstrip())
        if text := event.content or "".join(event.values("topic")):
            output.say(output.quoted(text))


def _speaker(event: "Event", names: dict[str, str], run: str) -> str:
    """The workspace's key signs for a run or a member, whom the first `p` tag names."""
    from threadwork.schemas import events

    if event.pubkey in names:
        return names[event.pubkey]
    member = names.get("".join(event.values("p")[:1]), event.pubkey[:12])
    decided = event.kind in (events.APPROVAL_GRANTED, events.APPROVAL_DENIED)
    return f"run {run} (for {member})" if run and not decided else member
