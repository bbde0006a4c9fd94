"""From a server's problem back to the error that the engine raised."""

from collections.abc import Mapping

import msgspec

from threadwork import errors
from threadwork.compiler.diagnostics import CheckError, Diagnostic
from threadwork.schemas import refusals


class ServerError(errors.ThreadworkError):
    """The server cannot be reached, has failed, or is not a Threadwork server."""

    code = "server"


class _Problem(msgspec.Struct):
    code: str
    detail: str
    reason: str | None = None
    diagnostics: list[Diagnostic] | None = None


_ERRORS: dict[str, type[errors.ThreadworkError]] = {
    "invalid": errors.InvalidError,
    "too_large": errors.InvalidError,
    "not_found": errors.NotFoundError,
    "forbidden": errors.ForbiddenError,
    "unauthenticated": errors.UnauthenticatedError,
    "conflict": errors.ConflictError,
    "stale": errors.StaleError,
    "closed": errors.ClosedError,
    "store": errors.StoreError,
}
_REFUSALS: dict[str, type[refusals.RefusedError]] = {
    "invalid": refusals.InvalidEventError,
    "too_large": refusals.InvalidEventError,
    "forbidden": refusals.ForbiddenEventError,
    "not_found": refusals.UnknownTargetError,
}


def error_of(url: str, status: int, headers: Mapping[str, str], body: bytes) -> errors.ThreadworkError:
    try:
        problem = msgspec.json.decode(body, type=_Problem)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return ServerError(f"{url} answered with status {status}, and not as a Threadwork server does")
    if problem.code == "rate_limited":
        seconds = headers.get("Retry-After", "")
        return errors.RateLimitedError(problem.detail, int(seconds) if seconds.isdecimal() else 1)
    if problem.diagnostics is not None:
        refused = CheckError(problem.diagnostics, "", "")
        # The server has rendered them, with the path and the lines of the file.
        refused.args = (problem.detail,)
        return refused
    if problem.reason is not None and problem.code in _REFUSALS:
        return _REFUSALS[problem.code](problem.reason, problem.detail)
    return _ERRORS.get(problem.code, ServerError)(problem.detail)
