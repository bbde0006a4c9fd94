"""Why the timeline turned an event down."""

from threadwork.errors import ForbiddenError, InvalidError, NotFoundError, ThreadworkError


class RefusedError(ThreadworkError):
    """The event was not stored. `reason` is stable, and finer than `code`."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class InvalidEventError(RefusedError, InvalidError):
    """The event itself is at fault."""


class ForbiddenEventError(RefusedError, ForbiddenError):
    """This member may not write there."""


class UnknownTargetError(RefusedError, NotFoundError):
    """The event points to a channel or another event that is not there."""
