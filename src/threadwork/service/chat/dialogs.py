"""Commands that wait for an argument. A member has one at a time in each place."""

from typing import TYPE_CHECKING

import msgspec

from threadwork.runtime.runs.cache import LiveRun
from threadwork.service.chat.arguments import Invocation
from threadwork.service.chat.callers import Caller

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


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
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self._db = runtime, runtime.db
        runtime.hooks.timers.append(self)
        runtime.hooks.run_erased.append(self.erase)

    def open(self, dialog: Dialog) -> None:
        expires_at_ms = self._runtime.commits.now + PATIENCE_MS
        state = msgspec.json.encode(dialog).decode()
        self._db.execute(
            "INSERT INTO dialogs (member, place, state, run, expires_at_ms) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (member, place) DO UPDATE"
            " SET state = excluded.state, run = excluded.run, expires_at_ms = excluded.expires_at_ms",
            (dialog.caller.member, dialog.caller.place, state, dialog.invocation.run, expires_at_ms),
        )
        self._runtime.timers.expect(expires_at_ms)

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
            (caller.member, caller.place, self._runtime.commits.now),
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
            (self._runtime.commits.now, _EXPIRED_PER_JOB),
        ):
            dialog = _decode(state)
            command = dialog.caller.prefix + dialog.invocation.name
            dialog.caller.tell(self._runtime, f"No answer came in time, so {command} was dropped.")
