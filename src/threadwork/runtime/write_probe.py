"""Learns whether the store takes writes, by making one."""

import asyncio
import os
import time

from threadwork.errors import StoreError
from threadwork.runtime.commits import CommitLoop, log
from threadwork.store.database import Database

_FILLER_BYTES = 64 * 1024
"""More than an ordinary commit writes, so that the last free pages of a disk do not pass for room."""
_TRUSTED_SECONDS = 1.0
_PATIENCE_SECONDS = 3.0


class WriteProbe:
    """However many ask, it has one write running, and makes one a second while they succeed."""

    def __init__(self, db: Database, commits: CommitLoop) -> None:
        self._db, self._commits = db, commits
        self._probe: asyncio.Task[bool] | None = None
        self._trusted_until, self._failures = 0.0, 0
        self._was_well = True

    async def succeeds(self) -> bool:
        if time.monotonic() < self._trusted_until and self._failures == self._commits.failures:
            return True
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._write())
        return await asyncio.shield(self._probe)

    async def _write(self) -> bool:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._commits.submit(self._fill)
        except (StoreError, TimeoutError) as error:
            if self._was_well:
                log.warning("not ready: %s", str(error) or "a write to the store is taking too long")
            self._was_well, self._trusted_until = False, 0.0
        else:
            self._was_well, self._trusted_until = True, time.monotonic() + _TRUSTED_SECONDS
            self._failures = self._commits.failures
        return self._was_well

    def _fill(self) -> None:
        """A new row, which needs room as any write does. It is random, because PostgreSQL compresses."""
        insert = "INSERT INTO write_probes (filler) VALUES (?) RETURNING number"
        number = self._db.value(insert, (os.urandom(_FILLER_BYTES),))
        self._db.execute("DELETE FROM write_probes WHERE number < ?", (number,))
