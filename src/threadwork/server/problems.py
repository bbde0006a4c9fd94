"""Every error as an RFC 9457 problem, with a stable `code`."""

import logging
from http import HTTPStatus
from typing import Any

import msgspec
from litestar import Request, Response
from litestar.exceptions import HTTPException, ValidationException

from threadwork.compiler.diagnostics import CheckError, Diagnostic
from threadwork.errors import RateLimitedError, StoreError, ThreadworkError, UnauthenticatedError
from threadwork.schemas.refusals import RefusedError

MEDIA_TYPE = "application/problem+json"

_STATUSES = {
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "closed": 410,
    "stale": 412,
    "too_large": 413,
    "invalid": 422,
    "rate_limited": 429,
    "internal": 500,
    "store": 503,
}
_CODES = {status: code for code, status in _STATUSES.items()} | {400: "invalid", 503: "unavailable"}
_HUNG_UP = "client disconnected prematurely"
"""Litestar raises this as a failure of the server, with no class of its own."""

log = logging.getLogger("threadwork")


class Problem(msgspec.Struct, omit_defaults=True):
    type: str
    title: str
    status: int
    code: str
    detail: str
    reason: str | None = None
    """Why the timeline turned an event down."""
    diagnostics: list[Diagnostic] | None = None


def answer_with_problem(request: Request[Any, Any, Any], error: Exception) -> Response[Problem]:
    problem, headers = _problem_of(request, error), {}
    if isinstance(error, HTTPException):
        headers = error.headers or {}
    elif isinstance(error, RateLimitedError):
        headers = {"Retry-After": str(error.retry_after_seconds)}
    elif isinstance(error, UnauthenticatedError):
        headers = {"WWW-Authenticate": "Bearer"}
    return Response(problem, status_code=problem.status, headers=headers, media_type=MEDIA_TYPE)


def _problem_of(request: Request[Any, Any, Any], error: Exception) -> Problem:
    if isinstance(error, StoreError):
        # Its message names files on the server, which are the operator's business.
        log.error("%s", error)
        return _problem(503, error.code, "the store cannot be used just now; the server's log says why")
    if isinstance(error, ThreadworkError) and error.code in _STATUSES:
        reason = error.reason if isinstance(error, RefusedError) else None
        code = "too_large" if reason == "text_too_long" else error.code
        problem = _problem(_STATUSES[code], code, str(error))
        problem.reason = reason
        problem.diagnostics = error.diagnostics if isinstance(error, CheckError) else None
        return problem
    if isinstance(error, ValidationException):
        faults = error.extra if isinstance(error.extra, list) else []
        detail = "; ".join(f"{fault.get('key', 'request')}: {fault['message']}" for fault in faults)
        return _problem(422, "invalid", detail or error.detail)
    if isinstance(error, HTTPException) and error.status_code != 500:
        return _problem(error.status_code, _CODES.get(error.status_code, "error"), _detail(request, error))
    if isinstance(error, HTTPException) and error.detail == _HUNG_UP:
        return _problem(422, "invalid", "the sender hung up before the end of the body")
    log.error("failed to answer a request to %s", request.scope.get("path_template"), exc_info=error)
    return _problem(500, "internal", "the server failed; its log says why")


def _detail(request: Request[Any, Any, Any], error: HTTPException) -> str:
    match error.status_code:
        case 404:
            return "there is no such route; /openapi.json lists them"
        case 405:
            return f"this route does not take {request.method}"
        case 413:
            return f"a body has at most {request.route_handler.resolve_request_max_body_size():,} bytes"
    return error.detail


def _problem(status: int, code: str, detail: str) -> Problem:
    return Problem("about:blank", HTTPStatus(status).phrase, status, code, detail)
