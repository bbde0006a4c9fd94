"""Skills that are a tool of an MCP server, on stdio or streamable HTTP."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from threadwork.errors import ConfigError, did_you_mean
from threadwork.plan.signatures import Callee
from threadwork.plan.types import OBJECT
from threadwork.skills.base import Context, PermanentError, SettingError, Settings, Skill, SkillError
from threadwork.skills.extras import preload, require_extra
from threadwork.skills.mcp.servers import McpServer
from threadwork.skills.schemas import field_from_schema
from threadwork.skills.secrets import Secrets

if TYPE_CHECKING:
    from mcp.types import Tool

log = logging.getLogger("threadwork")


class McpSettings(Settings, frozen=True, kw_only=True):
    tool: Annotated[str, msgspec.Meta(min_length=1)]
    argv: list[str] = []
    env: dict[str, str] = {}
    cwd: str = "."
    url: str | None = None
    headers: dict[str, str] = {}

    def build(self, name: str, folder: Path) -> Skill:
        require_extra("mcp", "mcp")
        if bool(self.argv) == (self.url is not None):
            raise SettingError("url" if self.url else "tool", "give either argv or url, to name the server")
        if self.argv and self.headers:
            raise SettingError("headers", "these go with url; a program takes env")
        if self.url and self.env:
            raise SettingError("env", "this goes with argv; a URL takes headers")
        server = McpServer.shared(self.argv, self.env, folder / self.cwd, self.url, self.headers)
        return McpSkill(name, server, self.tool)


class McpSkill(Skill):
    def __init__(self, name: str, server: McpServer, tool: str) -> None:
        self.name, self._server, self._tool = name, server, tool

    @cached_property
    def signature(self) -> Callee:  # type: ignore[override]
        """Asks the server, and blocks. One that is down must not keep other workflows from running."""
        server = self._server
        if server.tools is None:
            server.tools = _list_tools(server)
        if isinstance(server.tools, str):
            log.warning("the calls of the skill '%s' are not checked: %s", self.name, server.tools)
            return Callee()
        if (tool := server.tools.get(self._tool)) is None:
            hint = did_you_mean(self._tool, server.tools) or f" (it has: {', '.join(server.tools)})"
            raise ConfigError(
                f"{self.origin}: skills.{self.name}.tool: the server has no tool '{self._tool}'{hint}"
            )
        output = field_from_schema(tool.output_schema).type if tool.output_schema else OBJECT
        return Callee(field_from_schema(tool.input_schema).type.fields, output)

    async def call(self, arguments: dict[str, Any], context: Context) -> Any:
        await preload("threadwork.skills.mcp.sessions")
        from threadwork.skills.mcp.sessions import call_tool

        secrets = Secrets(context.secret, context.mask)
        target = self._server.target(secrets.get)
        return await call_tool(
            self._server.sessions, target, self._tool, arguments, context.progress, secrets
        )

    async def close(self) -> None:
        await self._server.close()


def _list_tools(server: McpServer) -> "dict[str, Tool] | str":
    """By name, or why they are not known. The caller's thread may already run an event loop."""
    from threadwork.skills.mcp.sessions import list_tools

    secrets = Secrets()
    try:
        target = server.target(secrets.get)
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: asyncio.run(list_tools(target, secrets))).result()
    except (PermanentError, SkillError) as error:
        return str(secrets.scrub(str(error)))
