"""The commands that every channel has. Each returns its answer, and raises before it changes anything."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from threadwork.access.access import Access
from threadwork.core import inputs
from threadwork.errors import ClosedError, ConflictError, ForbiddenError, InvalidError, NotFoundError
from threadwork.plan.types import STRING, Field
from threadwork.runtime.dispatch.answers import Answers
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.runs.reuse import may_flow
from threadwork.service.runs.rights import tasks_for
from threadwork.service.runs.runs import ManualStarts
from threadwork.workflows.bindings import Bindings
from threadwork.workflows.chat_commands import Invocation, MissingError
from threadwork.workflows.rights import require_binding, visible
from threadwork.workspace.chat_platforms import Caller
from threadwork.workspace.tasks import Kind, Task

_FREE_TEXT = {"text": Field(STRING, required=True)}


class BuiltIn(NamedTuple):
    usage: str
    summary: str
    perform: Callable[[Access, Caller, Invocation], str]


class BuiltInCommands:
    def __init__(
        self, bindings: Bindings, starts: ManualStarts, dispatcher: Dispatcher, answers: Answers
    ) -> None:
        self._bindings, self._starts, self._dispatcher, self._answers = bindings, starts, dispatcher, answers
        self.by_name = {
            "run": BuiltIn("WORKFLOW [ARGUMENTS]", "Start a workflow.", self._run),
            "status": BuiltIn("RUN", "Say how a run stands.", _status),
            "approve": BuiltIn(
                "RUN [FIELD=…] [COMMENT]",
                "Approve what a run asks of you.",
                partial(self._respond, "approval"),
            ),
            "reject": BuiltIn("RUN [COMMENT]", "Reject it.", partial(self._respond, "approval")),
            "answer": BuiltIn("RUN [ARGUMENTS]", "Answer a run's question.", partial(self._respond, "task")),
            "cancel": BuiltIn(
                "[RUN]", "Cancel a run, or the command that is asking you something.", self._cancel
            ),
        }

    def _run(self, access: Access, caller: Caller, invocation: Invocation) -> str:
        name = visible(access, invocation.subject("workflow")).name
        binding = self._bindings.active(access.workspace.id, name)
        require_binding(access, binding)
        _require_here(access, caller, binding.channel, binding.label)
        input = invocation.values(binding.version.plan.input, 1)
        return f"Started run {self._starts.start(access, name, input).id} of '{name}'."

    def _cancel(self, access: Access, caller: Caller, invocation: Invocation) -> str:
        run, dispatcher = _the_run(access, caller, invocation), self._dispatcher
        if not access.can_manage(run):
            raise ForbiddenError("only the run's requester, its owner or an admin may cancel it")
        dispatcher.catch_up(run)
        dispatcher.apply(run, inputs.Cancel(access.actor, False, f"{access.member.name} cancelled it"))
        return f"Cancelled run {run.id}."

    def _respond(self, kind: Kind, access: Access, caller: Caller, invocation: Invocation) -> str:
        """By a task's id, which begins with its run's, or by that of a run that asks the member one thing."""
        reference = invocation.subject("run").lower()
        short_id, dash, rest = reference.partition("-")
        run = access.run(short_id, or_asked=True)
        invocation.run, reference = run.id, run.id + dash + rest
        asked = [
            task for task in tasks_for(access, run) if task.kind == kind and reference in (run.id, task.id)
        ]
        if not asked:
            raise NotFoundError(f"run {run.id} has asked for no such {kind}")
        act = self._decide if kind == "approval" else self._answer
        if caller.private or all(_may_quote(access, caller, task) for task in asked):
            return act(access, _the_task(access, asked), invocation)
        # Questions and refusals hold the task's step, fields and defaults.
        try:
            act(access, _the_task(access, asked), invocation)
        except (MissingError, InvalidError, ForbiddenError, ConflictError):
            raise NotFoundError(
                f"run {run.id} asked in another channel, and does not take that; answer there, or one to one"
            ) from None
        return f"Run {run.id} has your answer."

    def _decide(self, access: Access, task: Task, invocation: Invocation) -> str:
        approved = invocation.name == "approve"
        declared = (task.terms.fields or {}) if approved else {}
        if declared:
            invocation = invocation.with_text_from(1, declared, may_end_with_fields=False)
        else:
            invocation = _as_prose(invocation, declared)
        fields = invocation.filling(declared, []) if approved and task.state == "open" else {}
        comment = invocation.rest(len(invocation.words) - 1)
        self._give(access, task, {"approved": approved, "comment": comment, "fields": fields})
        return f"You {'approved' if approved else 'rejected'} '{task.terms.step}'."

    def _answer(self, access: Access, task: Task, invocation: Invocation) -> str:
        if task.state != "open":
            raise _too_late()
        if not task.terms.fields:
            invocation = _as_prose(invocation, _FREE_TEXT)
        output = invocation.values(task.terms.fields or _FREE_TEXT, 1)
        self._give(
            access,
            task,
            {"key": "chat", "output": output, "failure": None, "work_scope": task.terms.work_scope},
        )
        return f"You answered '{task.terms.step}'."

    def _give(self, access: Access, task: Task, body: dict[str, Any]) -> None:
        if self._answers.answer(access.workspace, task, access.actor, body) == "closed":
            raise _too_late()


def _status(access: Access, caller: Caller, invocation: Invocation) -> str:
    run = _the_run(access, caller, invocation)
    lines = [f"Run {run.id} of '{run.version.name}': {run.status}."]
    for task in access.workspace.tasks.of_run(run.id):
        if task.state == "open":
            lines.append(f"'{task.terms.step}' waits for an answer ({task.id}).")
    return "\n".join(lines)


def _may_quote(access: Access, caller: Caller, task: Task) -> bool:
    sources = access.storage.runs.find(task.run).row.channel, task.terms.channel
    channels, here = access.workspace.channels, caller.channel or ""
    return here in sources or may_flow(channels, task.terms.channel, here)


def _as_prose(invocation: Invocation, fields: dict[str, Field]) -> Invocation:
    """All that follows the run is text, unless it is nothing but a value for one of `fields`."""
    if len(invocation.words) == 1 and invocation.named.keys() <= fields.keys():
        return invocation
    return invocation.with_as_words([each for each in invocation.settings if each.after])


def _the_run(access: Access, caller: Caller, invocation: Invocation) -> LiveRun:
    run = access.run(invocation.subject("run"))
    _require_here(access, caller, run.row.channel, f"run {run.id}")
    return run


def _require_here(access: Access, caller: Caller, channel: str, what: str) -> None:
    """Others read the answer, and they may not read that channel."""
    if channel == caller.channel or caller.private:
        return
    channels = access.workspace.channels
    if caller.conversation is not None:
        raise NotFoundError(f"{what} belongs to another channel; ask there, or one to one")
    if not (here := channels.get(str(caller.channel))).direct:
        raise NotFoundError(f"{what} belongs to another channel; ask there, or in a direct channel")
    for member in channels.members(here):
        if not channels.can_read(channels.get(channel), member):
            raise NotFoundError(f"{what} belongs to a channel that {member.name} may not read; ask there")


def _the_task(access: Access, asked: list[Task]) -> Task:
    own = [task for task in asked if access.member.id in access.workspace.tasks.members(task)]
    if not own:
        raise ForbiddenError(f"{access.member.name} may not answer '{asked[-1].terms.step}'")
    waiting = [task for task in own if task.state == "open"]
    if len(waiting) > 1:
        listed = ", ".join(f"{task.id} ({task.terms.step})" for task in waiting[:10])
        raise InvalidError(f"the run asks several things; name one of: {listed}")
    return (waiting or own)[-1]


def _too_late() -> ClosedError:
    return ClosedError("it is too late: that was settled, timed out or cancelled")
