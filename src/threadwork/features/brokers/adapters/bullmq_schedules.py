"""When a job scheduler is next due, as BullMQ for Node works it out.

The Python package reads fewer patterns and time zones, and lets a pattern fire once more after its `endDate`.
"""

import re
from typing import Any

from bullmq.job_scheduler import _to_millis, default_repeat_strategy

_NAMED = {
    "@secondly": "* * * * * *",
    "@minutely": "* * * * *",
    "@weekdays": "0 0 * * 1-5",
    "@weekends": "0 0 * * 0,6",
}
_LAST_WEEKDAY = re.compile(r"\b([0-7])L\b")
_WHOLE_HOURS = re.compile(r"UTC([+-]\d\d?)(?::00)?", re.IGNORECASE)


def next_time_ms(after_ms: int, repeat: dict[str, Any]) -> int | None:
    """None if the scheduler has ended by then."""
    pattern, zone = repeat["pattern"], repeat.get("tz")
    if offset := _WHOLE_HOURS.fullmatch(zone or ""):
        zone = f"Etc/GMT{-int(offset[1]):+}"  # These names have the sign reversed.
    pattern = _LAST_WEEKDAY.sub(r"L\1", _NAMED.get(pattern, pattern))
    due_ms: int = default_repeat_strategy(after_ms, repeat | {"pattern": pattern, "tz": zone})
    end_ms = _to_millis(repeat.get("endDate"))
    return due_ms if end_ms is None or due_ms <= end_ms else None
