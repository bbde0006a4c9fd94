"""Tells an open page its pulse, as server-sent events. A page whose own pulse differs fetches itself again.

So the stream holds no state: after a restart, or a night's sleep, its first event puts the page right.
"""

import asyncio
import time
from contextlib import suppress

from litestar import get
from litestar.response.base import ASGIResponse
from litestar.types import Receive, Send

from threadwork.errors import ThreadworkError
from threadwork.server.streams.connections import GoneError, deliver, until_one_ends
from threadwork.server.streams.sse import MEDIA_TYPE
from threadwork.server.web.rendering import query_of
from threadwork.server.web.visitors import Visit, Visitor
from threadwork.service.web_queries.navigation import surroundings

_REST_SECONDS = 0.25
"""However busy the engine is, a stream looks at the store no more often than this."""


class _Pulses(ASGIResponse):
    _should_set_content_length = False

    def __init__(self, visitor: Visitor, watch: str) -> None:
        super().__init__(
            media_type=MEDIA_TYPE, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        )
        self._visitor, self._watch = visitor, watch
        self._pulse()  # A bad request is refused before the stream begins.

    def _pulse(self) -> str:
        return surroundings(self._visitor, self._watch).pulse

    async def send_body(self, send: Send, receive: Receive) -> None:
        service = self._visitor.service

        async def write(body: bytes) -> None:
            await deliver(send, {"type": "http.response.body", "body": body, "more_body": bool(body)})

        async def beating() -> None:
            told, due = "", 0.0
            while True:
                if (pulse := self._pulse()) != told or time.monotonic() >= due:
                    told, due = pulse, time.monotonic() + service.settings.heartbeat_seconds
                    await write(f"data: {pulse}\n\n".encode())
                else:
                    await service.storage.commits.changes.wait(timeout_seconds=due - time.monotonic())
                    await asyncio.sleep(_REST_SECONDS)

        async def leaving() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        with suppress(GoneError):
            with suppress(ThreadworkError):  # The page learns why when it comes back.
                await until_one_ends(service, beating(), leaving())
            await write(b"")


@get("/live")
async def live(request: Visit) -> ASGIResponse:
    return _Pulses(request.user, query_of(request).text("watch"))


handlers = [live]
