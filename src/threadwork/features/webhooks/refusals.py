"""Why hooks turned requests away. Anyone can cause one, so they are counted in memory and stored together."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from threadwork.errors import ThreadworkError
from threadwork.runtime.commits import CommitLoop
from threadwork.store.database import Database

KEPT_PER_HOOK = 20
QUIET_SECONDS = 1.0
_MAX_CHARACTERS = 300


class Refusal(NamedTuple):
    message: str
    code: str
    requests: int
    sender: str
    at_ms: int


class Refusals:
    def __init__(self, db: Database, commits: CommitLoop) -> None:
        self._db, self._commits = db, commits
        self._unstored: dict[str, dict[str, Refusal]] = {}
        self._quiet = False

    def record(self, hook_id: str, error: ThreadworkError, sender: str) -> None:
        """Outside a job. However many there are, they cost one commit in `QUIET_SECONDS`."""
        causes, message = self._unstored.setdefault(hook_id, {}), str(error)[:_MAX_CHARACTERS]
        before = causes.pop(message, None)
        requests = before.requests + 1 if before else 1
        causes[message] = Refusal(message, error.code, requests, sender, self._commits.clock.now())
        if len(causes) > KEPT_PER_HOOK:
            del causes[next(iter(causes))]
        if not self._quiet:
            self._store_and_rest()

    async def flush(self) -> None:
        """Returns once what this process has counted is in the store."""
        if self._quiet:
            taken, self._unstored = self._unstored, {}
            await self._commits.submit(partial(self._store, taken))

    def latest(self, hook_id: str) -> list[Refusal]:
        rows = self._db.all(
            "SELECT message, code, count, sender, at_ms FROM hook_refusals"
            " WHERE hook = ? ORDER BY at_ms DESC",
            (hook_id,),
        )
        return [Refusal(*row) for row in rows]

    def _store_and_rest(self) -> None:
        taken, self._unstored = self._unstored, {}
        self._quiet = bool(taken)
        if taken:
            self._commits.post(partial(self._store, taken))
            asyncio.get_running_loop().call_later(QUIET_SECONDS, self._store_and_rest)

    def _store(self, refusals: Mapping[str, Mapping[str, Refusal]]) -> None:
        for hook_id, causes in refusals.items():
            self._db.execute_many(
                "INSERT INTO hook_refusals (hook, message, code, count, sender, at_ms)"
                " SELECT id, ?, ?, ?, ?, ? FROM hooks WHERE id = ? ON CONFLICT (hook, message) DO UPDATE"
                " SET count = hook_refusals.count + excluded.count, sender = excluded.sender,"
                " at_ms = excluded.at_ms",
                ((*refusal, hook_id) for refusal in causes.values()),
            )
            self._db.execute(
                "DELETE FROM hook_refusals WHERE hook = ? AND message NOT IN"
                " (SELECT message FROM hook_refusals WHERE hook = ? ORDER BY at_ms DESC LIMIT ?)",
                (hook_id, hook_id, KEPT_PER_HOOK),
            )
