"""A message that wakes a backed agent starts a run, and the run's end is the agent's answer.

The run is of a one-step workflow that calls the skill, so claims, retries, timeouts, permits and takeover are
those of any step. For a task it is a child of the step that asked. The message commits with the run's start,
and the run's end with the callback and the reply.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.errors import ClosedError, ConflictError, ForbiddenError, InvalidError
from threadwork.features.agents.briefs import brief
from threadwork.features.agents.results import output_for, reply_for
from threadwork.runtime.dispatch.answers import Answers
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Callback, Hooks
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.runs.starts import Start, Starts
from threadwork.runtime.runs.versions import Version
from threadwork.runtime.storage import Storage
from threadwork.schemas import events
from threadwork.workflows.agent_settings import AGENT_PREFIX
from threadwork.workflows.bindings import Binding
from threadwork.workflows.triggers import fields
from threadwork.workflows.triggers.triggers import MAX_CHAIN, Triggers
from threadwork.workspace.members import Member
from threadwork.workspace.tasks import Task
from threadwork.workspace.timeline.timeline import Entry, Speaker
from threadwork.workspace.workspaces import Workspace

MAX_RELAYED_CALLS = 64
"""In one thread. Depth alone would let five agents who all mention each other make 20,000 calls."""

_RELAYED_CALLS = (
    "SELECT COUNT(*) FROM events JOIN agent_runs ON agent_runs.event = id"
    " WHERE root = ? AND events.run IS NULL"
    " AND number > (SELECT COALESCE(MAX(number), 0) FROM events WHERE root = ? AND depth = 0)"
)


class Agents:
    def __init__(
        self,
        storage: Storage,
        hooks: Hooks,
        starts: Starts,
        dispatcher: Dispatcher,
        answers: Answers,
        triggers: Triggers,
    ) -> None:
        self._storage, self._db, self._commits = storage, storage.db, storage.commits
        self._starts, self._dispatcher, self._answers, self._triggers = starts, dispatcher, answers, triggers
        self._follow_ups = hooks.follow_ups

    def register(self, hooks: Hooks) -> None:
        self._storage.workspaces.on_wake = self._woken
        hooks.on(self._created, r.RunCreated)
        hooks.on(self._ended, r.RunEnded)
        hooks.on(self._task_may_have_closed, r.EffectAbandoned, r.StepNoted)

    def version_of(self, agent: Member) -> Version | None:
        found = self._db.value("SELECT version FROM backed_agents WHERE member = ?", (agent.id,))
        return None if found is None else self._storage.versions.get(found)

    def take_up(self, workspace: Workspace, agent: Member, task: Task) -> None:
        """Starts the agent's run for this task, unless it has had one."""
        version = self.version_of(agent)
        if (
            version is None
            or (task.kind, task.state) != ("task", "open")
            or self._db.one("SELECT 1 FROM agent_runs WHERE task = ? AND agent = ?", (task.id, agent.id))
        ):
            return
        entry = workspace.timeline.get(task.terms.event)
        self._start(workspace, agent, version, entry, task, entry.depth)

    def _later(self, act: Callback) -> None:
        """Once the runs have settled, as a task's message is posted before the task is opened."""
        self._follow_ups.append(act)
        self._commits.on_rollback(self._follow_ups.clear)

    def _woken(self, workspace_id: str, entry: Entry, agent: Member) -> None:
        self._later(partial(self._wake, self._storage.workspaces.known(workspace_id), entry, agent))

    def _wake(self, workspace: Workspace, entry: Entry, agent: Member) -> None:
        if entry.event.kind not in events.SPOKEN_KINDS or (version := self.version_of(agent)) is None:
            return
        if entry.run is not None:
            # Only on a run's event do tags say what they seem to.
            for task in map(workspace.tasks.get, entry.event.values(events.TASK_TAG)):
                if agent.id in workspace.tasks.members(task):
                    self.take_up(workspace, agent, task)
                    return
            if not entry.event.values(events.NOTICE_TAG):
                # The workflow's run has been counted, and the agent answers at its depth, as any agent would.
                self._start(workspace, agent, version, entry, None, entry.depth)
        elif entry.author != agent.id:
            if loop := self._loop(entry):
                text = f"{agent.name} was not called: {loop}, so this is a loop."
                self._notice(workspace, agent, entry, "loop", text)
            else:
                self._start(workspace, agent, version, entry, None, entry.depth + 1)

    def _loop(self, entry: Entry) -> str | None:
        if entry.depth >= MAX_CHAIN:
            return f"{MAX_CHAIN} runs have led to one another"
        if entry.depth and self._db.value(_RELAYED_CALLS, (entry.root, entry.root)) >= MAX_RELAYED_CALLS:
            return f"agents have called one another {MAX_RELAYED_CALLS} times since a person spoke here"
        return None

    def _start(
        self,
        workspace: Workspace,
        agent: Member,
        version: Version,
        entry: Entry,
        task: Task | None,
        depth: int,
    ) -> None:
        assert entry.author is not None
        author = workspace.members.get(entry.author)
        binding = Binding(version, entry.channel, workspace.members.first_owner().id)
        input = msgspec.json.decode(msgspec.json.encode(brief(workspace, agent, entry, task)))
        parent = None if task is None else (self._storage.runs.find(task.run), task.step)
        start = Start(binding, r.Actor(author.id), input, fields.of_entry(entry, author), depth, parent)
        self._db.execute(
            "INSERT INTO agent_runs (run, agent, event, task) VALUES (?, ?, ?, ?)",
            (self._starts.start(start).run.number, agent.id, entry.event.id, task.id if task else None),
        )

    def _created(self, run: LiveRun, _: r.RunCreated) -> None:
        """The retry of a mention's run answers the same message."""
        if run.row.retry_of is not None:
            self._db.execute(
                "INSERT INTO agent_runs (run, agent, event) SELECT ?, agent, event"
                " FROM agent_runs JOIN runs ON number = run WHERE id = ?",
                (run.number, run.row.retry_of),
            )

    def _task_may_have_closed(self, run: LiveRun, record: r.EffectAbandoned | r.StepNoted) -> None:
        if isinstance(record, r.EffectAbandoned) or record.kind == "answered":
            self._later(partial(self._stop_unwanted, run.id, record.step))

    def _stop_unwanted(self, asker: str, step: int) -> None:
        for number in self._db.column(
            "SELECT runs.number FROM runs JOIN agent_runs ON agent_runs.run = runs.number"
            " JOIN tasks ON tasks.id = task"
            " WHERE parent = ? AND parent_step = ? AND ended_at_ms IS NULL AND state <> 'open'",
            (asker, step),
        ):
            with suppress(ClosedError):
                request = inputs.Cancel(message="its task no longer waits for an answer")
                self._dispatcher.apply(self._storage.runs.get(number), request)

    def _ended(self, run: LiveRun, record: r.RunEnded) -> None:
        if run.version.name.startswith(AGENT_PREFIX):
            self._later(partial(self._answer, run, record))

    def _answer(self, run: LiveRun, end: r.RunEnded) -> None:
        row = self._db.one("SELECT agent, event, task FROM agent_runs WHERE run = ?", (run.number,))
        if row is None:
            return
        workspace = self._storage.workspaces.known(run.row.workspace)
        agent, entry = workspace.members.get(row[0]), workspace.timeline.get(row[1])
        task = None if row[2] is None else workspace.tasks.get(row[2])
        output = failure = None
        if end.status != "succeeded":
            failure = {"code": end.code or end.status, "message": end.data or f"run {run.id} {end.status}"}
        elif task is not None:
            try:
                output = output_for(task.terms.fields, run.state.output["result"])
            except InvalidError as error:
                failure = {"code": "invalid_output", "message": f"the result does not fit the task: {error}"}
        if task is not None and not self._call_back(workspace, agent, task, run.id, output, failure):
            return
        if failure is not None:
            self._notice(workspace, agent, entry, "agent_failed", f"No answer: {failure['message']}")
        elif text := reply_for(run.state.output["result"]) or (task and "Done."):
            self._reply(workspace, Speaker(agent, unique=run.id, depth=run.row.depth), entry, text)

    def _call_back(
        self, workspace: Workspace, agent: Member, task: Task, key: str, output: Any, failure: Any
    ) -> bool:
        """Whether the answer counts."""
        if task.state != "open" and output is None:
            return False
        body = {"key": key, "output": output, "failure": failure, "work_scope": task.terms.work_scope}
        try:
            return self._answers.answer(workspace, task, r.Actor(agent.id), body) == "ok"
        except (ConflictError, ForbiddenError):  # Another answered first, or the agent was removed.
            return False

    def _reply(self, workspace: Workspace, speaker: Speaker, to: Entry, text: str) -> None:
        """Where the agent may not write, its run alone shows what it said."""
        timeline, channel = workspace.timeline, workspace.channels.get(to.channel)
        mentions = timeline.compose(channel, [("author", text)])[1]
        with suppress(ForbiddenError):
            entry = timeline.post(
                speaker, channel, text, self._commits.now, mentions=mentions, reply_to=to.event.id
            )
            self._triggers.on_entry(workspace, entry, r.Actor(speaker.member.id))

    def _notice(self, workspace: Workspace, agent: Member, to: Entry, topic: str, text: str) -> None:
        """It wakes nobody, and triggers no workflow."""
        with suppress(ForbiddenError):
            workspace.timeline.post(
                Speaker(agent, depth=max(to.depth, 1)),
                workspace.channels.get(to.channel),
                reply_for({"text": text}),
                self._commits.now,
                reply_to=to.event.id,
                tags=[(events.NOTICE_TAG, topic)],
            )
