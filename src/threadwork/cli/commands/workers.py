import os
import shutil
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import exits, output
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import isolate_skills, load_skills, open_host, open_session, read_config
from threadwork.cli.exits import UsageError

if TYPE_CHECKING:
    from threadwork.app.config import Config
    from threadwork.skills.base import Skill
    from threadwork.skills.remote.processes.modules import SkillModules

app = typer.Typer()


@command(app)
async def agent(
    common: Common,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The agent whose tasks to take.")],
    argv: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND...", help="It reads a task as JSON, and prints one JSON object."),
    ],
    lease: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long a silent copy keeps its task.")
    ] = 60,
    corrections: Annotated[
        int, typer.Option(min=0, max=10, metavar="N", help="How often an unfit answer is told back.")
    ] = 2,
    once: Annotated[bool, typer.Option("--once", help="Exit after one task.")] = False,
) -> int:
    """Work an agent's tasks with a command, one at a time, until stopped."""
    from threadwork.cli.agent_worker import AgentWorker
    from threadwork.cli.follower import unless_signalled
    from threadwork.skills.programs.environment import agent_variables
    from threadwork.workspace.names import name_key

    if shutil.which(argv[0]) is None:
        raise UsageError(f"cannot run {argv[0]}: there is no such program, or it is not executable")
    if common.member is not None:
        raise UsageError("--as does not go with agent: NAME is the member")
    async with open_session(common if common.url else common._replace(member=name)) as session:
        me = await session.members.me()
        if name_key(name, "@") not in (name_key(me.name), me.id, me.pubkey):
            raise UsageError(f"the token belongs to {me.name}; `threadwork token NAME` makes one for {name}")
        if me.kind != "agent":
            raise UsageError(f"{me.name} is a person; `threadwork member add NAME --agent` adds an agent")
        output.note(f"Taking the tasks of {me.name}.")
        env = agent_variables(opens_store=not common.url)
        signalled = await unless_signalled(
            AgentWorker(session, argv, lease, corrections, env).work(once=once)
        )
    return exits.SIGNALLED + signalled if signalled else exits.SUCCESS


@command(app)
async def mcp(common: Common, skill_files: SkillFiles = None) -> None:
    """Serve a member's tools to an MCP client, on standard input and output."""
    from threadwork.server.mcp import library

    if not library.is_installed():
        raise UsageError(library.INSTALL)
    if common.json:
        raise UsageError("--json does not go with mcp, whose output is the protocol")
    if common.url is not None and skill_files:
        raise UsageError("--skills does not go with --url: a server has skills of its own")
    from threadwork.access.delegation import DelegatedAccess
    from threadwork.server.mcp.protocol import over_stdio
    from threadwork.server.mcp.tools import Desk

    # The SDK reads standard input in a thread, which a cancellation would wait for until the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Taken before the skills are loaded, from when all that is printed goes to standard error.
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as stdout:
        if common.url is not None:
            async with open_session(common) as session:
                await session.members.me()
                await over_stdio(Desk(session, lambda: None), stdout)
            return
        config, skills = load_skills(common, skill_files)
        signatures = {skill.name: skill.signature for skill in skills} or None
        async with open_host(common, "all_runs", config=config, skills=skills, create=True) as host:
            access = DelegatedAccess(host.operator(common.member, common.workspace).access)
            await over_stdio(Desk(host.session(access), lambda: signatures), stdout)


@command(app)
async def worker(
    common: Common,
    skills: SkillFiles = None,
    task_queue: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A task queue to poll, if not the executor's `task_queue`."),
    ] = None,
    concurrency: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="Calls at once, for each task queue.")
    ] = 100,
) -> None:
    """Run skills for servers whose executor is Temporal. It needs no database."""
    config = read_config(common)
    if (fleet := config.executor) is None:
        raise UsageError('a worker needs `kind = "temporal"` under [executor] in the configuration')
    queues = list(dict.fromkeys(task_queue or [fleet.settings.task_queue]))
    async with isolate_skills(config, skills) as modules:
        await _work(common, config, modules, queues, concurrency)


async def _work(
    common: Common, config: "Config", modules: "SkillModules", queues: list[str], concurrency: int
) -> None:
    import asyncio

    from threadwork.errors import did_you_mean

    fleet, loaded = config.executor, {skill.name: skill for skill in modules.skills}
    assert fleet is not None
    used = sorted({fleet.queue_of(name) for name in loaded})
    for queue in queues:
        if queue not in used:
            hint = did_you_mean(queue, used) or (f" (they use: {', '.join(used)})" if used else "")
            raise UsageError(f"no loaded skill uses the task queue '{queue}'{hint}")

    from threadwork.skills.remote.worker import Worker

    stop, signals = asyncio.Event(), (signal.SIGTERM, signal.SIGINT)

    def begin_to_stop() -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        output.note("Stopping: running calls may finish first.")
        stop.set()

    def greet() -> None:
        said = {"worker": process.identity, "task_queues": queues}
        output.answer(common, said, f"Working on {', '.join(queues)} as {process.identity}")

    def use(skills: list["Skill"]) -> None:
        loaded.update(current := {skill.name: skill for skill in skills})
        for name in loaded.keys() - current.keys():
            del loaded[name]

    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, begin_to_stop)
    process = Worker(
        fleet.address(),
        loaded,
        config.blobs.open(common.data.absolute()),
        queues,
        concurrency=concurrency,
        drain_seconds=config.server.drain_seconds,
    )
    with modules.following(use, output.note):
        await process.run(stop, greet, output.note)
