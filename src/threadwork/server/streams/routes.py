"""The routes of the live streams."""

from typing import Annotated, Any

from litestar import Request, get, websocket
from litestar.openapi import ResponseSpec
from litestar.params import HeaderParameter, QueryParameter
from litestar.response.base import ASGIResponse

from threadwork.errors import ThreadworkError
from threadwork.server.authentication import Caller, bearer, caller_of
from threadwork.server.streams import sse
from threadwork.server.streams.connections import Socket, receive, refuse, send_json, serve_socket
from threadwork.server.streams.following import Following
from threadwork.workspace.timeline.cloud_events import CloudEvent

PATH = "/api/v1/events"
_SUBPROTOCOL = "cloudevents.json"


@get(
    PATH,
    guards=[bearer],
    summary="Follow the timeline, as server-sent events",
    responses={
        200: ResponseSpec(
            CloudEvent,
            description="A stream that does not end. Each `data` line is one CloudEvent.",
            media_type=sse.MEDIA_TYPE,
            generate_examples=False,
        )
    },
)
async def follow_events(
    request: Request[Caller, Any, Any],
    channel: Annotated[list[str] | None, QueryParameter(description="Names or ids. By default, all.")] = None,
    types: Annotated[
        list[str] | None, QueryParameter(name="type", description="Types or their starts.")
    ] = None,
    after: Annotated[str | None, QueryParameter(description="An event's id, or 0. By default, now.")] = None,
    last_event_id: Annotated[str | None, HeaderParameter(name="Last-Event-ID")] = None,
) -> ASGIResponse:
    # A client that reconnects sends the same URL again, so the header wins.
    return sse.EventStream(Following(request.user, channel or (), types or (), last_event_id or after))


@websocket(PATH)
async def follow_events_on_a_socket(socket: Socket) -> None:
    query = socket.query_params
    try:
        caller = await caller_of(socket)
        caller.require_scope("read")
        after = socket.headers.get("last-event-id") or query.get("after")
        following = Following(caller, query.getall("channel", []), query.getall("type", []), after)
    except ThreadworkError as error:
        await refuse(socket, error)
        return

    async def send(events: list[CloudEvent]) -> None:
        for event in events:
            await send_json(socket, event)

    async def leaving() -> None:
        while True:
            await receive(socket)

    await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
    await serve_socket(socket, following.deliver(send), leaving())


handlers = [follow_events, follow_events_on_a_socket]
