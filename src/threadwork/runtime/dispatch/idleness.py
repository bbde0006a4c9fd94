"""Whether runs will move soon by themselves, or wait on someone. `run` and `resume` leave when they wait."""

from threadwork.runtime.clock import Clock
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.task_queue import TaskQueue
from threadwork.runtime.limits.permits import Permits
from threadwork.runtime.workers import Workers
from threadwork.store.database import Database

HORIZON_MS = 60_000
"""A timer that is nearer than this is slept through."""


class Idleness:
    def __init__(
        self,
        db: Database,
        commits: CommitLoop,
        clock: Clock,
        workers: Workers,
        task_queue: TaskQueue,
        permits: Permits,
    ) -> None:
        self._db, self._commits, self._clock, self._workers = db, commits, clock, workers
        self._task_queue, self._permits = task_queue, permits

    def will_move(self, root: str | None) -> bool:
        """Of one run and its children, or of all runs."""
        db = self._db
        live = "SELECT number FROM runs WHERE ended_at_ms IS NULL" + (" AND root = ?" if root else "")
        family = (root,) if root else ()

        def exists(sql: str, *more: object) -> bool:
            return db.one(f"{sql} LIMIT 1", (*family, *more)) is not None

        if not exists(live):
            return False
        soon = self._clock.now() + HORIZON_MS
        served_elsewhere = (
            "skill IN (SELECT skill FROM worker_skills JOIN workers ON id = worker"
            " WHERE focused = 0 AND id <> ?)"
        )
        if (
            not self._commits.idle
            or self._task_queue.has_work()
            or exists(f"SELECT 1 FROM claims WHERE run IN ({live})")
            or exists(f"{live} AND wake_at_ms <= ?", soon)
            or exists(
                "SELECT 1 FROM held_calls JOIN endpoints ON endpoints.number = endpoint"
                f" WHERE run IN ({live}) AND coalesce(probe_at_ms, 0) <= ?",
                soon,
            )
            or exists(
                f"SELECT 1 FROM backlog WHERE run IN ({live}) AND state = 'ready' AND {served_elsewhere}",
                self._workers.id,
            )
        ):
            return True
        if root is None:
            return (at_ms := self._permits.next_at()) is not None and at_ms <= soon
        stands_in_line = (
            exists(f"{live} AND status = 'queued'")
            or exists(f"SELECT 1 FROM permits WHERE run IN ({live}) AND granted = 0")
            or exists(f"SELECT 1 FROM key_waits WHERE run IN ({live})")
        )
        return stands_in_line and self.will_move(None)
