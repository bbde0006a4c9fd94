"""A request's body as JSON of a given type."""

from typing import Any

import msgspec
from litestar import Request
from litestar.handlers import HTTPRouteHandler

from threadwork.errors import InvalidError
from threadwork.net.content import read_text


async def read_json(request: Request[Any, Any, Any], type_: Any) -> Any:
    """Raises `InvalidError` or `TooLargeError`."""
    assert isinstance(request.route_handler, HTTPRouteHandler)
    limit = request.route_handler.resolve_request_max_body_size()
    assert limit is not None
    text = read_text(request.headers, await request.body(), limit)
    try:
        return msgspec.json.decode(text, type=type_)
    except msgspec.DecodeError as error:
        raise InvalidError(f"the body: {str(error)[:500]}") from None
    except RecursionError:
        raise InvalidError("the body is nested too deeply") from None
