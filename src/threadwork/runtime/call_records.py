"""What a call keeps in the store beside its result: its memory, its tokens and its callback."""

from typing import TYPE_CHECKING, Any

import msgspec

from threadwork.runtime import callbacks
from threadwork.skills.base import CallRecord, Report
from threadwork.skills.results import to_json

if TYPE_CHECKING:
    from threadwork.runtime.calls import Call
    from threadwork.runtime.runtime import Runtime


class StoredRecord(CallRecord):
    __slots__ = ("_call", "_runtime")

    def __init__(self, runtime: "Runtime", call: "Call") -> None:
        self._runtime, self._call = runtime, call

    @property
    def abandoned(self) -> bool:
        return not self._runtime.commits.closed and self._stopping() == 1

    def recall(self) -> Any:
        row = self._runtime.db.one("SELECT memory FROM call_records WHERE run = ? AND step = ?", self._key)
        return None if row is None or row[0] is None else msgspec.json.decode(row[0])

    async def remember(self, value: Any) -> None:
        memory = None if value is None else msgspec.json.encode(to_json(value, "memory")).decode()

        def write() -> None:
            # A call that was taken over must not overwrite what its successor knows.
            if self._is_claimed():
                self._runtime.db.execute(
                    "INSERT INTO call_records (run, step, memory, skill) VALUES (?, ?, ?, ?)"
                    " ON CONFLICT (run, step) DO UPDATE SET memory = excluded.memory, skill = excluded.skill",
                    (*self._key, memory, self._call.skill),
                )

        self._call.has_record = True
        await self._runtime.commits.submit(write)

    def tokens_left(self) -> int | None:
        return self._runtime.calls.budgets.left(self._call.run)

    async def reserve_tokens(self, most: int) -> int:
        return await self._runtime.calls.budgets.reserve(
            self._call.run, self._call.step.number, most, self._is_claimed
        )

    async def spend_tokens(self, input: int, output: int) -> None:
        await self._runtime.calls.budgets.spend(
            self._call.run, self._call.step.number, input, output, self._is_claimed
        )

    async def open_callback(self) -> str:
        return await callbacks.open_for(self._runtime, self._call)

    async def next_report(self, token: str) -> Report:
        return await callbacks.next_report(self._runtime, token)

    @property
    def _key(self) -> tuple[int, int]:
        return self._call.run.number, self._call.step.number

    def _is_claimed(self) -> bool:
        return self._stopping() is not None

    def _stopping(self) -> int | None:
        """None once the claim is no longer this call's."""
        row = self._runtime.db.one(
            "SELECT stopping FROM claims WHERE run = ? AND step = ? AND worker = ? AND lease = ?",
            (*self._key, self._runtime.workers.id, self._call.lease),
        )
        return None if row is None else int(row[0])
