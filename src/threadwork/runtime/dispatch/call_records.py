"""What a call keeps in the store beside its result: its memory, its tokens and its callback."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.budgets import Budgets
from threadwork.runtime.dispatch.call_rows import Call, ClaimRows, RecordRows
from threadwork.runtime.dispatch.callbacks import Callbacks
from threadwork.runtime.files import FileStore
from threadwork.schemas.json_values import to_json
from threadwork.skills.base import CallFiles, CallRecord, Report

T = TypeVar("T")


class CallRecords(NamedTuple):
    """What the records of all calls share."""

    commits: CommitLoop
    claims: ClaimRows
    rows: RecordRows
    budgets: Budgets
    callbacks: Callbacks
    files: FileStore

    def close(self, call: Call, *, succeeded: bool) -> None:
        """Inside the job that stores the call's result."""
        self.callbacks.drop_report(call)
        if succeeded:
            self.rows.forget(call.run.number, call.step.number)


class StoredRecord(CallRecord):
    __slots__ = ("_call", "_records")

    def __init__(self, records: CallRecords, call: Call) -> None:
        self._records, self._call = records, call

    @property
    def abandoned(self) -> bool:
        return not self._records.commits.closed and self._records.claims.stopping(self._call) == 1

    @property
    def files(self) -> CallFiles:
        return self._records.files.for_call(self._call.run)

    def is_claimed(self) -> bool:
        return self._records.claims.stopping(self._call) is not None

    def recall(self) -> Any:
        memory = self._records.rows.memory(self._call.run.number, self._call.step.number)
        return None if memory is None else msgspec.json.decode(memory)

    async def remember(self, value: Any) -> None:
        call = self._call
        memory = None if value is None else msgspec.json.encode(to_json(value, "memory")).decode()

        def write() -> None:
            # A call that was taken over must not overwrite what its successor knows.
            if self.is_claimed():
                self._records.rows.remember(call.run.number, call.step.number, memory, call.skill)

        call.has_record = True
        commits = self._records.commits
        await commits.patiently(partial(commits.submit, write))

    def tokens_left(self) -> int | None:
        return self._records.budgets.left(self._call.run)

    async def reserve_tokens(self, most: int) -> int:
        records, call = self._records, self._call
        return await records.commits.patiently(
            partial(records.budgets.reserve, call.run, call.step.number, most, self.is_claimed)
        )

    async def spend_tokens(self, input: int, output: int) -> None:
        records, call = self._records, self._call
        await records.commits.yielding(
            records.budgets.spend(call.run, call.step.number, input, output, self.is_claimed)
        )

    async def open_callback(self) -> str:
        return await self._records.commits.patiently(partial(self._records.callbacks.open_for, self._call))

    async def next_report(self, token: str) -> Report:
        return await self._records.commits.patiently(partial(self._records.callbacks.next_report, token))

    async def patiently(self, read: Callable[[], T]) -> T:
        return await self._records.commits.patiently(partial(super().patiently, read))
