import shutil
from typing import Annotated

import typer

from threadwork.cli import exits, output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_session
from threadwork.cli.exits import UsageError

app = typer.Typer()


@command(app, panel="Serving")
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
    from threadwork.cli.agent_worker import Worker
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
        signalled = await unless_signalled(Worker(session, argv, lease, corrections, env).work(once=once))
    return exits.SIGNALLED + signalled if signalled else exits.SUCCESS
