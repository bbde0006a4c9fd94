"""`[agents.NAME]` in the configuration: the agent is backed by a workflow that calls one skill.

Only whoever holds the data folder says so, because any member who mentions the agent then calls the skill.
"""

from typing import TYPE_CHECKING

import msgspec

from threadwork.actions import signatures
from threadwork.app.config import Agent, Config
from threadwork.compiler.compilation import compile_workflow
from threadwork.errors import ConfigError, ConflictError, InvalidError, NotFoundError, did_you_mean
from threadwork.plan.signatures import Catalog
from threadwork.workflows.agent_settings import AGENT_PREFIX
from threadwork.workspace.members import GENERAL, Member
from threadwork.workspace.workspaces import Workspace

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


_INPUT = {
    **dict.fromkeys(("text", "author", "channel"), "string"),
    "thread": "list",
    "fields": {"type": "object", "required": False},
    "schema": "object",
}
_TASKS_PER_PAGE = 1000


def back_agents(runtime: "Runtime", config: Config) -> None:
    """A job of each new worker. What this file said before is replaced. Raises `ConfigError`."""
    origin = "" if config.path is None else str(config.path.resolve())
    runtime.db.execute("DELETE FROM backed_agents WHERE origin = ?", (origin,))
    for name, settings in config.agents.items():
        try:
            _back(runtime, name, settings, origin)
        except (ConflictError, InvalidError, NotFoundError) as error:
            raise ConfigError(f"{config.path or 'the configuration'}: agents.{name}: {error}") from None


def _back(runtime: "Runtime", name: str, settings: Agent, origin: str) -> None:
    workspaces = runtime.workspaces
    workspace = workspaces.first() if settings.workspace is None else workspaces.get(settings.workspace)
    assert workspace is not None
    source = _source(runtime, settings)
    catalog = Catalog(signatures(), {settings.skill: runtime.calls.skills[settings.skill].signature})
    compiled = compile_workflow(source, catalog, default_name="agent")
    if compiled.plan is None:
        raise InvalidError(next(each.message for each in compiled.diagnostics if each.severity == "error"))
    agent = _member(workspace, name, runtime.commits.now)
    plan = msgspec.structs.replace(compiled.plan, name=AGENT_PREFIX + agent.name)
    owner, channel = workspace.members.first_owner(), workspace.channels.find(GENERAL)
    version = runtime.versions.add(workspace.id, plan, source, {}, owner.id, channel.id)
    runtime.db.execute(
        "INSERT INTO backed_agents (member, version, origin) VALUES (?, ?, ?)"
        " ON CONFLICT (member) DO UPDATE SET version = excluded.version, origin = excluded.origin",
        (agent.id, version.id, origin),
    )
    after = 0
    while tasks := workspace.tasks.pending_for(agent, after=after, limit=_TASKS_PER_PAGE):
        for task in tasks:
            runtime.agents.take_up(workspace, agent, task)
        after = tasks[-1].number


def _member(workspace: Workspace, name: str, now_ms: int) -> Member:
    if not workspace.members.matching(name):
        return workspace.add_by_operator(name, kind="agent", now_ms=now_ms)
    if (member := workspace.members.find(name)).kind != "agent":
        raise InvalidError(f"{member.name} is a person, and only an agent can be backed by a skill")
    return member


def _source(runtime: "Runtime", settings: Agent) -> str:
    skills, arguments = runtime.calls.skills, settings.arguments
    if settings.skill not in skills:
        raise NotFoundError(f"there is no skill '{settings.skill}'{did_you_mean(settings.skill, skills)}")
    if arguments is None:
        taken = skills[settings.skill].signature.arguments
        arguments = {name: f"{{{{ input.{name} }}}}" for name in _INPUT if taken is None or name in taken}
    step = {"id": "answer", "action": "run_skill", "skill": settings.skill, "with": arguments}
    limits = {"timeout": settings.timeout, "retries": settings.retries, "resources": settings.resources}
    workflow = {
        "name": "agent",
        "description": "Answers the tasks and mentions of an agent. It is made from the configuration.",
        "input": _INPUT,
        "steps": [step | {key: value for key, value in limits.items() if value is not None}],
        "output": {"result": "{{ steps.answer.output }}"},
    }
    return msgspec.json.format(msgspec.json.encode(workflow)).decode()
