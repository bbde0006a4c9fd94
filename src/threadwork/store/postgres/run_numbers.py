"""Numbers for new runs, drawn ahead with a commit, so that a busy server's starts need no round trip."""

from collections import deque
from time import monotonic

from psycopg.pq.abc import PGresult

_SPARE_SECONDS = 0.25
"""Runs are listed by number. Those of two servers may be out of order by this much."""


class RunNumbers:
    """Any server may draw at any time, so those that it does not use leave gaps."""

    def __init__(self) -> None:
        self.spare: deque[int] = deque()
        self._drawn_at = 0.0
        self._bursts: deque[tuple[float, int]] = deque()
        """The recent commits that started several runs: when, and how many."""

    def keep(self, drawn: PGresult) -> None:
        if drawn.ntuples:
            self.spare = deque([int(drawn.get_value(at, 0) or 0) for at in range(drawn.ntuples)])
            self._drawn_at = monotonic()

    def drop(self) -> None:
        self.spare.clear()

    def drop_if_old(self) -> None:
        if monotonic() > self._drawn_at + _SPARE_SECONDS:
            self.spare.clear()

    def note_starts(self, count: int) -> None:
        if count > 1:
            self._bursts.append((monotonic(), count))

    def for_one_batch(self) -> int:
        return 2 * max(self._recent(), default=0)

    def shortfall(self) -> int:
        """How many a commit should draw. They arrive only after the next batch has taken its own."""
        wanted = max(sum(self._recent()), self.for_one_batch())
        is_ageing = monotonic() > self._drawn_at + _SPARE_SECONDS / 2
        return wanted if is_ageing or 2 * len(self.spare) < wanted else 0

    def _recent(self) -> list[int]:
        bursts, since = self._bursts, monotonic() - _SPARE_SECONDS
        while bursts and bursts[0][0] < since:
            bursts.popleft()
        return [count for _, count in bursts]
