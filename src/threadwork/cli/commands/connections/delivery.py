from typing import TYPE_CHECKING, Annotated, Literal

import typer

from threadwork.cli import exits, format, output
from threadwork.cli.common import Common, command, family
from threadwork.cli.connect import open_listing, open_session

if TYPE_CHECKING:
    from threadwork.schemas.delivery import LetterOutcome

app = typer.Typer()


@command(app)
async def endpoints(common: Common) -> None:
    """List the endpoints that are called, with their breakers and the last minute's failures."""
    async with open_listing(common) as session:
        found = await session.endpoints.all()
    rows = (
        [
            each.name,
            each.breaker,
            f"{each.failures}/{each.calls}",
            str(each.waiting),
            each.last_failure or "",
            format.moment(each.probe_at),
        ]
        for each in found
    )
    headings = ["endpoint", "breaker", "failed", "waiting", "last failure", "next probe"]
    output.listing(common, found, headings, rows, "No endpoint has been called.")


@command(app)
async def queues(common: Common) -> None:
    """List the queues, with the state of their connections and the workflows that listen."""
    async with open_listing(common) as session:
        found = await session.queues.all()
    rows = (
        [
            each.name,
            each.kind or "",
            each.state.replace("_", " "),
            format.moment(each.since),
            ", ".join(each.workflows),
            each.cause or "",
        ]
        for each in found
    )
    headings = ["queue", "kind", "state", "since", "workflows", "cause"]
    output.listing(common, found, headings, rows, "No server has a queue, and no workflow listens to one.")


dlq_app = family(app, "dlq", "List, show, replay and drop dead letters.")

Ids = Annotated[list[int] | None, typer.Argument(metavar="[ID]...", help="As `dlq list` prints them.")]
Kind = Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Such as step or subscription.")]
Endpoint = Annotated[str | None, typer.Option("--endpoint", metavar="NAME", help="Only this endpoint's.")]
All = Annotated[bool, typer.Option("--all", help="Every letter.")]


@command(dlq_app, "list")
async def list_(
    common: Common,
    kind: Kind = None,
    endpoint: Endpoint = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="How many to list.")] = 100,
) -> None:
    """List dead letters, oldest first."""
    async with open_listing(common) as session:
        page = await session.dead_letters.find(kind=kind, endpoint=endpoint, limit=limit)
    rows = (
        [
            str(each.id),
            format.moment(each.created_at),
            each.kind,
            each.reason,
            str(len(each.attempts)),
            each.endpoint,
        ]
        for each in page.items
    )
    headings = ["id", "at", "kind", "reason", "attempts", "endpoint"]
    output.listing(common, page.items, headings, rows, "There is no dead letter.")
    if page.next is not None:
        output.note(("There are more than --limit lets through.", "dim"))


@command(dlq_app)
async def show(
    common: Common, id: Annotated[int, typer.Argument(metavar="ID", help="The letter's.")]
) -> None:
    """Show a dead letter's payload, and every attempt with its answer."""
    async with open_session(common) as session:
        letter = await session.dead_letters.get(id)
    if common.json:
        output.say_json(letter)
        return
    of_run = f" of run {letter.run}" if letter.run else ""
    output.say(
        (f"Dead letter {letter.id}", "bold"), f": {letter.kind} {letter.target}{of_run}, {letter.reason}"
    )
    output.say(output.json_text(letter.payload, indent=2))
    rows = ([format.moment(each.at), output.one_line(each.answer, 300)] for each in letter.attempts)
    output.table(["attempt at", "answer"], rows)


@command(dlq_app)
async def replay(
    common: Common, ids: Ids = None, kind: Kind = None, endpoint: Endpoint = None, all: All = False
) -> int:
    """Send dead letters again. A step's letter retries its run."""
    return await _act(common, "replay", ids or [], kind, endpoint, all)


@command(dlq_app)
async def drop(
    common: Common, ids: Ids = None, kind: Kind = None, endpoint: Endpoint = None, all: All = False
) -> int:
    """Delete dead letters."""
    return await _act(common, "drop", ids or [], kind, endpoint, all)


async def _act(
    common: Common,
    verb: Literal["replay", "drop"],
    ids: list[int],
    kind: str | None,
    endpoint: str | None,
    everything: bool,
) -> int:
    if bool(ids) == (everything or kind is not None or endpoint is not None):
        raise exits.UsageError("give either ids, or --kind, --endpoint or --all")
    outcomes: list[LetterOutcome] = []
    async with open_session(common) as session:
        act = session.dead_letters.replay if verb == "replay" else session.dead_letters.drop
        page = await act(ids, kind=kind, endpoint=endpoint, all=everything)
        outcomes += page.items
        while page.next is not None:
            page = await act(ids, kind=kind, endpoint=endpoint, all=everything, cursor=page.next)
            outcomes += page.items
    rows = (
        [str(each.id), each.outcome, each.message or (f"as run {each.run}" if each.run else "")]
        for each in outcomes
    )
    output.listing(common, outcomes, ["id", "outcome", ""], rows, "No dead letter matches.")
    return exits.FAILURE if any(each.outcome == "kept" for each in outcomes) else exits.SUCCESS
