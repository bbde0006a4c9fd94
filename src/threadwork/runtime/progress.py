"""The latest word of each call, kept on its claim so that any process can show it. It ends with the claim."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadwork.runtime.calls import Call
    from threadwork.runtime.runtime import Runtime

_PERIOD_SECONDS = 0.25
"""However much its skills say, a process writes no more often. A call that ends sooner writes nothing."""
_MAX_CHARACTERS = 500


class Progress:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._unwritten: dict[int, tuple[Call, str]] = {}

    def note(self, call: "Call", text: str) -> None:
        if not self._unwritten:
            asyncio.get_running_loop().call_later(_PERIOD_SECONDS, self._flush)
        self._unwritten[call.lease] = call, text

    def _flush(self) -> None:
        unwritten, self._unwritten = self._unwritten, {}
        if live := [unwritten[lease] for lease in self._runtime.calls.leases() & unwritten.keys()]:
            self._runtime.commits.post(partial(self._write, live))

    def _write(self, reports: list[tuple["Call", str]]) -> None:
        runtime = self._runtime
        for call, said in reports:
            masked = runtime.secrets.mask(call.run.origin.workspace).scrub(said)
            text = masked[:_MAX_CHARACTERS].encode(errors="replace").decode()
            runtime.db.execute(
                "UPDATE claims SET progress = ? WHERE run = ? AND step = ? AND worker = ? AND lease = ?",
                (text, call.run.number, call.step.number, runtime.workers.id, call.lease),
            )
            runtime.bridges.statuses.show(call.run, text)
            runtime.commits.after_commit(partial(runtime.changes.announce, call.run.id))
