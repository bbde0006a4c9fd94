"""How a retry is scheduled."""

from zlib import crc32

from threadwork.core.records import Cause
from threadwork.plan.graph import Retries

_MAX_DOUBLINGS = 40  # Past any delay that can be written, and keeps the arithmetic small.


def backoff_ms(failures: int, first_ms: int, longest_ms: int) -> int:
    """The pause after this many failures in a row. It doubles with each."""
    return min(first_ms << min(failures - 1, _MAX_DOUBLINGS), longest_ms)


def retry_delay_ms(retries: Retries, attempts: int, cause: Cause, seed: str) -> int | None:
    """The wait before the next attempt, or None if there is to be none.

    The jitter adds up to a tenth. It comes from `seed`, so that steps which fail together spread out
    while the core stays deterministic.
    """
    if (
        attempts >= retries.max_attempts
        or cause.permanent
        or (retries.only and cause.code not in retries.only)
    ):
        return None
    failures = attempts if retries.backoff == "exponential" else 1
    delay_ms = backoff_ms(failures, retries.initial_delay_ms, retries.max_delay_ms)
    return delay_ms + crc32(f"{seed}/{attempts}".encode()) % (delay_ms // 10 + 1)
