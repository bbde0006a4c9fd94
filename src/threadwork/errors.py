"""What a caller can get wrong, or meet. Each error has a stable `code` and a message for people."""

import sys
from collections.abc import Iterable
from typing import ClassVar


class ThreadworkError(Exception):
    """The base of every error that Threadwork raises on purpose."""

    code: ClassVar[str] = "error"


class InvalidError(ThreadworkError):
    """The request is malformed, or does not fit what was declared."""

    code = "invalid"


class NotFoundError(ThreadworkError):
    """Nothing that the caller may see has this name."""

    code = "not_found"


class ForbiddenError(ThreadworkError):
    """This member may not do that."""

    code = "forbidden"


class UnauthenticatedError(ThreadworkError):
    """There is no token, or it does not hold."""

    code = "unauthenticated"


class RateLimitedError(ThreadworkError):
    """Too many requests. Nothing was done."""

    code = "rate_limited"

    def __init__(self, message: str, retry_after_seconds: int) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class ConflictError(ThreadworkError):
    """Something different was done first."""

    code = "conflict"


class StaleError(ConflictError):
    """The act named a revision, and the thing has changed since. Nothing was done."""

    code = "stale"


class ClosedError(ThreadworkError):
    """It is too late: the task or the run has ended."""

    code = "closed"


class ConfigError(ThreadworkError):
    """A configuration file, or a skill module that it names, cannot be used."""

    code = "config"


class StoreError(ThreadworkError):
    """The store cannot be read or written. Nothing that was acknowledged is lost."""

    code = "store"


def missing_extra(needer: str, extra: str) -> str:
    """Names this interpreter: its pip finds Threadwork installed, from any source, and adds the libraries."""
    from shlex import quote

    return f"{needer} needs an extra; run: {quote(sys.executable)} -m pip install 'threadwork[{extra}]'"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """The end of a message that suggests the nearest known name, or "" if none is near."""
    from difflib import get_close_matches

    spellings = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f"; did you mean '{spellings[nearest[0]]}'?" if nearest else ""
