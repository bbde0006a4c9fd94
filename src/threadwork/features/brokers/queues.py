"""The configured queues, and each server's state with them, which is stored for any process to show."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from threadwork.errors import NotFoundError
from threadwork.features.brokers.adapters.settings import QueueSettings
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers

State = Literal["idle", "reading", "backed_up", "broken"]
_LIVE = "worker IN (SELECT id FROM workers)"


class QueueState(NamedTuple):
    kind: str
    state: State
    cause: str | None
    since_ms: int


class Queues:
    def __init__(self, storage: Storage, workers: Workers, settings: Mapping[str, QueueSettings]) -> None:
        self._db, self._commits, self._workspaces = storage.db, storage.commits, storage.workspaces
        self._workers, self.settings = workers, settings

    def of(self, workspace: str) -> dict[str, QueueSettings]:
        found = {}
        for name, settings in self.settings.items():
            with suppress(NotFoundError):
                if self.workspace_of(settings) == workspace:
                    found[name] = settings
        return found

    def names(self, workspace: str) -> set[str] | None:
        """Those that its workflows may use. None if this process has no queues, and so cannot tell."""
        return self.served(workspace) if self.settings else None

    def served(self, workspace: str) -> set[str]:
        """By this process, or by any running server."""
        return self.states(workspace).keys() | self.of(workspace)

    def workspace_of(self, settings: QueueSettings) -> str:
        workspaces = self._workspaces
        workspace = workspaces.first() if settings.workspace is None else workspaces.get(settings.workspace)
        assert workspace is not None
        return workspace.id

    def record(self, workspace: str, name: str, kind: str, state: State, cause: str | None) -> None:
        """A job."""
        self._db.execute(f"DELETE FROM queue_states WHERE NOT {_LIVE}")
        self._db.execute(
            "INSERT INTO queue_states (workspace, name, worker, kind, state, cause, since_ms)"
            " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (workspace, name, worker) DO UPDATE"
            " SET state = excluded.state, cause = excluded.cause, since_ms = CASE"
            " WHEN queue_states.state = excluded.state THEN queue_states.since_ms ELSE excluded.since_ms END",
            (workspace, name, self._workers.id, kind, state, cause, self._commits.now),
        )

    def is_read_elsewhere(self, workspace: str, name: str) -> bool:
        """A server that is backed up may still be connected, and so keeps its place."""
        query = (
            "SELECT 1 FROM queue_states WHERE workspace = ? AND name = ? AND worker <> ?"
            f" AND state IN ('reading', 'backed_up') AND {_LIVE}"
        )
        return bool(self._db.all(query, (workspace, name, self._workers.id)))

    def record_alone(self, workspace: str, name: str, kind: str, state: State, cause: str | None) -> bool:
        """A job, for a queue that one server reads. If another does, this one is idle, and it is False."""
        if self.is_read_elsewhere(workspace, name):
            self.record(workspace, name, kind, "idle", None)
            return False
        self.record(workspace, name, kind, state, cause)
        return True

    def states(self, workspace: str) -> dict[str, QueueState]:
        """By queue. Of several servers, one whose connection is broken is the one that shows."""
        rows = self._db.all(
            f"SELECT name, kind, state, cause, since_ms FROM queue_states WHERE workspace = ? AND {_LIVE}"
            " ORDER BY state = 'broken', state = 'reading', state = 'backed_up'",
            (workspace,),
        )
        return {name: QueueState(*state) for name, *state in rows}
