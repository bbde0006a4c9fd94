"""The mark by which a copy of a store knows that it is one, and what is noted under it."""

from typing import NamedTuple

from threadwork.store.database import Database

_DOUBTED = "(number <= (SELECT last_run FROM restore) OR number IN (SELECT run FROM doubted_runs))"


class Restore(NamedTuple):
    taken_at_ms: int
    last_run: int
    resumed_at_ms: int | None


class Restores:
    def __init__(self, db: Database) -> None:
        self._db = db

    def current(self) -> Restore | None:
        row = self._db.one("SELECT taken_at_ms, last_run, resumed_at_ms FROM restore")
        return None if row is None else Restore(*row)

    def mark(self) -> None:
        """What was reviewed after an earlier restore may have been done again since, so it is forgotten."""
        self.clear()
        self._db.execute(
            "INSERT INTO restore (id, taken_at_ms, last_run) VALUES (1,"
            " (SELECT COALESCE(MAX(at_ms), (SELECT MAX(created_at_ms) FROM workspaces), 0) FROM clock_mark),"
            " (SELECT COALESCE(MAX(number), 0) FROM runs))"
        )

    def clear(self) -> None:
        for table in ("restore", "doubted_runs", "reviewed_steps"):
            self._db.execute(f"DELETE FROM {table}")

    def resume(self, now_ms: int) -> bool:
        """Whether this is the first time."""
        return (
            self._db.execute("UPDATE restore SET resumed_at_ms = ? WHERE resumed_at_ms IS NULL", (now_ms,))
            > 0
        )

    def doubt(self, run_id: str) -> None:
        self._db.execute(
            "INSERT INTO doubted_runs (run) SELECT number FROM runs WHERE id = ? ON CONFLICT DO NOTHING",
            (run_id,),
        )

    def is_doubted(self, run_id: str) -> bool:
        return bool(self._db.one(f"SELECT 1 FROM runs WHERE id = ? AND {_DOUBTED}", (run_id,)))

    def unfinished_runs(self, workspace: str | None = None) -> int:
        """Those in doubt, without their children."""
        return int(
            self._db.value(
                "SELECT count(*) FROM runs WHERE ended_at_ms IS NULL AND parent IS NULL"
                f" AND workspace = COALESCE(?, workspace) AND {_DOUBTED}",
                (workspace,),
            )
        )

    def review(self, run: int, step: int) -> None:
        self._db.execute(
            "INSERT INTO reviewed_steps (run, step) VALUES (?, ?) ON CONFLICT DO NOTHING", (run, step)
        )

    def is_reviewed(self, run: int, step: int) -> bool:
        return bool(self._db.one("SELECT 1 FROM reviewed_steps WHERE run = ? AND step = ?", (run, step)))
