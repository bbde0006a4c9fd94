"""How an MCP server is reached. The skills that name the same one share it, and so its sessions."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from threadwork.skills.endpoints import Endpoint
from threadwork.skills.mcp.targets import ServerCommand, Target
from threadwork.skills.programs.argv import Argv
from threadwork.skills.templates import SettingTemplate

if TYPE_CHECKING:
    from mcp.types import Tool

    from threadwork.skills.mcp.sessions import McpSession


class McpServer:
    def __init__(
        self, argv: list[str], env: dict[str, str], cwd: Path, url: str | None, headers: dict[str, str]
    ) -> None:
        self._argv = [
            SettingTemplate(text, "argv", f"argv[{at}]", arguments=False) for at, text in enumerate(argv)
        ]
        Argv(argv)  # Refuses a secret inside a script.
        self._env = {
            key: SettingTemplate(text, "env", f"env.{key}", arguments=False) for key, text in env.items()
        }
        self._cwd = cwd
        self._endpoint = None if url is None else Endpoint(url, headers, arguments=False)
        self.tools: dict[str, Tool] | str | None = None
        """Once asked for: by name, or why the server did not tell."""
        self.sessions: list[McpSession] = []

    @staticmethod
    def shared(
        argv: list[str], env: dict[str, str], cwd: Path, url: str | None, headers: dict[str, str]
    ) -> "McpServer":
        written = repr((argv, sorted(env.items()), cwd, url, sorted(headers.items())))
        return _SERVERS.setdefault(written, McpServer(argv, env, cwd, url, headers))

    def target(self, secret: Callable[[str], str]) -> Target:
        if self._endpoint is not None:
            return self._endpoint.fill({}, secret)
        argv = tuple(each.fill({}, secret) for each in self._argv)
        env = tuple((key, each.fill({}, secret)) for key, each in self._env.items())
        return ServerCommand(argv, env, self._cwd)

    async def close(self) -> None:
        """Another engine in this process may be amid a call, and that call is left to end."""
        loop = asyncio.get_running_loop()
        await asyncio.gather(*(each.close() for each in self.sessions if each.loop is loop))


_SERVERS: WeakValueDictionary[str, McpServer] = WeakValueDictionary()
