"""From a workflow's text to a version, checked against what the workspace has."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from threadwork.access.access import Access
from threadwork.actions import signatures
from threadwork.compiler.children import NO_CHILD, callee_of
from threadwork.compiler.compilation import Compilation, compile_workflow
from threadwork.compiler.diagnostics import Diagnostic
from threadwork.errors import ForbiddenError, InvalidError
from threadwork.plan.signatures import Callee, Catalog
from threadwork.plan.workflow import Plan
from threadwork.runtime.runs.versions import Version, subjects
from threadwork.schemas.workflow_views import HookAddress, Published
from threadwork.service.members.admin_log import record_binding
from threadwork.workflows import rights
from threadwork.workflows.agent_settings import AGENT_PREFIX
from threadwork.workflows.bindings import Binding
from threadwork.workspace.members import ROLES
from threadwork.workspace.names import checked_name, name_key


def compile_here(
    access: Access,
    source: str | bytes,
    path: str,
    skills: Mapping[str, Callee] | None,
    resources: Collection[str],
) -> tuple[Compilation, dict[str, int]]:
    """With the id of each child's version that it was checked against."""
    default_name = path.rpartition("/")[2].rpartition(".")[0] or path
    catalog = access.read(lambda: _catalog(access, skills, resources))
    compiled = compile_workflow(source, catalog, default_name=default_name)
    # Only a plan tells which children there are, and which of them is the workflow itself.
    if (plan := compiled.outline) is None or not subjects(plan, "workflow"):
        return compiled, {}
    callees, pins = access.read(lambda: _children(access, plan))
    catalog = msgspec.structs.replace(catalog, workflows=callees)
    compiled = compile_workflow(source, catalog, default_name=default_name)
    return msgspec.structs.replace(compiled, diagnostics=[*map(_with_advice, compiled.diagnostics)]), pins


def store(
    access: Access,
    compiled: Compilation,
    pins: dict[str, int],
    *,
    channel: str | None,
    activate: bool,
    binding: str,
    vars: dict[str, Any] | None,
) -> Published:
    """Inside `write`."""
    runtime, plan = access.runtime, compiled.plan
    assert plan is not None
    if plan.name.startswith(AGENT_PREFIX):
        raise InvalidError(f"a name that starts with '{AGENT_PREFIX}' is kept for an agent's own workflow")
    workflow = runtime.versions.named(access.workspace.id, plan.name)
    same = workflow and runtime.versions.with_meaning(workflow.id, plan, pins)
    bound = workflow and runtime.bindings.find(workflow.id, binding)
    active = activate or bool(bound and same and bound.version.id == same.id)
    if workflow is not None and not rights.can_steer(access, workflow):
        # Running a file as it is published changes nothing, so anyone who may read it may.
        if same and not activate and channel is None and rights.can_read_version(access, same):
            return Published(same.name, same.number, same.digest, active, compiled.diagnostics, new=False)
        if not rights.can_see(access, workflow):
            raise ForbiddenError(f"the name '{plan.name}' is taken; give the workflow another")
    if workflow is not None:
        rights.steerable(access, plan.name, "publish to it")
    where = access.channel(channel or (bound.channel if bound and _stays(bound, plan) else plan.channel)).id
    version = runtime.versions.add(access.workspace.id, plan, compiled.source, pins, access.member.id, where)
    if activate:
        bind(access, version, binding, where, vars)
    else:
        runtime.authority.require(Binding(version, where, runtime.versions.workflow(version.workflow).owner))
        rights.require_reach(access, version)
    hook = None if bound and not rights.can_read(access, bound.channel) else _hook(access, version, binding)
    return Published(
        version.name,
        version.number,
        version.digest,
        active,
        compiled.diagnostics,
        new=same is None,
        hook=hook,
    )


def bind(
    access: Access, version: Version, name: str, channel: str | None, vars: dict[str, Any] | None
) -> None:
    """Inside `write`. What is None stays as the binding has it."""
    runtime = access.runtime
    name = _binding_name(name)
    if old := runtime.bindings.find(version.workflow, name):
        rights.require_binding(access, old)
    if channel is None:
        channel = old.channel if old and _stays(old, version.plan) else runtime.versions.channel_of(version)
    if vars is None:
        vars = {key: value for key, value in old.vars.items() if key in version.plan.vars} if old else {}
    owner = runtime.versions.workflow(version.workflow).owner
    wanted = Binding(version, rights.own_channel(access, channel).id, owner, vars, name)
    if runtime.revisions.activate(wanted, access.member.id):
        record_binding(access, "binding.activated", wanted)
    rights.require_reach(access, version)


def _binding_name(name: str) -> str:
    return name_key(checked_name(name, "binding")) if name else ""


def _hook(access: Access, version: Version, binding: str) -> HookAddress | None:
    hooks = access.runtime.hook_addresses
    hook = hooks.provide(version, _binding_name(binding))
    return None if hook is None else HookAddress(hook.path, hooks.secrets(hook)[0])


def _stays(binding: Binding, plan: Plan) -> bool:
    """A binding that was given a channel keeps it, until the file itself names another."""
    return name_key(plan.channel, "#") == name_key(binding.version.plan.channel, "#")


def _catalog(access: Access, skills: Mapping[str, Callee] | None, resources: Collection[str]) -> Catalog:
    workspace = access.workspace
    limited = {*resources, *access.runtime.db.column("SELECT name FROM resources")}
    roles = [*ROLES, *(f"{role}s" for role in ROLES)]
    members = [*(member.name for member in workspace.members.all()), *workspace.groups.all(), *roles]
    queues = access.runtime.queues.names(workspace.id)
    channels = workspace.channels.all() if access.operator else workspace.channels.visible_to(access.member)
    names = [name for each in channels for name in ((each.id,) if each.direct else (each.name, each.id))]
    return Catalog(
        signatures(), skills, resources=limited or None, members=members, queues=queues, channels=names
    )


def _children(access: Access, plan: Plan) -> tuple[dict[str, Callee], dict[str, int]]:
    runtime, workspace = access.runtime, access.workspace.id
    callees = dict.fromkeys(runtime.versions.public_names(workspace), Callee())
    pins = {}
    for name in subjects(plan, "workflow"):
        callees.pop(name, None)
        if name_key(name) == name_key(plan.name):
            callees[name] = callee_of(plan)
            continue
        child = runtime.versions.named(workspace, name)
        bound = runtime.bindings.find(child.id) if child else None
        if bound is not None and rights.can_read(access, bound.channel):
            callees[name], pins[name] = callee_of(bound.version.plan), bound.version.id
    return callees, pins


def _with_advice(found: Diagnostic) -> Diagnostic:
    if not found.message.startswith(NO_CHILD):
        return found
    advice = " (a child is published and activated before its parent: `threadwork publish FILE --activate`)"
    return msgspec.structs.replace(found, message=found.message + advice)
