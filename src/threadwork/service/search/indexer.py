"""Keeps the words of runs and messages, in bulk and outside any step.

A new message, or a run with a title or an input, is only marked. The marked ones are indexed after each page
of new ones, when a server starts, and before a search answers. What is erased, edited or removed leaves at
once.
"""

import logging
from functools import cache, partial
from typing import Any

import msgspec

from threadwork.core.records import RunCreated
from threadwork.errors import StoreError
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.schemas import events
from threadwork.service.search import words
from threadwork.workspace.timeline.entries import COLUMNS, Entry, entry_of

log = logging.getLogger("threadwork")

PAGE = 512
_CHARACTERS_PER_JOB = 256 * 1024
_SMALL_BYTES = 4096
"""What is larger is read by itself, so that a page stays small."""
_NUMBERED = "SELECT CAST(substr(value, 1, 19) AS BIGINT), substr(value, 20) FROM json_each(?)"
"""A page in one statement, because FTS5 writes a segment for each."""


class _Creation(msgspec.Struct):
    """Of a run's first record. Its trigger and its `vars` are never indexed."""

    input: Any = None


_decode_creation = msgspec.json.Decoder(_Creation).decode


class Indexer:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._db, self._commits = storage, storage.db, storage.commits
        self._is_stopping = self._has_marked_runs = False

    def register(self, hooks: Hooks) -> None:
        hooks.on(self._run_created, RunCreated)
        hooks.run_erased.append(self._run_erased)
        hooks.begin_reading.append(self._begin)
        hooks.stop_reading.append(self._stop)
        self._storage.workspaces.on_stored.append(self._event_stored)

    async def catch_up(self) -> None:
        """With all that was committed before the call, by any process."""
        after: int | None = 0 if self._is_behind() else None
        while after is not None:
            after = await self._commits.submit(partial(self._index_some, after))

    def _is_behind(self) -> bool:
        with self._storage.runs.reading():
            return bool(
                self._db.one("SELECT number FROM runs WHERE is_indexed = 0 ORDER BY number LIMIT 1")
                or self._db.one("SELECT 1 FROM unindexed_messages LIMIT 1")
            )

    def _begin(self) -> None:
        if self._is_behind():
            self._go_on(0)

    async def _stop(self) -> None:
        self._is_stopping = True

    def _go_on(self, after: int) -> None:
        def job() -> None:
            if (following := self._index_some(after)) is not None:
                self._commits.after_commit(partial(self._go_on, following))

        if not self._is_stopping:
            self._commits.post(job)

    def _run_created(self, run: LiveRun, _: RunCreated) -> None:
        self._has_marked_runs |= bool(run.row.title or run.state.input)
        if run.number % PAGE == 0 and self._has_marked_runs:
            self._has_marked_runs = False
            self._commits.after_commit(partial(self._go_on, 0))

    def _run_erased(self, run: LiveRun) -> None:
        self._db.execute("DELETE FROM run_words WHERE number = ?", (run.number,))

    def _event_stored(self, workspace_id: str, entry: Entry, _: object) -> None:
        if entry.event.kind in events.REVISION_KINDS:
            entry = self._storage.workspaces.known(workspace_id).timeline.get(str(entry.event.target))
            self._db.write("DELETE FROM message_words WHERE number = ?", (entry.number,))
        if entry.event.kind in events.SPOKEN_KINDS:
            mark = "INSERT INTO unindexed_messages (number) VALUES (?) ON CONFLICT DO NOTHING"
            self._db.write(mark, (entry.number,))
            if entry.number % PAGE == 0:
                self._commits.after_commit(partial(self._commits.post, self._index_messages))

    def _index_some(self, after: int) -> int | None:
        """A job. Returns the number of the run to go on after, or None when nothing is left."""
        return after if self._index_messages() else self._index_runs(after)

    def _index_runs(self, after: int) -> int | None:
        found = self._db.all(
            "SELECT number, id, workspace, channel, title,"
            " EXISTS (SELECT 1 FROM agent_runs WHERE run = number),"
            f" (SELECT CASE WHEN octet_length(data) < {_SMALL_BYTES} THEN data END FROM journal"
            " WHERE run = number AND position = 0)"
            " FROM runs WHERE is_indexed = 0 AND number > ? ORDER BY number LIMIT ?",
            (after, PAGE),
        )
        audience, journal = cache(self._audience), self._storage.journal
        rows, done, room = [], [], _CHARACTERS_PER_JOB
        for number, run_id, workspace, channel, title, is_agents, entry in found:
            try:
                # The input of an agent's run is a copy of messages, which their authors may remove.
                data = b"" if is_agents else journal.first_data(number, run_id, entry)
                text = words.text_of(title, _decode_creation(data).input if data else None)
            except (StoreError, msgspec.DecodeError) as error:
                log.warning("run %s is left out of searches until its input can be read: %s", run_id, error)
                continue
            done.append(number)
            if text:
                rows.append(f"{number:019}{words.row_of(audience(workspace, channel), text)}")
            if (room := room - len(data)) <= 0:
                break
        if rows:
            self._db.execute(f"INSERT INTO run_words (number, words) {_NUMBERED}", (as_json(rows),))
        if done:
            self._storage.runs.mark_indexed(done)
        return int(number) if room <= 0 or len(found) == PAGE else None

    def _index_messages(self) -> bool:
        """Whether more may be left."""
        sizes = self._db.all(
            "SELECT number, (SELECT octet_length(coalesce(edit, event)) FROM events"
            " WHERE events.number = unindexed_messages.number)"
            " FROM unindexed_messages ORDER BY number LIMIT ?",
            (PAGE,),
        )
        if not sizes:
            return False
        room, audience, rows = _CHARACTERS_PER_JOB, cache(self._audience), []
        last = next((number for number, size in sizes if (room := room - size) <= 0), sizes[-1][0])
        for workspace, *columns in self._db.all(
            f"SELECT workspace, {COLUMNS} FROM events"
            " WHERE number IN (SELECT number FROM unindexed_messages WHERE number <= ?) ORDER BY number",
            (last,),
        ):
            if not (entry := entry_of((*columns,))).is_removed:
                text = " ".join((entry.text, *(file["name"] for file in entry.event.files)))
                rows.append(f"{entry.number:019}{words.row_of(audience(workspace, entry.channel), text)}")
        self._db.execute(f"INSERT INTO message_words (number, words) {_NUMBERED}", (as_json(rows),))
        self._db.execute("DELETE FROM unindexed_messages WHERE number <= ?", (last,))
        return room <= 0 or len(sizes) == PAGE

    def _audience(self, workspace_id: str, channel_id: str) -> str:
        channel = self._storage.workspaces.known(workspace_id).channels.get(channel_id)
        return words.audience_of(workspace_id, channel)


def as_json(values: object) -> str:
    return msgspec.json.encode(values).decode()
