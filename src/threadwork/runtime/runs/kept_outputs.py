"""What a retry takes over from the run before it, kept until the retry needs it."""

from collections.abc import Iterable
from typing import Any

import msgspec

from threadwork.core.records import Record
from threadwork.runtime.runs.cache import LiveRun
from threadwork.store.database import Database

_HISTORY = "history"
"""In place of a digest, for the records that a state machine's retry begins with."""


class KeptOutputs:
    def __init__(self, db: Database) -> None:
        self._db = db

    def keep(self, run: LiveRun, outputs: Iterable[tuple[str, str]]) -> None:
        """Each is a digest, and JSON."""
        self._db.execute_many(
            "INSERT INTO kept_outputs (run, digest, output) VALUES (?, ?, ?)"
            " ON CONFLICT (run, digest) DO UPDATE SET output = excluded.output",
            ((run.number, *output) for output in outputs),
        )

    def take(self, run: LiveRun, digest: str) -> Any:
        return self._db.value(
            "DELETE FROM kept_outputs WHERE run = ? AND digest = ? RETURNING output", (run.number, digest)
        )

    def keep_history(self, run: LiveRun, records: tuple[Record, ...]) -> None:
        """Until the run begins, which it may have to queue for."""
        self.keep(run, [(_HISTORY, msgspec.json.encode(records).decode())])

    def take_history(self, run: LiveRun) -> tuple[Record, ...]:
        return msgspec.json.decode(self.take(run, _HISTORY) or "[]", type=tuple[Record, ...])

    def drop(self, run: LiveRun) -> None:
        self._db.execute("DELETE FROM kept_outputs WHERE run = ?", (run.number,))
