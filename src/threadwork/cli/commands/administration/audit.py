from pathlib import Path
from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, Run, command, family
from threadwork.cli.connect import open_session
from threadwork.cli.exits import UsageError
from threadwork.cli.files import read_file
from threadwork.errors import InvalidError

app = typer.Typer()
audit_app = family(app, "audit", "Export a run as signed evidence, and verify an export.")


@command(audit_app)
async def export(
    common: Common,
    run: Run,
    to: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
) -> None:
    """Write a run's version, journal, effects and decisions as one sealed JSON file."""
    from threadwork.cli.format import count

    async with open_session(common) as session:
        made = await session.audit.export(run)
    if to is None or to == Path("-"):
        output.say_json(made)
        return
    try:
        to.write_text(output.json_text(made, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {to}: {error.strerror}") from None
    key, records = made.workspace.pubkey, len(made.journal)
    output.answer(
        common,
        {"run": made.run.id, "path": str(to), "records": records, "key": key},
        f"Exported {count(records, 'record')} of run {made.run.id} to {to}, sealed with the key {key}.",
    )


@command(audit_app)
def verify(
    common: Common,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export, or - for standard input.")],
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="The workspace's public key: hex or npub.")
    ] = None,
) -> None:
    """Check that an export is as its workspace signed it. It needs no store and no network."""
    from threadwork.cli.format import count
    from threadwork.workspace import export_verifier
    from threadwork.workspace.keys import checked_pubkey

    try:
        pubkey = None if key is None else checked_pubkey(key)
    except InvalidError as error:
        raise UsageError(f"--key: {error}") from None
    try:
        found = export_verifier.verify(read_file(file), pubkey)
    except export_verifier.UnverifiedError as error:
        raise export_verifier.UnverifiedError(f"{file} does not verify: {error}") from None
    what = f"run {found.run} of '{found.workflow}', version {found.version}, {found.status}"
    output.answer(common, found, ("Verified ", "green"), f"{count(found.records, 'record')} of {what}.")
    if common.json:
        return
    if found.erased:
        output.say("Its values and messages were erased.")
    if found.status in ("queued", "running", "waiting"):
        output.say("The run had not ended, so only the export's seal covers its records.")
    output.say(f"Signed with the key {found.key}")
    if not found.key_was_given:
        output.say(
            "That key came from the file. Make sure that it is the workspace's, or give it with --key."
        )
