"""Wakes the runs whose timeouts, delays and retries are due, and those that have steps left to start."""

from functools import partial

from threadwork.errors import NotFoundError
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.runs.cache import RunCache
from threadwork.runtime.seams import Tuning
from threadwork.runtime.timers import POSTPONEMENT_MS
from threadwork.store.database import Database


class RunTimers:
    def __init__(
        self, db: Database, commits: CommitLoop, runs: RunCache, dispatcher: Dispatcher, tuning: Tuning
    ) -> None:
        self._db, self._commits, self._runs, self._dispatcher, self._tuning = (
            db,
            commits,
            runs,
            dispatcher,
            tuning,
        )
        self._busy: set[int] = set()
        """Those that their last waking left with steps to start. One of them goes on in each round."""

    def next_at(self) -> int | None:
        at_ms: int | None = self._db.value("SELECT MIN(wake_at_ms) FROM runs WHERE wake_at_ms IS NOT NULL")
        return at_ms

    def fire(self) -> None:
        commits = self._commits
        due = self._db.column(
            "SELECT number FROM runs WHERE wake_at_ms <= ? ORDER BY wake_at_ms, number LIMIT ?",
            (commits.now, self._tuning.wakes_per_round),
        )
        busy = [number for number in due if number in self._busy]
        self._busy = set(busy)
        due = [number for number in due if number not in self._busy]
        pinned = self._runs.pinned  # It keeps its turn until its expression is done.
        for number in due + ([pinned] if pinned in self._busy else busy[:1]):
            commits.post(partial(self._wake, number))
            # One that cannot be woken, because its journal is damaged, must not keep the others waiting.
            commits.post(partial(self._runs.postpone, number, commits.now, commits.now + POSTPONEMENT_MS))

    def _wake(self, number: int) -> None:
        try:
            run = self._runs.get(number)
        except NotFoundError:
            return
        had_turn, length = number in self._busy, run.chain.length
        self._busy.discard(number)
        self._dispatcher.catch_up(run)
        if run.core.next_to_start() is not None:
            self._busy.add(number)
        if had_turn:
            self._runs.pinned = number if run.core.paused is not None and run.chain.length == length else None
