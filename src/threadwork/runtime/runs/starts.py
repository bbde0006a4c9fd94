"""How a run comes to be, and how it waits its turn under a workflow's `concurrency`."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, Literal

import msgspec

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.errors import ClosedError, ForbiddenError, InvalidError
from threadwork.expr.evaluation import EvaluationError, evaluate
from threadwork.plan.files import FileValue, files_in
from threadwork.plan.types import conform_fields, mentions
from threadwork.plan.values import Value
from threadwork.plan.workflow import Concurrency
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.cache import LiveRun, RunRow
from threadwork.runtime.runs.kept_outputs import KeptOutputs
from threadwork.runtime.runs.reuse import may_flow
from threadwork.runtime.runs.run_bindings import binding_of, record_binding
from threadwork.runtime.runs.versions import Version
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers
from threadwork.workspace.files.holds import hook_of

_MAX_TITLE_CHARACTERS = 200
_TEXT_FIELDS = (
    "text",
    "author",
    "author_name",
    "channel_id",
    "timestamp",
    "emoji",
    "message_id",
    "thread_id",
    "previous_at",
)
_BLANK_TRIGGER = {**dict.fromkeys(_TEXT_FIELDS, ""), "is_reply": False}


def trigger_data(channel_id: str, now_ms: int, **fields: Any) -> dict[str, Any]:
    """What expressions read as `trigger`. A standard field that does not apply is empty."""
    return {**_BLANK_TRIGGER, "channel_id": channel_id, "timestamp": str(now_ms // 1000), **fields}


class RunSetup(msgspec.Struct, frozen=True):
    """Which version runs, in which channel, and as whom."""

    version: Version
    channel: str
    owner: str
    vars: dict[str, Any] = {}
    """Overrides of the plan's."""
    name: str = ""
    """Each binding of a workflow has `concurrency` limits of its own."""
    id: int | None = None
    """The binding's. None where it is made up for one run: a child, or a version that is not active."""


class Start(msgspec.Struct, frozen=True):
    binding: RunSetup
    by: r.Actor
    """The requester."""
    input: dict[str, Any]
    trigger: dict[str, Any]
    depth: int = 0
    parent: tuple[LiveRun, int] | None = None
    retry_of: str | None = None
    history: tuple[r.Record, ...] = ()
    given: Any = None
    """What the requester gave themselves, and no template. The files in it that they may read come along."""
    batch: Sequence[dict[str, Any]] = ()
    """The `trigger` of each event that it is started for, if there are several."""
    concurrency: Concurrency | None = None
    """The plan's, with its trigger's own `on_conflict`."""
    signal: Any = None
    """What `on_conflict: signal` sends, if not the payload or the message."""


class Started(msgspec.Struct, frozen=True):
    outcome: Literal["started", "dropped", "signalled"]
    run: LiveRun
    """The new run, or else the one that was in its way."""


class Starts:
    def __init__(
        self,
        storage: Storage,
        dispatcher: Dispatcher,
        workers: Workers,
        kept: KeptOutputs,
        entropy: Callable[[int], bytes],
    ) -> None:
        self._db, self._commits, self._runs = storage.db, storage.commits, storage.runs
        self._workspaces, self._versions = storage.workspaces, storage.versions
        self._dispatcher, self._workers, self._kept, self._entropy = dispatcher, workers, kept, entropy

    def register(self, hooks: Hooks) -> None:
        hooks.on(self._ended, r.RunEnded)

    def start(self, start: Start) -> Started:
        """Raises before it has changed anything."""
        version = start.binding.version
        plan, now = version.plan, self._commits.now
        if not plan.enabled:
            raise ForbiddenError(f"the workflow '{version.name}' is not enabled")
        run_id = f"{now:011x}{self._commits.draw(self._entropy, 7).hex()[:13]}"
        scope: dict[str, Any] = {
            "input": conform_fields(plan.input, start.input, "input"),
            "trigger": start.trigger,
            "vars": {**plan.vars, **start.binding.vars},
            "run": {"id": run_id},
        }
        files = self._files(start, scope["input"])
        title, slot = _text(plan.title, scope, "title"), None
        ahead: list[int] = []
        if (concurrency := start.concurrency or plan.concurrency) is not None:
            self._commits.end_group()  # It may end at once, and leave its slot to the next.
            key = f"{start.binding.name}/{_text(concurrency.key, scope, 'concurrency key')}"
            slot = sha256(key.encode()).hexdigest()  # PostgreSQL cannot index a long text.
            ahead = self._ahead(start, slot, concurrency.limit)
            if ahead and concurrency.on_conflict in ("drop", "signal"):
                # One that was replaced holds its slot until its calls have stopped.
                staying = (run for run in map(self._runs.get, ahead) if run.state.outcome is None)
                turned = self._turn_away(start, next(staying, self._runs.get(ahead[0])), concurrency, scope)
                if turned.outcome == "signalled":
                    self._workspaces.known(version.workspace).files.give(turned.run.id, files)
                return turned
        run = self._create(start, run_id, title[:_MAX_TITLE_CHARACTERS], slot, scope)
        if files:
            self._workspaces.known(version.workspace).files.give(run_id, files)
        if start.retry_of is not None:
            self._workspaces.known(version.workspace).files.inherit(start.retry_of, run_id)
        if start.history:
            self._kept.keep_history(run, start.history)
        if not ahead:
            self._begin(run)
        elif concurrency is not None and concurrency.on_conflict == "replace":
            self._replace(run, concurrency.limit)
        return Started("started", run)

    def _files(self, start: Start, input: dict[str, Any]) -> list[FileValue]:
        """Those that come with it. A start that has none reads nothing. Raises `InvalidError`."""
        version = start.binding.version
        given: list[FileValue] = []
        workspace = self._workspaces.known(version.workspace)
        files = workspace.files
        if named := files_in(start.given):
            given += files.readable(
                named, None if start.by.operator else workspace.members.get(start.by.member)
            )
        for trigger in start.batch or (start.trigger,):
            if "payload" in trigger:
                given += files.uploaded_by(hook_of(version.workflow), trigger["payload"])
            elif trigger.get("files"):
                given += files.of_message(trigger["message_id"])
        if any(mentions(field.type, "file") for field in version.plan.input.values()):
            holder = start.parent[0].id if start.parent else start.retry_of
            files.require_given(version.plan.input, input, "input", given, holder)
        return given

    def _create(
        self, start: Start, run_id: str, title: str, slot: str | None, scope: dict[str, Any]
    ) -> LiveRun:
        binding, version = start.binding, start.binding.version
        parent, parent_step = start.parent or (None, None)
        row = RunRow(
            id=run_id,
            workspace=version.workspace,
            workflow=version.workflow,
            version=version.id,
            binding=binding.id,
            channel=binding.channel,
            owner=binding.owner,
            requester=start.by.member,
            title=title,
            root=parent.row.root if parent else run_id,
            parent=parent.id if parent else None,
            parent_step=parent_step,
            depth=start.depth,
            retry_of=start.retry_of,
            slot=slot,
            salt=os.urandom(16),
            created_at_ms=self._commits.now,
        )
        run = self._runs.create(row, version, has_words=bool(title or scope["input"]))
        name = binding_of(self._db, start.retry_of) or binding.name if start.retry_of else binding.name
        if name and parent is None:
            record_binding(self._db, run.number, name)
        data = scope["input"], scope["trigger"], scope["vars"]
        self._dispatcher.apply(
            run, inputs.Create(run_id, version.digest, start.by, *data, start.retry_of or "")
        )
        if self._workers.focus is not None and parent is None:
            self._workers.focus.add(run_id)
        return run

    def _begin(self, run: LiveRun) -> None:
        if run.row.retry_of is None:
            self._dispatcher.apply(run, inputs.Begin())
        else:
            self._dispatcher.resume(run, self._kept.take_history(run))
        if run.row.slot is not None:
            # It holds the slot until its end is reacted to, even if it has ended already.
            self._runs.mark_running(run)

    def _in_slot(self, workflow: int, slot: str | None, statuses: str, limit: int) -> list[int]:
        return self._db.column(
            "SELECT number FROM runs INDEXED BY runs_by_slot"
            " WHERE workflow = ? AND slot = ? AND ended_at_ms IS NULL"
            f" AND status IN ({statuses}) ORDER BY number LIMIT ?",
            (workflow, slot, limit),
        )

    def _ahead(self, start: Start, slot: str, limit: int) -> list[int]:
        """The runs that leave no room for this one, oldest first."""
        workflow = start.binding.version.workflow
        if start.parent is not None:
            parent, step = start.parent
            ancestors = self._runs.around(parent, parent.state.steps[step])
            if any((run.row.workflow, run.row.slot) == (workflow, slot) for run, _ in ancestors):
                return []
        begun = self._in_slot(workflow, slot, "'running', 'waiting'", limit)
        queued = self._in_slot(workflow, slot, "'queued'", 1)
        return begun + queued if queued or len(begun) >= limit else []

    def _turn_away(
        self, start: Start, live: LiveRun, concurrency: Concurrency, scope: dict[str, Any]
    ) -> Started:
        dispatcher = self._dispatcher
        channels = self._workspaces.known(live.row.workspace).channels
        if (
            concurrency.on_conflict == "signal"
            and start.parent is None
            and start.retry_of is None
            and may_flow(channels, start.binding.channel, live.row.channel)
        ):
            name = _text(concurrency.event, scope, "concurrency event")
            message = start.trigger if start.trigger.get("message_id") else {}
            data = start.signal or start.trigger.get("payload", {**message, **scope["input"]})
            dispatcher.give_turn(live)
            try:
                dispatcher.send(live, inputs.Event(name, data, start.by))
            except (InvalidError, ClosedError) as error:
                if live.state.steps:
                    dispatcher.apply(live, inputs.Note(0, "signal_not_taken", {"why": str(error)}, start.by))
            return Started("signalled", live)
        self._versions.count_dropped(live.row.workflow)
        return Started("dropped", live)

    def _replace(self, newest: LiveRun, limit: int) -> None:
        numbers = self._in_slot(
            newest.row.workflow, newest.row.slot, "'queued', 'running', 'waiting'", sys.maxsize
        )
        staying = [run for run in map(self._runs.get, numbers) if run.state.outcome is None]
        for run in staying[:-limit]:
            with suppress(ClosedError):
                self._dispatcher.apply(run, inputs.Cancel(message=f"run {newest.id} replaced it"))

    def _ended(self, run: LiveRun, _: r.RunEnded) -> None:
        workflow, slot = run.row.workflow, run.row.slot
        if slot is None:
            return
        self._dispatcher.save(run)
        while queued := self._in_slot(workflow, slot, "'queued'", 1):
            following = self._runs.get(queued[0])
            concurrency = following.version.plan.concurrency
            assert concurrency is not None
            if following.state.ended:
                self._dispatcher.save(following)
            elif (
                len(self._in_slot(workflow, slot, "'running', 'waiting'", concurrency.limit))
                < concurrency.limit
            ):
                self._begin(following)
            else:
                break


def _text(template: Value | None, scope: dict[str, Any], noun: str) -> str:
    try:
        return "" if template is None else str(evaluate(template, scope))
    except EvaluationError as error:
        raise InvalidError(f"the workflow's {noun} cannot be made: {error}") from None
