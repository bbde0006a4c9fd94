"""Token buckets. Each is kept as the time at which it is full again, in the unit of its caller's clock."""

from collections.abc import Hashable
from typing import TypeVar

Time = TypeVar("Time", int, float)


def full_after(full_at: Time, now: Time, cost: Time) -> Time:
    """When a bucket is full again, once tokens are taken that it needs `cost` to regain."""
    return max(full_at, now) + cost


class Buckets:
    """Those that one process keeps in memory."""

    def __init__(self) -> None:
        self._full_at: dict[Hashable, int] = {}

    def owed(self, name: Hashable, now: int) -> int:
        """How long until the bucket is full."""
        return max(self._full_at.get(name, now) - now, 0)

    def take(self, name: Hashable, now: int, cost: int) -> None:
        self._full_at[name] = full_after(self._full_at.get(name, now), now, cost)

    def forget_full(self, now: int) -> None:
        self._full_at = {name: full_at for name, full_at in self._full_at.items() if full_at > now}
