"""A length of time, as messages show it."""

from itertools import dropwhile

UNITS_MS = (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1))


def split_duration(duration_ms: int) -> list[tuple[int, str]]:
    """A count for each unit, from the largest unit that the duration fills."""
    parts = []
    for unit, size_ms in UNITS_MS:
        count, duration_ms = divmod(duration_ms, size_ms)
        parts.append((count, unit))
    return list(dropwhile(lambda part: not part[0], parts))


def format_duration(duration_ms: int) -> str:
    """As a workflow would spell it: `1h30m`."""
    return "".join(f"{count}{unit}" for count, unit in split_duration(duration_ms) if count) or "0s"
