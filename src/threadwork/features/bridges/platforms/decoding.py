"""Each event is decoded alone, so that one which cannot be read holds up no other."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

_log = logging.getLogger("threadwork")


@contextmanager
def skipping_unreadable(platform: str) -> Iterator[None]:
    """The event would be as unreadable the next time. Nothing that was said in it reaches the log."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = str(error) if isinstance(error, msgspec.ValidationError) else type(error).__name__
        _log.warning("an event from %s cannot be read, and is skipped: %s", platform, cause)
