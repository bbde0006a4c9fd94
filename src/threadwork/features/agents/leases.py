"""Which copy of an agent works on which of its tasks."""

from threadwork.store.database import Database
from threadwork.workspace.members import Member
from threadwork.workspace.tasks import Task

_PENDING = (
    "FROM task_members JOIN tasks ON number = task_members.task"
    " LEFT JOIN task_leases USING (task, member)"
    " WHERE member = ? AND pending = 1 AND kind = 'task'"
)
_GRACE_MS = 10_000
"""For a holder to renew its lease, after the clock was set back."""


class Leases:
    def __init__(self, db: Database) -> None:
        self._db = db

    def free_at(self, member: Member, holder: str) -> int | None:
        """When this holder may take a task, if no lease is renewed. None if the member has no task."""
        at_ms: int | None = self._db.value(
            f"SELECT MIN(CASE WHEN holder <> ? THEN expires_at_ms ELSE 0 END) {_PENDING}", (holder, member.id)
        )
        return at_ms

    def next_for(self, member: Member, holder: str, now_ms: int) -> str | None:
        """The id of the task that it holds, for it may have missed the answer; or else of the oldest free."""
        task: str | None = self._db.value(
            f"SELECT id {_PENDING} AND (holder IS NULL OR holder = ? OR expires_at_ms <= ?)"
            " ORDER BY COALESCE(holder, '') <> ?, number LIMIT 1",
            (member.id, holder, now_ms, holder),
        )
        return task

    def holder(self, task: Task, member: Member) -> str | None:
        """A lease that has run out stays its holder's until another takes the task."""
        holder: str | None = self._db.value(
            "SELECT holder FROM task_leases WHERE task = ? AND member = ?", (task.number, member.id)
        )
        return holder

    def grant(self, task: Task, member: Member, holder: str, until_ms: int) -> None:
        self._db.execute(
            "INSERT INTO task_leases (task, member, holder, expires_at_ms) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (task, member) DO UPDATE"
            " SET holder = excluded.holder, expires_at_ms = excluded.expires_at_ms",
            (task.number, member.id, holder, until_ms),
        )

    def rewind(self, reached_ms: int, now_ms: int) -> None:
        """After the clock was set back, each lease has the time left that it had."""
        rows = self._db.all(
            "SELECT task, member, expires_at_ms FROM task_leases WHERE expires_at_ms > ?", (now_ms,)
        )
        self._db.execute_many(
            "UPDATE task_leases SET expires_at_ms = ? WHERE task = ? AND member = ?",
            ((min(at_ms, now_ms + max(at_ms - reached_ms, _GRACE_MS)), *lease) for *lease, at_ms in rows),
        )
