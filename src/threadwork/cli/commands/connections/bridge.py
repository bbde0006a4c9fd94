import sys
from typing import Annotated

import typer

from threadwork.cli import exits, output
from threadwork.cli.common import Common, command, family
from threadwork.cli.connect import open_listing, open_session
from threadwork.cli.exits import UsageError

app = typer.Typer()
bridge_app = family(app, "bridge", "Link channels to outside chat platforms.")

Name = Annotated[str, typer.Argument(metavar="BRIDGE", help="By default a bridge has its platform's name.")]
_Conversation = typer.Argument(metavar="CONVERSATION", help="The bot tells it when it is sent /link.")
_Member = typer.Option("--member", metavar="NAME", help="Whose account, in place of a conversation.")


@command(bridge_app)
async def add(
    common: Common,
    platform: Annotated[str, typer.Argument(metavar="PLATFORM")],
    name: Annotated[str | None, typer.Option("--name", metavar="BRIDGE", help="For a second bot.")] = None,
    pairs: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting.")] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the platform reaches this server.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="In place of the platform's own address.")
    ] = None,
) -> None:
    """Add a bridge or change its settings, and say how to set it up."""
    if any("=" not in pair for pair in pairs or ()):
        raise UsageError("--set takes NAME=VALUE")
    settings = dict(pair.split("=", 1) for pair in pairs or ())
    async with open_session(common, create=True) as session:
        setup = await session.bridges.add(
            platform, name=name, settings=settings, public_url=public_url, api_url=api_url
        )
        if common.json:
            output.say_json(setup)
            return
        name = setup.bridge.name
        output.say(f"Added the bridge {name}. On the platform:")
        for number, step in enumerate(setup.steps, 1):
            output.say(f"{number}. {step}")
        if setup.manifest is not None:
            output.say(f"\n{setup.manifest}")
        left = []
        for secret, what in setup.missing_secrets.items():
            about = what if what.endswith("...") else what.removesuffix(".")
            if value := _ask(f"{secret} ({about}; empty to set it later): "):
                await session.secrets.set(secret, value)
            else:
                left.append(f"threadwork secret set {secret}  # {what}")
    output.say("\nThen, with `threadwork serve` running:")
    for line in (
        *left,
        f"threadwork bridge link {name} CONVERSATION CHANNEL  # Send the bot `link` for the id.",
        f"threadwork bridge code {name}  # Each member, to link their account.",
        f"threadwork bridge check {name}",
    ):
        output.say(f"  {line}")


@command(bridge_app)
async def check(common: Common, bridge: Name) -> int:
    """Try a bridge's credentials and scopes, and name what is missing."""
    async with open_session(common) as session:
        findings = await session.bridges.check(bridge)
    rows = (["ok" if each.ok else "missing", each.text] for each in findings)
    output.listing(common, findings, ["state", "finding"], rows, "There is nothing to check.")
    return exits.SUCCESS if all(each.ok for each in findings) else exits.FAILURE


@command(bridge_app, "list")
async def list_(common: Common) -> None:
    """List the bridges, with their links and any trouble."""
    async with open_listing(common) as session:
        bridges = await session.bridges.all()
    rows = (
        [
            each.name,
            each.platform,
            ", ".join(f"{link.conversation} to #{link.channel}" for link in each.links),
            ", ".join(each.accounts.values()),
            each.trouble or "",
        ]
        for each in bridges
    )
    output.listing(
        common, bridges, ["name", "platform", "links", "members", "trouble"], rows, "There is no bridge."
    )


# Some platforms' ids are negative numbers, which would pass for options.
@command(bridge_app, context_settings={"ignore_unknown_options": True})
async def link(
    common: Common,
    bridge: Name,
    conversation: Annotated[str | None, _Conversation] = None,
    channel: Annotated[str | None, typer.Argument(metavar="CHANNEL")] = None,
    guests: Annotated[
        str | None, typer.Option(metavar="NAME", help="The member as whom unlinked accounts speak.")
    ] = None,
    member: Annotated[str | None, _Member] = None,
    account: Annotated[str | None, typer.Option(metavar="ID", help="With --member.")] = None,
) -> None:
    """Link a conversation to a channel, or an account to a member."""
    async with open_session(common) as session:
        if conversation and channel and not (member or account):
            view = await session.bridges.link(bridge, conversation, channel, guests=guests)
        elif member and account and not (conversation or guests):
            view = await session.bridges.link_account(bridge, member, account)
        else:
            raise UsageError("give a conversation and a channel, or --member and --account")
    output.answer(common, view, f"Linked {conversation or account} to {channel or member}.")


@command(bridge_app, context_settings={"ignore_unknown_options": True})
async def unlink(
    common: Common,
    bridge: Name,
    conversation: Annotated[str | None, _Conversation] = None,
    member: Annotated[str | None, _Member] = None,
) -> None:
    """Unlink a conversation, or a member's account."""
    async with open_session(common) as session:
        if conversation and not member:
            await session.bridges.unlink(bridge, conversation)
        elif member and not conversation:
            await session.bridges.unlink_account(bridge, member)
        else:
            raise UsageError("give a conversation or --member")
    output.answer(common, {"name": bridge}, f"Unlinked {conversation or member}.")


@command(bridge_app)
async def code(common: Common, bridge: Name) -> None:
    """Make a one-time code that links your account on the platform."""
    async with open_session(common) as session:
        made = await session.bridges.code(bridge)
    output.answer(common, made, f"Send the bot this within ten minutes: {made.command}")


@command(bridge_app)
async def remove(common: Common, bridge: Name) -> None:
    """Remove a bridge, with its links and the messages that wait for it."""
    async with open_session(common) as session:
        await session.bridges.remove(bridge)
    output.answer(common, {"name": bridge}, f"Removed the bridge {bridge}. Its secrets are still stored.")


def _ask(question: str) -> str:
    from threadwork.cli.keyboard import ask_hidden

    try:
        return ask_hidden(question).strip() if sys.stdin.isatty() else ""
    except EOFError:
        return ""
