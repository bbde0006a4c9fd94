"""How the servers stand with their queues. It is stored, so that any process can show it."""

from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime

State = Literal["idle", "reading", "backed_up", "broken"]
_LIVE = "worker IN (SELECT id FROM workers)"


class Standing(NamedTuple):
    kind: str
    state: State
    cause: str | None
    since_ms: int


class States:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._db = runtime, runtime.db

    def record(self, workspace: str, name: str, kind: str, state: State, cause: str | None) -> None:
        """A job."""
        runtime = self._runtime
        self._db.execute(f"DELETE FROM queue_states WHERE NOT {_LIVE}")
        self._db.execute(
            "INSERT INTO queue_states (workspace, name, worker, kind, state, cause, since_ms)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (workspace, name, worker) DO UPDATE"
            " SET state = excluded.state, cause = excluded.cause, since_ms = CASE"
            " WHEN queue_states.state = excluded.state THEN queue_states.since_ms ELSE excluded.since_ms END",
            (workspace, name, runtime.workers.id, kind, state, cause, runtime.commits.now),
        )

    def of(self, workspace: str) -> dict[str, Standing]:
        """By queue. Of several servers, one whose connection is broken is the one that shows."""
        rows = self._db.all(
            f"SELECT name, kind, state, cause, since_ms FROM queue_states WHERE workspace = ? AND {_LIVE}"
            " ORDER BY state = 'broken', state = 'reading'",
            (workspace,),
        )
        return {name: Standing(*standing) for name, *standing in rows}
