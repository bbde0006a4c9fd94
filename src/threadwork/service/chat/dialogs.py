"""Commands that wait for an argument. A member has one at a time in each place."""

from collections.abc import Callable

import msgspec

from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.runtime.timers import Timers
from threadwork.workflows.chat_commands import Invocation
from threadwork.workspace.chat_platforms import Caller

PATIENCE_MS = 10 * 60_000
_EXPIRED_PER_JOB = 256


class Dialog(msgspec.Struct, frozen=True):
    """A storage format."""

    caller: Caller
    invocation: Invocation
    asked: str | None
    threads: set[str] = set()
    """Those of the answers so far, under which it has asked again."""

    def is_answered_by(self, caller: Caller) -> bool:
        if not caller.replies_to:
            return not self.caller.in_thread
        own = self.threads | self.caller.threads
        return caller.replies_to_question or not own.isdisjoint(caller.replies_to)


_decode = msgspec.json.Decoder(Dialog).decode


class Dialogs:
    def __init__(self, storage: Storage, timers: Timers, tell: Callable[[Caller, str], None]) -> None:
        self._db, self._commits, self._timers, self._tell = storage.db, storage.commits, timers, tell

    def open(self, dialog: Dialog) -> None:
        expires_at_ms = self._commits.now + PATIENCE_MS
        state = msgspec.json.encode(dialog).decode()
        self._db.execute(
            "INSERT INTO dialogs (member, place, state, run, expires_at_ms) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (member, place) DO UPDATE"
            " SET state = excluded.state, run = excluded.run, expires_at_ms = excluded.expires_at_ms",
            (dialog.caller.member, dialog.caller.place, state, dialog.invocation.run, expires_at_ms),
        )
        self._timers.expect(expires_at_ms)

    def take_answered(self, caller: Caller) -> Dialog | None:
        """Ends it, if this message stands where the answer is due."""
        state = self._db.value(
            "SELECT state FROM dialogs WHERE member = ? AND place = ?", (caller.member, caller.place)
        )
        return self.take(caller) if state and _decode(state).is_answered_by(caller) else None

    def take(self, caller: Caller) -> Dialog | None:
        """Ends it."""
        state = self._db.value(
            "DELETE FROM dialogs WHERE member = ? AND place = ? AND expires_at_ms > ? RETURNING state",
            (caller.member, caller.place, self._commits.now),
        )
        return _decode(state) if state else None

    def erase(self, run: LiveRun) -> None:
        self._db.execute("DELETE FROM dialogs WHERE run = ?", (run.id,))

    def next_at(self) -> int | None:
        at_ms: int | None = self._db.value("SELECT MIN(expires_at_ms) FROM dialogs")
        return at_ms

    def fire(self) -> None:
        for state in self._db.column(
            "DELETE FROM dialogs WHERE (member, place) IN"
            " (SELECT member, place FROM dialogs WHERE expires_at_ms <= ? LIMIT ?) RETURNING state",
            (self._commits.now, _EXPIRED_PER_JOB),
        ):
            dialog = _decode(state)
            command = dialog.caller.prefix + dialog.invocation.name
            self._tell(dialog.caller, f"No answer came in time, so {command} was dropped.")
