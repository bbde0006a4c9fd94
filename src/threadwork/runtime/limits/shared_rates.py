"""Lets the servers on one database hold to the same rate limits, without a commit for each request.

A bucket is kept as the time at which it is full again, and a request moves that time on. Each server
adds what it has spent to the stored bucket a few times a second, and reads what the others have. What
several overspend between two exchanges stays as a debt, so over time the limit holds exactly.
"""

import asyncio
from contextlib import suppress

from threadwork.errors import StoreError
from threadwork.runtime.commits import CommitLoop
from threadwork.store.database import Database

EXCHANGE_MS = 250


def refill(db: Database) -> None:
    """After the clock was set back, when every bucket would seem to be deep in debt."""
    db.execute("DELETE FROM rate_buckets")


class SharedRates:
    def __init__(self, db: Database, commits: CommitLoop) -> None:
        self._db, self._commits = db, commits
        self._stored: dict[str, int] = {}
        self._read_at_ms = 0
        self._unsent: dict[str, tuple[int, int]] = {}
        """By bucket: when the spending began, and how much it is."""

    def refresh(self) -> None:
        """Reads what the others have spent, if that is due."""
        now_ms = self._commits.clock.now()
        if abs(now_ms - self._read_at_ms) >= EXCHANGE_MS:
            self._read_at_ms = now_ms
            with suppress(StoreError):
                select = "SELECT name, full_at_us FROM rate_buckets WHERE full_at_us > ?"
                self._stored = dict(self._db.all(select, (now_ms * 1000,)))

    def owed_us(self, bucket: str) -> int:
        """How long until the bucket is full, by all that this server knows."""
        now_ms = self._commits.clock.now()
        since_us, spent_us = self._unsent.get(bucket, (0, 0))
        since_us = min(since_us, now_ms * 1000)
        return max(self._stored.get(bucket, 0), since_us) + spent_us - now_ms * 1000

    def spend(self, bucket: str, cost_us: int) -> None:
        if not self._unsent:
            self._send_soon()
        since_us, spent_us = self._unsent.get(bucket, (self._commits.clock.now() * 1000, 0))
        self._unsent[bucket] = since_us, spent_us + cost_us

    def _send(self) -> None:
        commits, sent = self._commits, dict(self._unsent)
        for bucket, (began_us, spent_us) in sent.items():
            since_us = min(began_us, commits.now * 1000)
            self._db.write(
                "INSERT INTO rate_buckets (name, full_at_us) VALUES (?, ?) ON CONFLICT (name) DO UPDATE"
                " SET full_at_us = CASE WHEN rate_buckets.full_at_us > ? THEN rate_buckets.full_at_us + ?"
                " ELSE excluded.full_at_us END",
                (bucket, since_us + spent_us, since_us, spent_us),
            )
        self._db.write("DELETE FROM rate_buckets WHERE full_at_us < ?", (commits.now * 1000,))
        commits.after_commit(lambda: self._sent(sent))

    def _sent(self, sent: dict[str, tuple[int, int]]) -> None:
        """Requests went on during the commit, and what they have spent is for the next."""
        for bucket, (_, sent_us) in sent.items():
            since_us, spent_us = self._unsent.pop(bucket)
            if spent_us > sent_us:
                self._unsent[bucket] = since_us, spent_us - sent_us
        self._read_at_ms = 0
        if self._unsent:
            self._send_soon()

    def _send_soon(self) -> None:
        asyncio.get_running_loop().call_later(EXCHANGE_MS / 1000, self._commits.post, self._send)
