"""Rate limits per member, channel and workspace. Servers on PostgreSQL count together."""

import math
import time
from collections.abc import Callable

from threadwork.app.config import Server
from threadwork.errors import RateLimitedError
from threadwork.runtime.limits.buckets import Buckets
from threadwork.runtime.limits.shared_rates import SharedRates


class _Rate:
    """A token bucket for each name."""

    def __init__(self, settings: Server, noun: str, shared: SharedRates | None) -> None:
        self._noun, self._shared = noun, shared
        count, period_ms = settings.rate(f"{noun}_rate")
        self.refusal = f"this {noun} is over its limit of {getattr(settings, f'{noun}_rate')}"
        self._period_ns = period_ms * 1_000_000
        self._interval_ns = self._period_ns // count
        self._buckets = Buckets()

    def wait_ns(self, name: str, now_ns: int) -> int:
        shared_ns = 0 if self._shared is None else self._shared.owed_us(f"{self._noun} {name}") * 1000
        return max(self._buckets.owed(name, now_ns), shared_ns) + self._interval_ns - self._period_ns

    def take(self, name: str, now_ns: int) -> None:
        self._buckets.take(name, now_ns, self._interval_ns)
        if self._shared is not None:
            self._shared.spend(f"{self._noun} {name}", self._interval_ns // 1000)


class Limits:
    def __init__(
        self,
        settings: Server,
        now_ns: Callable[[], int] = time.monotonic_ns,
        *,
        shared: SharedRates | None = None,
    ) -> None:
        self._now_ns, self._shared = now_ns, shared
        self._rates = [_Rate(settings, noun, shared) for noun in ("member", "channel", "workspace")]

    def spend(self, *, workspace: str, member: str | None = None, channel: str | None = None) -> None:
        """Counts one request, or raises `RateLimitedError`. A refused request counts against nobody.

        Each is the id of something that is stored, which bounds the number of buckets.
        """
        if self._shared is not None:
            self._shared.refresh()  # First, because other requests may be counted while it reads.
        now_ns = self._now_ns()
        buckets = [
            (rate, name) for rate, name in zip(self._rates, (member, channel, workspace), strict=True) if name
        ]
        wait_ns, refusal = max((rate.wait_ns(name, now_ns), rate.refusal) for rate, name in buckets)
        if wait_ns > 0:
            raise RateLimitedError(refusal, math.ceil(wait_ns / 1e9))
        for rate, name in buckets:
            rate.take(name, now_ns)
