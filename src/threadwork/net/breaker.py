"""The circuit breaker's arithmetic. The time is always an argument."""

import msgspec

MAX_FAILURES_IN_A_ROW = 5
MIN_CALLS_FOR_A_RATE = 10
WINDOW_SECONDS = 60
FIRST_PAUSE_MS = 1000
"""Short, because a receiver that fails one call in five opens the breaker now and then by chance."""
LONGEST_PAUSE_MS = 300_000
PROBE_MS = 30_000
"""A probe that never reports, because its process died, is followed by another after this long."""


class Breaker(msgspec.Struct, omit_defaults=True):
    failures_in_a_row: int = 0
    seconds: list[tuple[int, int, int]] = []
    """The calls and the failures of each recent second that had any."""
    opened_at_ms: int | None = None
    pause_ms: int = 0
    probe_at_ms: int | None = None
    """None while it is closed."""
    refusals: list[tuple[int, int]] = []
    """How many calls of each recent second were refused for good. They show that the receiver is up."""
    refusing: bool = False
    """The latest call was."""

    def room(self, wanted: int, now_ms: int) -> int:
        """How many of these calls may leave now."""
        return wanted if self.probe_at_ms is None else min(wanted, int(self.probe_at_ms <= now_ms))

    def probe(self, now_ms: int) -> None:
        self.probe_at_ms = now_ms + PROBE_MS

    def record(self, well: bool, began_at_ms: int, now_ms: int) -> None:
        if self.opened_at_ms is not None and began_at_ms <= self.opened_at_ms:
            return  # It was running when the breaker opened, and is no probe.
        self.failures_in_a_row = 0 if well else self.failures_in_a_row + 1
        if self.opened_at_ms is None:
            self._count(well, now_ms)
            calls, failures = self.recent(now_ms)
            too_many = calls >= MIN_CALLS_FOR_A_RATE and 2 * failures >= calls
            if not well and (too_many or self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW):
                self.opened_at_ms = now_ms
                self._pause(FIRST_PAUSE_MS, now_ms)
        elif well:
            self.seconds, self.opened_at_ms, self.probe_at_ms = [], None, None
        else:
            self._pause(min(2 * self.pause_ms, LONGEST_PAUSE_MS), now_ms)

    def note_refusal(self, now_ms: int) -> None:
        second = now_ms // 1000
        counts = {at: count for at, count in self.refusals if second - WINDOW_SECONDS < at <= second}
        self.refusals = [*(counts | {second: counts.get(second, 0) + 1}).items()]

    def tally(self, now_ms: int) -> tuple[int, int]:
        """The last minute's calls, and those of them that failed or were refused."""
        calls, failures = self.recent(now_ms)
        failures += sum(count for at, count in self.refusals if 0 <= now_ms // 1000 - at < WINDOW_SECONDS)
        return max(calls, failures), failures

    def rewind(self, now_ms: int) -> None:
        """After the clock was set back. An open breaker begins its pause again."""
        self.seconds = [each for each in self.seconds if each[0] <= now_ms // 1000]
        if self.opened_at_ms is not None:
            self.opened_at_ms = min(self.opened_at_ms, now_ms)
            self._pause(self.pause_ms, now_ms)

    def recent(self, now_ms: int) -> tuple[int, int]:
        """The calls and the failures of the last minute."""
        within = self._within_window(now_ms)
        return sum(each[1] for each in within), sum(each[2] for each in within)

    def _pause(self, pause_ms: int, now_ms: int) -> None:
        self.pause_ms, self.probe_at_ms = pause_ms, now_ms + pause_ms

    def _count(self, well: bool, now_ms: int) -> None:
        self.seconds = self._within_window(now_ms)
        same_second = self.seconds and self.seconds[-1][0] == now_ms // 1000
        second, calls, failures = self.seconds.pop() if same_second else (now_ms // 1000, 0, 0)
        self.seconds.append((second, calls + 1, failures + (not well)))

    def _within_window(self, now_ms: int) -> list[tuple[int, int, int]]:
        return [each for each in self.seconds if each[0] > now_ms // 1000 - WINDOW_SECONDS]
