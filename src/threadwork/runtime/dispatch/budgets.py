"""The tokens that a run and its children may use: reserved before a request, and settled after it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from weakref import WeakValueDictionary

from threadwork.runtime.changes import Changes
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.call_rows import RecordRows
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.store.database import Database, OutOfReachError

_SETTLED = "tokens settled"
_LOOK_AGAIN_SECONDS = 1.0
"""A call that ends without settling wakes nobody."""

_OF_FAMILY = """
    WITH RECURSIVE family (number, id) AS (
        SELECT number, id FROM runs WHERE number = ?
        UNION ALL SELECT runs.number, runs.id FROM runs JOIN family ON runs.parent = family.id
    )
    SELECT coalesce(sum(input_tokens + output_tokens + lost_tokens + reserved_tokens), 0),
        coalesce(sum(CASE WHEN claims.run IS NULL THEN 0 ELSE reserved_tokens END), 0)
    FROM family JOIN call_records AS kept ON kept.run = family.number
    LEFT JOIN claims ON claims.run = kept.run AND claims.step = kept.step
"""
"""All that is taken, and how much of that running calls may yet give back."""


class Budgets:
    """`is_claimed` is false for a call that was taken over: the step's reservation is its successor's."""

    def __init__(
        self, db: Database, commits: CommitLoop, changes: Changes, runs: RunCache, record_rows: RecordRows
    ) -> None:
        self._db, self._commits, self._changes, self._runs = db, commits, changes, runs
        self._record_rows = record_rows
        self._lines: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        """The calls under one cap take turns, so that only the first of them counts."""

    def left(self, run: LiveRun) -> int | None:
        with self._runs.reading():
            return min((max(0, free) for free, _ in self._balances(run)), default=None)

    async def reserve(self, run: LiveRun, step: int, most: int, is_claimed: Callable[[], bool]) -> int:
        key = (run.number, step)
        with self._runs.reading():
            nearest = next(self._caps(run), None)
        if nearest is None:
            return most

        def take() -> int | None:
            if granted := self._grant(run, most) if is_claimed() else 0:
                self._record_rows.reserve_tokens(*key, granted)
            return granted

        def write_off() -> None:
            """What the step still holds is of a request that a crash cut off, and may have been paid for."""
            if is_claimed():
                self._record_rows.write_off_tokens(*key)

        await self._commits.submit(write_off)
        async with self._lines.setdefault(nearest[0], asyncio.Lock()):
            while True:
                with self._runs.reading():
                    must_wait = self._grant(run, most) is None
                if must_wait:
                    await self._changes.wait(_SETTLED, _LOOK_AGAIN_SECONDS)
                elif (granted := await self._commits.submit(take)) is not None:
                    return granted

    async def spend(
        self, run: LiveRun, step: int, input: int, output: int, is_claimed: Callable[[], bool]
    ) -> None:
        def settle() -> None:
            self._record_rows.spend_tokens(run.number, step, input, output)
            if is_claimed() and self._record_rows.release_tokens(run.number, step):
                self._commits.after_commit(lambda: self._changes.announce(_SETTLED))

        with suppress(OutOfReachError):  # A posted job outlasts that.
            with self._runs.reading():
                is_capped = any(self._caps(run))
            if is_capped:
                await self._commits.submit(settle)
                return
        # With no cap it is only a count, and commits with the call's result: a turn takes one sync less.
        self._commits.post(settle)

    def _grant(self, run: LiveRun, most: int) -> int | None:
        """None while waiting may bring more. Taking less meanwhile would cut an answer short for nothing."""
        balances = [*self._balances(run)]
        possible = max(0, min(most, *(free + held for free, held in balances)))
        return possible if not possible or all(free >= possible for free, _ in balances) else None

    def _balances(self, run: LiveRun) -> Iterator[tuple[int, int]]:
        """Under each cap: what is free, and what running calls hold."""
        for number, cap in self._caps(run):
            [(taken, held)] = self._db.all(_OF_FAMILY, (number,))
            yield cap - int(taken), int(held)

    def _caps(self, run: LiveRun) -> Iterator[tuple[int, int]]:
        """The number and the cap of this run and of those above it, nearest first."""
        while True:
            if (cap := run.version.plan.max_tokens) is not None:
                yield run.number, cap
            if run.row.parent is None:
                return
            run = self._runs.find(run.row.parent)
