"""An MCP server made with the official SDK. As a program, it serves on stdio."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel


class Done(BaseModel):
    pid: int


def make_server():
    server = MCPServer("tools", log_level="CRITICAL")

    @server.tool()
    async def work(how: str, ctx: Context, mark: str = "") -> Done:
        if how == "fail":
            raise ToolError(f"no luck with {os.environ.get('KEY')}")
        if how == "die":
            print(f"dying with {os.environ.get('KEY')}", file=sys.stderr, flush=True)
            os._exit(1)
        if how == "hold":
            await ctx.report_progress(1, 2, "half way")
            try:
                await asyncio.Event().wait()
            finally:
                Path(mark).touch()
        return Done(pid=os.getpid())

    return server


if __name__ == "__main__":
    make_server().run()
