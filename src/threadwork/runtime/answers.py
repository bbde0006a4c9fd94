"""Decisions and callbacks: only a frozen responder counts, and the first valid answer wins."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import msgspec

from threadwork.actions.asking import Asking
from threadwork.core import inputs
from threadwork.core.records import Actor
from threadwork.errors import ConflictError, ForbiddenError
from threadwork.runtime.effects import StepEffect
from threadwork.skills.masking import Mask
from threadwork.workspace.tasks import Answer, Task
from threadwork.workspace.workspaces import Workspace

if TYPE_CHECKING:
    from threadwork.runtime.runtime import Runtime

Verdict: TypeAlias = Literal["ok", "replayed", "closed"]


def answer(runtime: "Runtime", workspace: Workspace, task: Task, by: Actor, body: dict[str, Any]) -> Verdict:
    """A late answer is `closed`, and no error, because it is kept as evidence and so must commit."""
    run, tasks = runtime.runs.find(task.run), workspace.tasks
    runtime.flow.catch_up(run)
    task, member = tasks.get(task.id), workspace.members.get(by.member)
    if member.removed or member.id not in (responders := tasks.members(task)):
        if workspace.members.was_reset_since(member, task.terms.asked_at_ms):
            raise ForbiddenError(
                f"{member.name} was reset after '{task.terms.step}' asked, so may not answer it"
            )
        raise ForbiddenError(f"{member.name} may not answer '{task.terms.step}'{_only(workspace, task)}")
    if task.kind == "task":
        body = _masked(body, runtime.secrets.mask(run.origin.workspace))
    for earlier in tasks.answers(task):
        # Each approver decides for themselves. A task has one answer, whoever of several gave it.
        if earlier.counts and (earlier.member == member.id or task.kind == "task"):
            if earlier.member == member.id and _canonical(earlier.body) == _canonical(body):
                runtime.observer.repeated("answer")
                return "replayed"
            name = workspace.members.get(earlier.member).name if len(responders) > 1 else member.name
            raise ConflictError(f"{name} has already answered '{task.terms.step}', and differently")
    given = Answer(member.id, task.state == "open", by.operator, runtime.commits.now, body)
    if not given.counts:
        tasks.record(task, given)
        runtime.flow.feed(run, inputs.Note(task.step, "late_answer", body, by))
        return "closed"
    step = run.state.steps[task.step]
    effect = StepEffect(runtime, run, step)
    assert isinstance(effect.action, Asking)
    outcome = effect.action.judge(effect, task, given)
    tasks.record(task, given)
    runtime.flow.feed(run, inputs.Note(task.step, "answered", body, by))
    if outcome is not None:
        tasks.close(run.id, task.step, "answered")
        runtime.effects.conclude(run, step, outcome)
    return "ok"


def _masked(reply: dict[str, Any], mask: Mask) -> dict[str, Any]:
    failure = reply["failure"] and {key: mask.scrub(text) for key, text in reply["failure"].items()}
    return reply | {"output": mask.scrub(reply["output"]), "failure": failure}


def _canonical(body: dict[str, Any]) -> bytes:
    """Python takes `True` for 1, and JSON does not."""
    return msgspec.json.encode(body, order="sorted")


def _only(workspace: Workspace, task: Task) -> str:
    members = [workspace.members.get(member) for member in workspace.tasks.members(task)[:10]]
    names = ", ".join(member.name for member in members if not member.removed)
    return f"; it was asked of {names}" if names else ""
