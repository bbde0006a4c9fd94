from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import database_location, isolate_skills, open_host, read_config
from threadwork.cli.exits import UsageError

if TYPE_CHECKING:
    from threadwork.app.host import Host

app = typer.Typer()


@command(app)
async def serve(
    common: Common,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8420,
    skills: SkillFiles = None,
    workflows: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Publish and activate its files."),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Follow edits in the --workflows folder.")] = False,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="A PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, if kept apart.")] = None,
    proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="The address or network of a proxy that ends TLS."),
    ] = None,
) -> None:
    """Serve the web app, the HTTP API, the live streams and the relay, and run all workflows."""
    import asyncio
    import gc
    import logging
    import os
    import signal

    from threadwork.server.folder import Folder
    from threadwork.server.listener import Address, Listener, listening
    from threadwork.server.service import Service
    from threadwork.service.telemetry.logs import log_as_json

    if watch and workflows is None:
        raise UsageError("--watch needs --workflows DIR")
    if common.url == os.environ.get("THREADWORK_URL"):
        # The first start tells the owner to export it, and they may start the server again in that shell.
        common = common._replace(url=None)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, _stop, stop.set)
    config = read_config(common)
    if config.telemetry.log_format == "json":
        log_as_json()
        output.note_through(logging.getLogger("threadwork").info)
    address = Address(host=host, port=port, certificate=tls_cert, key=tls_key, proxies=(*(proxy or ()),))
    service: Service | None = None
    folder: Folder | None = None

    async def prepare(store: "Host") -> None:
        """So that all that became due or piled up while no server ran meets the folder's versions."""
        nonlocal service, folder
        service = Service(store)
        if workflows is not None:
            session = store.operator(common.member, common.workspace)
            folder = Folder(workflows, session, service.skills, output.note)
            await folder.publish()

    async with AsyncExitStack() as stack:
        modules = await stack.enter_async_context(isolate_skills(config, skills, database_location(common)))
        listener = Listener(address)
        stack.callback(listener.socket.close)
        drain = config.server.drain_seconds
        store = await stack.enter_async_context(
            open_host(
                common,
                "service",
                config=config,
                skills=modules.skills,
                create=True,
                drain_seconds=drain,
                before_work=prepare,
            )
        )
        assert service is not None
        await stack.enter_async_context(listening(service, listener))
        stack.enter_context(modules.following(store.use_skills, output.note))
        # What is loaded by now stays for good, and each full collection would pause to walk it.
        gc.freeze()
        await _greet(common, store, listener.url)
        await (store.storage.commits.yielding(folder.watch(stop)) if folder and watch else stop.wait())


def _stop(begin: Callable[[], None]) -> None:
    """A second signal ends the process at once, which loses nothing that was acknowledged."""
    import signal

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    output.note("Stopping: running requests and calls may finish first.")
    begin()


async def _greet(common: Common, store: "Host", url: str) -> None:
    from threadwork.access.sessions import make_link
    from threadwork.app.operator.gauges import missing_skills
    from threadwork.cli.format import command_line

    for skill, runs in missing_skills(store).items():
        waiting = "1 run waits" if runs == 1 else f"{runs:,} runs wait"
        output.note(
            ("warning: ", "yellow"), f"{waiting} for the skill '{skill}', which no process has loaded"
        )
    owner, token, link = store.operator(None, common.workspace), None, None
    is_first = not await owner.tokens.all()
    # A service's output is its log, where no credential belongs.
    if is_first and (common.json or output.is_on_a_screen()):
        token = await owner.tokens.create(owner.access.member.id, label="first start")
        address = store.options.config.server.public_url or url
        link = address.rstrip("/") + await make_link(owner.access, owner.access.member.id)
    output.answer(common, {"url": url, "token": token and token.token, "link": link}, f"Serving on {url}")
    if token and not common.json:
        output.say(f"\nTo sign in as {token.member}, the owner, open this link. It works once:\n\n  {link}")
        output.say("\nFor the command line and the API (the token is shown only this once):\n")
        output.say(f"  export THREADWORK_URL={url} THREADWORK_TOKEN={token.token}\n")
    elif is_first and not token:
        output.say(f"For a link that signs you in: {command_line(common, 'sign-in', '--at', url)}")
        output.say(f"For a token: {command_line(common, 'token', owner.access.member.name)}")
