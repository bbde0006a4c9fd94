import os
import signal

import typer

from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import load_skills, open_host, open_session
from threadwork.cli.exits import UsageError

app = typer.Typer()


@command(app, panel="Serving")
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
