"""Before a member is removed or demoted: what that would strand, and to whom it goes."""

from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common
from threadwork.cli.exits import UsageError
from threadwork.errors import ConflictError

if TYPE_CHECKING:
    from threadwork.schemas.members import Stranded, StrandedItem

HandTo = Annotated[
    list[str] | None,
    typer.Option(
        "--hand-to", metavar="NAME", help="Who takes what it strands. Of several, the first who may."
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List what it would strand, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask about what stays stranded.")]


def preview(common: Common, stranded: "Stranded") -> None:
    lines = [f"{_label(each)}; may go to: {', '.join(each.heirs) or 'nobody'}" for each in stranded.items]
    if common.json:
        output.say_json(stranded)
        return
    for line in [*lines, *_warnings(stranded)] or ["It would strand nothing."]:
        output.say(line)


async def choose_heirs(stranded: "Stranded", names: list[str], *, yes: bool) -> dict[str, str]:
    """Only a terminal is asked about the rest: a script that takes a leaver's rights must not be held up."""
    from threadwork.cli import keyboard
    from threadwork.workspace.names import name_key

    heirs, left = {}, _warnings(stranded)
    for item in stranded.items:
        able = {name_key(each, "@") for each in item.heirs}
        if heir := next((name for name in names if name_key(name, "@") in able), None):
            heirs[item.id] = heir
        elif names and item.heirs and not yes:
            raise UsageError(
                f"nothing was changed: {_label(item)} may go only to {', '.join(item.heirs)};"
                " add one with --hand-to, or --yes to leave it"
            )
        else:
            left.append(f"This strands {_label(item)}.")
    for line in left:
        output.note((line, "yellow"))
    if left and not yes and keyboard.is_attended() and not await keyboard.confirm("Go on all the same?"):
        raise ConflictError("nothing was changed; --hand-to NAME hands it on")
    return heirs


def tell_handed(stranded: "Stranded", heirs: dict[str, str]) -> None:
    for item in stranded.items:
        if item.id in heirs:
            output.note(f"Handed {_label(item)} to {heirs[item.id]}.")


def _label(item: "StrandedItem") -> str:
    if item.run is None:
        return f"the {item.kind} {item.name}"
    return f"the {item.kind} '{item.step}' of {item.name}, run {item.run}"


def _warnings(stranded: "Stranded") -> list[str]:
    lines = ["No person will be an owner."] if stranded.last_human_owner else []
    if stranded.hidden:
        lines.append(f"This strands {format.count(stranded.hidden, 'request')} in channels closed to you.")
    return lines
