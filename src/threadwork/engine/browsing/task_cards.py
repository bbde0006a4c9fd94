"""An approval, a task or an uncertain step, with who was asked and what they said."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from threadwork.engine import revisions
from threadwork.engine.access import Access, cursor_number
from threadwork.engine.views import Page, instant, maybe_instant
from threadwork.errors import NotFoundError
from threadwork.workspace.tasks import Task

_PAGE = 50
_MAX_KEPT = 100


class Said(NamedTuple):
    by: str
    at: datetime
    body: dict[str, Any]


class TaskCard(msgspec.Struct):
    task: Task
    workflow: str
    title: str
    sees_run: bool
    asked_at: datetime
    expires_at: datetime | None
    awaited: list[str]
    """The names of those who may answer, and have not."""
    answers: list[Said]
    mine: bool
    """It waits for this member."""
    answered_by_me: bool
    revision: str
    """Of its run, for an uncertain step: that may be tried again, and be uncertain anew."""


def inbox(access: Access, cursor: str | None, keep: Sequence[str] = ()) -> Page[TaskCard]:
    """Oldest first. The tasks in `keep` hold their places, though they wait no longer."""

    def read() -> Page[TaskCard]:
        after = cursor_number(cursor) or 0
        tasks = access.workspace.tasks.pending_for(access.member, after=after, limit=_PAGE + 1)
        following = str(tasks[_PAGE - 1].number) if tasks[_PAGE:] else None
        return Page(_cards(access, tasks[:_PAGE], keep, lambda _: True), following)

    return access.read(read)


def open_in_run(access: Access, run: str, keep: Sequence[str] = ()) -> list[TaskCard]:
    """Those that the member was asked, or whose request they can read, and `keep`. Their own come first."""

    def read() -> list[TaskCard]:
        run_id, tasks = access.run(run).id, access.workspace.tasks
        waiting = [task for task in tasks.of_run(run_id) if task.state == "open"][:_PAGE]
        seen = [task for task in waiting if _can_see(access, task)]
        cards = _cards(access, seen, keep, lambda task: task.run == run_id)
        return sorted(cards, key=lambda each: access.member.id not in tasks.members(each.task))

    return access.read(read)


def find(access: Access, task_id: str) -> Task:
    def read() -> Task:
        if _can_see(access, task := access.workspace.tasks.get(task_id)):
            return task
        raise NotFoundError(f"there is no task {task_id[:80]!r}")

    return access.read(read)


def card(access: Access, task: Task) -> TaskCard:
    """Inside `read`."""
    tasks, members, run = access.workspace.tasks, access.workspace.members, access.runtime.runs.find(task.run)
    answers = [answer for answer in tasks.answers(task) if answer.counts]
    answered, is_open = {answer.member for answer in answers}, task.state == "open"
    awaited = [each for each in tasks.members(task) if each not in answered] if is_open else []
    sees_run = access.can_see(run.origin.channel)
    return TaskCard(
        task=task,
        workflow=run.version.name,
        title=run.origin.title if sees_run else "",
        sees_run=sees_run,
        asked_at=instant(task.terms.asked_at_ms),
        expires_at=maybe_instant(run.state.steps[task.step].deadline) if is_open else None,
        awaited=[members.get(each).name for each in awaited],
        answers=[Said(members.get(each.member).name, instant(each.at_ms), each.body) for each in answers],
        mine=access.member.id in awaited,
        answered_by_me=access.member.id in answered,
        revision=revisions.of_run(access.runtime, run) if is_open and task.kind == "uncertain" else "",
    )


def _cards(
    access: Access, tasks: list[Task], keep: Sequence[str], belongs: Callable[[Task], bool]
) -> list[TaskCard]:
    shown = {task.number: task for task in tasks}
    for task_id in keep[-_MAX_KEPT:]:
        with suppress(NotFoundError):
            if belongs(task := access.workspace.tasks.get(task_id)) and _can_see(access, task):
                access.run(task.run, or_asked=True)
                shown[task.number] = task
    return [card(access, shown[number]) for number in sorted(shown)]


def _can_see(access: Access, task: Task) -> bool:
    workspace = access.workspace
    readable = access.can_read(workspace.channels.get(task.terms.channel))
    return readable or access.member.id in workspace.tasks.members(task)
