"""CEL's timestamps and durations. Python's own stop at microseconds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

_NANOS = 10**9


@dataclass(frozen=True, order=True, slots=True)
class Timestamp:
    second: datetime
    """In UTC, with no zone."""
    nanos: int

    @classmethod
    def of(cls, moment: datetime, text: str) -> Self:
        """`text` is the same time in RFC 3339, with all its digits."""
        return cls(moment.replace(microsecond=0, tzinfo=None), _nanos(text.removesuffix("Z")))

    def __str__(self) -> str:
        return f"{self.second.isoformat()}{_fraction(self.nanos)}Z"


@dataclass(frozen=True, order=True, slots=True)
class Duration:
    nanos: int

    @classmethod
    def of(cls, text: str) -> Self:
        """From seconds, such as `-1.500s`."""
        number = text.removesuffix("s")
        nanos = abs(int(number.partition(".")[0])) * _NANOS + _nanos(number)
        return cls(-nanos if number.startswith("-") else nanos)

    def __str__(self) -> str:
        seconds, nanos = divmod(abs(self.nanos), _NANOS)
        return f"{'-' if self.nanos < 0 else ''}{seconds}{_fraction(nanos)}s"


def _nanos(number: str) -> int:
    return int(number.partition(".")[2].ljust(9, "0"))


def _fraction(nanos: int) -> str:
    return f".{nanos:09}".rstrip("0").rstrip(".")
