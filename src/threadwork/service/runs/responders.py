"""Whom an open task still waits for, given who has left or lost the right since it asked."""

from typing import NamedTuple

from threadwork.actions.request_approval import still_counts
from threadwork.core.state import StepRun
from threadwork.workspace.members import Member
from threadwork.workspace.tasks import Task
from threadwork.workspace.workspaces import Workspace


class Responders(NamedTuple):
    awaited: list[Member]
    missing: int
    """How many more answers it takes."""
    gone: list[Member]
    """They were asked, and neither an answer that they gave nor one that they might give counts."""

    @property
    def shortfall(self) -> str:
        """In words, if those who are left cannot settle it."""
        if len(self.awaited) >= self.missing:
            return ""
        lost = [f"{each.name} {'was removed' if each.removed else 'lost the right'}" for each in self.gone]
        left = f"only {', '.join(each.name for each in self.awaited)}" if self.awaited else "nobody"
        return f"{left} can still answer" + (f" ({', '.join(lost[:8])})" if lost else "")


def standing(workspace: Workspace, task: Task, step: StepRun) -> Responders:
    answered = {answer.member for answer in workspace.tasks.answers(task) if answer.counts}
    awaited, gone, given = [], [], 0
    for member in map(workspace.members.get, dict.fromkeys([*workspace.tasks.members(task), *answered])):
        if member.removed or (
            task.kind == "approval" and not still_counts(workspace, task, step.arguments, member)
        ):
            gone.append(member)
        elif member.id in answered:
            given += 1
        else:
            awaited.append(member)
    if task.kind == "uncertain" and not awaited:
        awaited = workspace.members.with_role("admin")
    return Responders(awaited, max(1, task.terms.quorum - given), gone)
