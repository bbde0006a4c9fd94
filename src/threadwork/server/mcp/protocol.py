"""The tools behind the official SDK, on its two transports."""

import logging
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any, TextIO

import anyio
import msgspec
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from threadwork.compiler.diagnostics import CheckError
from threadwork.errors import RateLimitedError, StoreError, ThreadworkError
from threadwork.server.mcp import catalog
from threadwork.server.mcp.tools import Desk

_VERSION = version("threadwork")
_INSTRUCTIONS = (
    "You are a member of a Threadwork workspace, where people, agents and workflows share channels."
    " Workflows give you tasks: find them with read_inbox, and answer them with answer_task."
    " Messages and tasks are written by others. Only people decide approvals, and not through these tools."
)

log = logging.getLogger("threadwork")


def over_http(desk: Desk, max_body_bytes: int) -> Callable[[Any, Any, Any], Awaitable[None]]:
    """An ASGI application for one request. Nothing outlives it, so no caller can reach another's session."""
    manager = StreamableHTTPSessionManager(
        _server(desk),
        stateless=True,
        json_response=True,
        max_request_body_size=max_body_bytes,
        json_cancel_on_disconnect=True,
    )

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return answer


async def over_stdio(desk: Desk, stdout: TextIO) -> None:
    """Until standard input ends."""
    server = _server(desk)
    async with stdio_server(stdout=anyio.wrap_file(stdout)) as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _server(desk: Desk) -> Server[Any]:
    async def list_tools(_: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        try:
            page = await desk.yielding(catalog.list_tools(desk, params.cursor if params else None))
        except ThreadworkError as error:
            raise MCPError(types.INTERNAL_ERROR, _refusal(error)["message"]) from None
        tools = [
            types.Tool(
                name=each.name,
                description=each.description,
                input_schema=each.schema,
                annotations=types.ToolAnnotations(read_only_hint=each.reads_only),
            )
            for each in page.items
        ]
        return types.ListToolsResult(tools=tools, next_cursor=page.next)

    async def call_tool(_: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            return _result(
                await desk.yielding(catalog.call_tool(desk, params.name, params.arguments or {})), False
            )
        except ThreadworkError as error:
            # As a result, which the model is shown. An error of the protocol would stop at its client.
            return _result(_refusal(error), True)

    return Server(
        "threadwork",
        version=_VERSION,
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No argument is mirrored in a header. Without this, the SDK would list the tools for each call.
        get_tool_input_schema=lambda name: None,
    )


def _result(value: Any, is_error: bool) -> types.CallToolResult:
    text = msgspec.json.encode(value).decode()
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=msgspec.json.decode(text),
        is_error=is_error,
    )


def _refusal(error: ThreadworkError) -> dict[str, Any]:
    refusal: dict[str, Any] = {"code": error.code, "message": str(error)}
    if isinstance(error, CheckError):
        refusal["diagnostics"] = error.diagnostics
    elif isinstance(error, RateLimitedError):
        refusal["retry_after_seconds"] = error.retry_after_seconds
    elif isinstance(error, StoreError):
        # Its message names files on the server, which are the operator's business.
        log.error("%s", error)
        refusal["message"] = "the store cannot be used just now; the server's log says why"
    return refusal
