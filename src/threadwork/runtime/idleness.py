"""Whether runs will move soon by themselves, or wait on someone. `run` and `resume` leave when they wait."""

from threadwork.runtime.runtime import Runtime

HORIZON_MS = 60_000
"""A timer that is nearer than this is slept through."""


def will_move(runtime: Runtime, root: str | None) -> bool:
    """Of one run and its children, or of all runs."""
    db = runtime.db
    live = "SELECT number FROM runs WHERE ended_at_ms IS NULL" + (" AND root = ?" if root else "")
    family = (root,) if root else ()

    def exists(sql: str, *more: object) -> bool:
        return db.one(f"{sql} LIMIT 1", (*family, *more)) is not None

    if not exists(live):
        return False
    soon = runtime.clock.now() + HORIZON_MS
    served_elsewhere = (
        "skill IN (SELECT skill FROM worker_skills JOIN workers ON id = worker WHERE focused = 0 AND id <> ?)"
    )
    if (
        not runtime.commits.idle
        or runtime.backlog.has_work()
        or exists(f"SELECT 1 FROM claims WHERE run IN ({live})")
        or exists(f"{live} AND wake_at_ms <= ?", soon)
        or exists(
            "SELECT 1 FROM held_calls JOIN endpoints ON endpoints.number = endpoint"
            f" WHERE run IN ({live}) AND coalesce(probe_at_ms, 0) <= ?",
            soon,
        )
        or exists(
            f"SELECT 1 FROM backlog WHERE run IN ({live}) AND state = 'ready' AND {served_elsewhere}",
            runtime.workers.id,
        )
    ):
        return True
    if root is None:
        return (at_ms := runtime.permits.next_at()) is not None and at_ms <= soon
    stands_in_line = (
        exists(f"{live} AND status = 'queued'")
        or exists(f"SELECT 1 FROM permits WHERE run IN ({live}) AND granted = 0")
        or exists(f"SELECT 1 FROM key_waits WHERE run IN ({live})")
    )
    return stands_in_line and will_move(runtime, None)
