"""Finds the events of the timeline that belong to a run. No index serves this, which spares every run."""

from collections.abc import Iterator

from threadwork.runtime.runs.cache import LiveRun
from threadwork.schemas import events
from threadwork.store.database import Database
from threadwork.workspace.tasks import Task
from threadwork.workspace.timeline.search import Filter
from threadwork.workspace.timeline.timeline import Entry
from threadwork.workspace.workspaces import Workspace

_DECISIONS = {events.APPROVAL_GRANTED, events.APPROVAL_DENIED, events.APPROVE, events.REJECT}
_ANY_NUMBER = 2**62


def said_between(db: Database, workspace: Workspace, run_id: str, from_ms: int, until_ms: int) -> list[Entry]:
    ids = db.column(
        "SELECT id FROM events WHERE channel IN (SELECT id FROM channels WHERE workspace = ?)"
        " AND created_at BETWEEN ? AND ? AND run = ?",
        (workspace.id, from_ms // 1000, until_ms // 1000, run_id),
    )
    return [*map(workspace.timeline.get, ids)]


def decisions(workspace: Workspace, task: Task) -> Iterator[Entry]:
    """Those that the workspace signed for a member, and those that members signed themselves."""
    seen = set()
    for tag, values in (("e", {task.terms.event}), ("d", {task.terms.event, task.id})):
        for entry in _tagged(workspace, task.terms.channel, _DECISIONS, tag, values):
            # A request may be the root of a thread that holds another's decisions.
            if entry.event.target in (None, task.terms.event) and entry.number not in seen:
                seen.add(entry.number)
                yield entry


def replies_as_agent(db: Database, workspace: Workspace, run: LiveRun) -> Iterator[Entry]:
    """The run of a backed agent speaks as the agent, and so its reply does not name the run."""
    for agent, asked in db.all("SELECT agent, event FROM agent_runs WHERE run = ?", (run.number,)):
        for entry in _tagged(workspace, run.row.channel, {events.MESSAGE}, "e", {asked}):
            event = entry.event
            is_its = run.id in event.values(events.UNIQUE_TAG) or event.values(events.NOTICE_TAG)
            if is_its and (entry.author, entry.run, event.target) == (agent, None, asked):
                yield entry


def _tagged(
    workspace: Workspace, channel: str, kinds: set[int], tag: str, values: set[str]
) -> Iterator[Entry]:
    wanted = Filter(kinds=frozenset(kinds), tags={tag: frozenset(values)}, limit=_ANY_NUMBER)
    return filter(None, workspace.timeline.search(wanted, [channel], _ANY_NUMBER))
