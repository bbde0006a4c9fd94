"""Lets a name in a path hold a slash, written as `%2F`.

ASGI decodes a path before it is routed, which would make `a%2Fcanary` two segments, and another route.
"""

from urllib.parse import unquote

from litestar.types import ASGIApp, Receive, Scope, Send

_DOTS = {". ": ".", ".. ": ".."}
"""`path_segment` adds the space, so that no browser or proxy takes the name for a step."""


def keeping_segments(app: ASGIApp) -> ASGIApp:
    """Goes before routing."""

    async def keep(scope: Scope, receive: Receive, send: Send) -> None:
        if b"%" in (raw := scope.get("raw_path", b"")):
            segments = map(unquote, raw.decode(errors="replace").split("/"))
            scope["path"] = "/".join(
                _DOTS.get(each, each).replace("%", "%25").replace("/", "%2F") for each in segments
            )
        await app(scope, receive, send)

    return keep


def decoding_parameters(app: ASGIApp) -> ASGIApp:
    """Goes after routing."""

    async def decode(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path_params"] = {
            name: unquote(value) if isinstance(value, str) else value
            for name, value in scope["path_params"].items()
        }
        await app(scope, receive, send)

    return decode
