import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import format, output
from threadwork.cli.common import Common, command, duration_option_ms, family
from threadwork.cli.connect import open_session
from threadwork.cli.exits import UsageError
from threadwork.cli.files import read_file
from threadwork.cli.workflow_options import BindingName, WorkflowName

if TYPE_CHECKING:
    from threadwork.schemas.workflow_views import HookView

app = typer.Typer()
hook_app = family(app, "hook", "Show a webhook trigger's path and secret, and change the secret.")


@command(hook_app)
async def show(common: Common, workflow: WorkflowName, binding: BindingName = "") -> None:
    """Show the path, the secret, and why requests were refused."""
    async with open_session(common) as session:
        hook = await session.hooks.get(workflow, binding=binding)
    if common.json:
        output.say_json(hook)
        return
    _say(hook, hook.secret)
    rows = [
        [format.moment(each.at), f"{each.requests:,}", each.sender, each.message] for each in hook.refusals
    ]
    if rows:
        output.say("")
        output.table(["last refused", "requests", "from", "cause"], rows)


@command(hook_app)
async def rotate(
    common: Common,
    workflow: WorkflowName,
    own: Annotated[
        bool, typer.Option("--set", help="Take a provider's own secret, from standard input or a prompt.")
    ] = False,
    overlap: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the present secret still holds. 0 ends it now.")
    ] = "24h",
    binding: BindingName = "",
) -> None:
    """Change the secret. The path stays."""
    overlap_ms = 0 if overlap.strip() == "0" else duration_option_ms("--overlap", overlap)
    secret = _read_secret() if own else None
    async with open_session(common) as session:
        hook = await session.hooks.rotate(workflow, binding=binding, secret=secret, overlap_ms=overlap_ms)
    if common.json:
        output.say_json(hook)
    else:
        _say(hook, "as given" if own else hook.secret)


def _say(hook: "HookView", secret: str) -> None:
    output.say(f"path:     {hook.path}")
    output.say(f"secret:   {secret}")
    if hook.previous_secret_until is not None:
        output.say(f"          the one before holds until {format.moment(hook.previous_secret_until)}")
    output.say(f"verify:   {hook.verify or 'standard, or the secret in X-Webhook-Secret'}")
    output.say(f"max body: {hook.max_body_bytes:,} bytes")
    if not hook.active:
        output.say(("It answers 404 until a version with a webhook trigger is activated.", "yellow"))


def _read_secret() -> str:
    """Never from an argument, which other users and the shell's history would see."""
    from threadwork.cli.keyboard import ask_hidden

    try:
        return ask_hidden("Secret: ") if sys.stdin.isatty() else read_file(Path("-")).decode("utf-8-sig")
    except (EOFError, UnicodeDecodeError):
        raise UsageError("--set needs the secret as one line of UTF-8 text") from None
