from typing import Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_session
from threadwork.cli.paging import every

app = typer.Typer()

_SCREENFUL = 50


@command(app, "admin-log", panel="Members and access")
async def admin_log(
    common: Common,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", metavar="N", min=0, help="50, or all with --json. 0 is all."),
    ] = None,
) -> None:
    """Say who changed members, credentials, secrets and bindings, newest first."""
    wanted = limit if limit is not None or common.json else _SCREENFUL
    async with open_session(common) as session:
        found = await every(session.admin_log.list, wanted + 1 if wanted else None)
    shown = found[: wanted or None]
    rows = (
        [
            format.moment(each.at),
            f"the operator, as {each.member}" if each.operator else each.member,
            each.action,
            each.subject,
            each.channel or "",
            output.one_line(", ".join(f"{name}: {value}" for name, value in each.details.items())),
        ]
        for each in shown
    )
    output.listing(
        common, shown, ["when", "who", "did", "to", "channel", "details"], rows, "Nothing is logged."
    )
    if len(found) > len(shown):
        output.note(("There are older entries; --limit 0 lists all.", "dim"))
