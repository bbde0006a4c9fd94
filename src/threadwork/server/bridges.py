"""Where platforms deliver. The credential is the platform's own signature, which the bridge verifies."""

import asyncio

from litestar import HttpMethod, Request, Response, route
from litestar.datastructures import State
from litestar.params import FromPath

from threadwork.errors import InvalidError
from threadwork.schemas.bridges import WEBHOOKS, WebRequest
from threadwork.server.service import service_of

MAX_BODY_BYTES = 4 << 20


@route(
    f"{WEBHOOKS}/{{bridge:str}}",
    http_method=[HttpMethod.GET, HttpMethod.POST],
    request_max_body_size=MAX_BODY_BYTES,
    include_in_schema=False,
)
async def receive_from_platform(
    request: Request[None, None, State], bridge: FromPath[str]
) -> Response[bytes]:
    service = service_of(request)
    try:
        async with asyncio.timeout(service.settings.stall_seconds):
            body = await request.body()
    except TimeoutError:
        raise InvalidError("the body stalled") from None
    headers = {name.lower(): value for name, value in request.headers.items()}
    answer = await service.chat.webhook(
        bridge, WebRequest(request.method, headers, dict(request.query_params.items()), body)
    )
    return Response(answer.body, status_code=answer.status, media_type=answer.media_type)


handlers = [receive_from_platform]
