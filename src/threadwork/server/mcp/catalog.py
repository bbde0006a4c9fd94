"""Which tools a member has, and how a call finds its tool. Each active workflow is one."""

import inspect
import re
from functools import cache
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec

from threadwork.errors import InvalidError, NotFoundError, did_you_mean
from threadwork.plan.types import Type
from threadwork.schemas.views import Page
from threadwork.schemas.workflow_views import WorkflowView
from threadwork.server.mcp.tools import TOOLS, Desk
from threadwork.skills.schemas import schema_of

WORKFLOWS_PER_PAGE = 50
_PREFIX = "start_"
# What the APIs of models allow in a tool's name, which is less than MCP does.
_UNFIT = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME_CHARACTERS = 64


class Listed(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    reads_only: bool


async def list_tools(desk: Desk, cursor: str | None) -> Page[Listed]:
    workflows = desk.session.workflows
    page = await workflows.list(limit=WORKFLOWS_PER_PAGE, cursor=cursor)
    active = [await workflows.get(each.name) for each in page.items if each.active_version is not None]
    return Page([*(_built_in() if cursor is None else ()), *map(_starter, active)], page.next)


async def call_tool(desk: Desk, name: str, arguments: dict[str, Any]) -> Any:
    """Raises `ThreadworkError`."""
    if name not in TOOLS:
        workflow = await _workflow_of(desk, name)
        desk.admit_write(None)
        return await desk.session.runs.start(workflow, arguments)
    known = TOOLS[name].__struct_fields__
    for argument in arguments:
        if argument not in known:
            hint = did_you_mean(argument[:80], known) or f" (it takes: {', '.join(known) or 'nothing'})"
            raise InvalidError(f"{name} has no argument {argument[:80]!r}{hint}")
    try:
        tool = msgspec.convert(arguments, TOOLS[name])
    except msgspec.ValidationError as error:
        raise InvalidError(f"the arguments of {name}: {str(error)[:500]}") from None
    return await tool.call(desk)


def tool_name(workflow: str) -> str:
    """A name that has to be changed ends in a digest, so that no two workflows share a tool."""
    name = _PREFIX + workflow
    if len(name) <= _MAX_NAME_CHARACTERS and not _UNFIT.search(name):
        return name
    digest = sha256(workflow.encode()).hexdigest()[:12]
    return f"{_UNFIT.sub('_', name)[: _MAX_NAME_CHARACTERS - len(digest) - 1]}_{digest}"


async def _workflow_of(desk: Desk, tool: str) -> str:
    known, cursor = [*TOOLS], None
    while True:
        page = await desk.session.workflows.list(limit=1000, cursor=cursor)
        names = {tool_name(each.name): each.name for each in page.items if each.active_version is not None}
        if tool in names:
            return names[tool]
        known += names
        if (cursor := page.next) is None:
            raise NotFoundError(f"there is no tool {tool[:80]!r}{did_you_mean(tool[:80], known)}")


def _starter(workflow: WorkflowView) -> Listed:
    purpose = f"Starts the workflow '{workflow.name}' and returns the run, which `get_run` follows."
    schema = schema_of(Type("object", fields=workflow.input))
    for name, field in workflow.input.items():
        if field.default is not None:
            schema["properties"][name]["default"] = field.default
    return Listed(tool_name(workflow.name), f"{workflow.description} {purpose}".strip(), schema, False)


@cache
def _built_in() -> list[Listed]:
    listed = []
    for name, tool in TOOLS.items():
        definitions = msgspec.json.schema(tool)["$defs"]
        schema = definitions.pop(tool.__name__)
        del schema["title"], schema["description"]
        schema |= {"$defs": definitions} if definitions else {}
        listed.append(Listed(name, inspect.getdoc(tool) or "", schema, tool.reads_only))
    return listed
