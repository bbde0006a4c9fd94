"""Sends the trace of each run once it has ended, at least once, and from outside the commit path.

It follows the runs' signed ends in the timeline, and keeps its place in the store. So no crash loses a span,
and it does not matter which process did a step, or ended the run.
"""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from threadwork.errors import NotFoundError, StoreError
from threadwork.runtime.commits import log
from threadwork.runtime.storage import Storage
from threadwork.schemas import events
from threadwork.service.telemetry.otlp import SpanSender
from threadwork.service.telemetry.spans import TraceSpan, spans_of
from threadwork.store.database import OutOfReachError
from threadwork.workspace.timeline.entries import last_number

_RETRY_SECONDS = 15.0
_SEND_SECONDS = 5.0
_HOLD_MS = 30_000
"""How long other processes leave a round to the one that began it."""
_EVENTS_PER_ROUND = 500
_SPANS_PER_REQUEST = 512
_ENDS = ", ".join(map(str, sorted(events.RUN_KINDS - {events.RUN_STARTED})))


class Tracing:
    def __init__(self, storage: Storage, endpoint: str, poll_seconds: float) -> None:
        self._storage, self._db, self._commits = storage, storage.db, storage.commits
        self._poll_seconds = poll_seconds
        self._sender = SpanSender(endpoint, _SEND_SECONDS)
        self._holder = os.urandom(8).hex()
        self._stopping = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def begin(self) -> None:
        """In a store that was never traced, it begins with the runs that end from now on."""
        db = self._db
        insert = "INSERT INTO trace_cursor VALUES (1, ?, '', 0) ON CONFLICT DO NOTHING"
        await self._commits.submit(lambda: db.execute(insert, (last_number(db),)))
        self._task = asyncio.create_task(self._commits.yielding(self._follow()))

    async def close(self) -> None:
        """Makes one more round. What is left is sent by the next process."""
        self._stopping.set()
        if self._task is not None:
            await self._task

    async def _follow(self) -> None:
        try:
            while not self._commits.closed:
                is_last, pause_seconds = self._stopping.is_set(), _RETRY_SECONDS
                with suppress(StoreError):  # The jobs that it fails report a store in trouble.
                    pause_seconds = await self._round()
                if is_last or (self._stopping.is_set() and pause_seconds == _RETRY_SECONDS):
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), pause_seconds)
        except Exception:
            log.exception("the engine failed at sending traces, and sends no more until it starts again")
        finally:
            self._sender.close()

    async def _round(self) -> float:
        """Returns how long to pause."""
        db, commits = self._db, self._commits
        after, last = db.value("SELECT event FROM trace_cursor"), last_number(db)
        until = min(last, after + _EVENTS_PER_ROUND)
        ended = db.column(
            f"SELECT run FROM events WHERE number > ? AND number <= ? AND kind IN ({_ENDS})"
            " AND run IS NOT NULL ORDER BY number",
            (after, until),
        )
        if (not ended and until == last) or not await commits.submit(partial(self._hold, after)):
            return self._poll_seconds
        was_sent = await self._send(ended)
        release = "UPDATE trace_cursor SET event = ?, held_until_ms = 0 WHERE holder = ?"
        await commits.submit(lambda: db.execute(release, (until if was_sent else after, self._holder)))
        if not was_sent:
            log.warning("the receiver of traces did not take them; trying again")
            return _RETRY_SECONDS
        return self._poll_seconds if until == last else 0

    def _hold(self, after: int) -> int:
        now = self._commits.now
        return self._db.execute(
            "UPDATE trace_cursor SET holder = ?, held_until_ms = ?"
            " WHERE event = ? AND (holder = ? OR held_until_ms NOT BETWEEN ? AND ?)",
            # One that ends later than any could was taken before the clock was set back.
            (self._holder, now + _HOLD_MS, after, self._holder, now + 1, now + 2 * _HOLD_MS),
        )

    async def _send(self, run_ids: list[str]) -> bool:
        spans = (span for run_id in run_ids for span in self._spans(run_id))
        while not self._commits.closed and (some := [*islice(spans, _SPANS_PER_REQUEST)]):
            if not await asyncio.to_thread(self._sender.send, some):
                return False
        return True

    def _spans(self, run_id: str) -> Iterator[TraceSpan]:
        storage = self._storage
        try:
            with storage.runs.reading():
                run = storage.runs.find(run_id)
                records = [stored.record for stored in storage.journal.read(run.chain)]
                workspace = storage.workspaces.known(run.row.workspace).name
        except NotFoundError:  # It was pruned.
            return
        except OutOfReachError:  # The round comes again.
            raise
        except StoreError as error:  # One damaged run must not hold back the traces of all others.
            log.warning("the run has no trace: %s", error, extra={"run": run_id})
            return
        yield from spans_of(run, workspace, records)
