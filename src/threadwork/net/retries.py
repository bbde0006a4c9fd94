"""Which answers are tried again, and when."""

from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from threadwork.core.records import Cause
from threadwork.core.retries import retry_delay_ms
from threadwork.net.failures import GATEWAY_STATUSES, DeliveryError
from threadwork.net.transport import Answer
from threadwork.plan.graph import Retries

PATIENCE_MS = 24 * 60 * 60 * 1000
"""How long a delivery is tried, and how long a step waits for a breaker."""
_SCHEDULE = Retries(max_attempts=2**31, initial_delay_ms=1000, max_delay_ms=3_600_000)
_EXCERPT_CHARACTERS = 1000


def delay_ms(attempts: int, error: DeliveryError, seed: str) -> int | None:
    """The wait after this many attempts, or None if there is to be no other."""
    delay = retry_delay_ms(_SCHEDULE, attempts, Cause(error.reason, permanent=error.permanent), seed)
    return None if delay is None else max(delay, error.retry_after_ms)


def rejection(answer: Answer, now_ms: int, output: Any = None) -> DeliveryError:
    """For an answer that is not accepted. Scrub it first: a secret that is cut short is no longer found."""
    status = answer.status
    said = "redirects are not followed" if 300 <= status < 400 else answer.text.strip()[:_EXCERPT_CHARACTERS]
    return DeliveryError(
        f"http_{status}",
        f"answered {status}: {said}" if said else f"answered {status}",
        reach="unknown" if status in GATEWAY_STATUSES else "answered",
        permanent=status < 500 and status != 429,
        status=status,
        retry_after_ms=retry_after_ms(answer.headers.get("retry-after", ""), now_ms),
        output=output,
    )


def retry_after_ms(header: str, now_ms: int) -> int:
    """Seconds or an HTTP date. What is neither asks for no wait."""
    header = header.strip()
    if header.isascii() and header.isdigit():
        return int(min(float(header) * 1000, PATIENCE_MS))
    try:
        date = parsedate_to_datetime(header)
        at_ms = int(date.replace(tzinfo=date.tzinfo or UTC).timestamp() * 1000)
    except (ValueError, OverflowError):
        return 0
    return max(0, min(at_ms - now_ms, PATIENCE_MS))
