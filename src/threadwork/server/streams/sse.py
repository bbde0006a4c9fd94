"""Server-sent events. Litestar's own response cannot send a frame that is only an id."""

from contextlib import suppress

import msgspec
from litestar.response.base import ASGIResponse
from litestar.types import Receive, Send

from threadwork.errors import RateLimitedError, StoreError, UnauthenticatedError
from threadwork.server.streams.connections import GoneError, deliver, log, until_one_ends
from threadwork.server.streams.following import Following
from threadwork.workspace.timeline.cloud_events import HEARTBEAT, CloudEvent

MEDIA_TYPE = "text/event-stream"


class EventStream(ASGIResponse):
    _should_set_content_length = False

    def __init__(self, following: Following) -> None:
        # The second header keeps nginx from holding events back.
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(media_type=MEDIA_TYPE, headers=headers)
        self._following, self._service = following, following.caller.service

    async def send_body(self, send: Send, receive: Receive) -> None:
        async def write(events: list[CloudEvent], *, more: bool = True) -> None:
            body = b"".join(map(_frame, events))
            await deliver(send, {"type": "http.response.body", "body": body, "more_body": more})

        async def leaving() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        with suppress(GoneError):
            try:
                await until_one_ends(self._service, self._following.deliver(write), leaving())
            except (RateLimitedError, UnauthenticatedError):
                pass  # The client is told why when it comes back.
            except StoreError as error:
                log.error("%s", error)
            await write([], more=False)


def _frame(event: CloudEvent) -> bytes:
    """An `id` with no data moves the client's cursor, and is no event to it."""
    if event.type == HEARTBEAT:
        return f": heartbeat\nid: {event.id}\n\n".encode()
    return b"id: %b\ndata: %b\n\n" % (event.id.encode(), msgspec.json.encode(event))
