"""One alarm for the whole process. What is due, and when, is always read from the store."""

from functools import partial

from threadwork.runtime.clock import Cancellable, Clock
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.hooks import Hooks, TimerSource
from threadwork.runtime.workers import Workers

POSTPONEMENT_MS = 60_000
"""How long timed work that cannot be done stands aside for the rest."""


class Timers:
    def __init__(self, commits: CommitLoop, clock: Clock, workers: Workers, hooks: Hooks) -> None:
        self._commits, self._clock, self._workers = commits, clock, workers
        self._sources = hooks.timers
        self._alarm: tuple[int, Cancellable] | None = None
        self._is_in_round = False

    def next_at(self) -> int | None:
        return min((at for source in self._sources if (at := source.next_at()) is not None), default=None)

    def expect(self, at_ms: int) -> None:
        """Something was stored that is due then. If it is rolled back, the alarm finds nothing."""
        if self._workers.accepting and (self._alarm is None or at_ms < self._alarm[0]):
            self.stop()
            self._alarm = at_ms, self._clock.call_at(at_ms, self._ring)

    def rearm(self) -> None:
        if self._workers.accepting and (at_ms := self.next_at()) is not None:
            self.expect(at_ms)

    def stop(self) -> None:
        if self._alarm is not None:
            self._alarm[1].cancel()
            self._alarm = None

    def _ring(self) -> None:
        self._alarm = None
        # What the round has yet to do is still due. Another server's every commit would add one more round.
        # With no job left, the round was lost with a batch that failed.
        if self._is_in_round and self._commits.has_jobs:
            return
        self._is_in_round = True
        *others, last = self._sources
        for source in others:
            self._commits.post(source.fire)
        self._commits.post(partial(self._end_round, last))

    def _end_round(self, last: TimerSource) -> None:
        """The alarm is set behind every job of the round. Sooner, it would ring for what they are to do."""
        try:
            last.fire()
        finally:
            self._commits.post(self._rearm_after_round)

    def _rearm_after_round(self) -> None:
        self._is_in_round = False
        self.rearm()
