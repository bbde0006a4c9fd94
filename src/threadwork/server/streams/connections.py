"""The life of a connection that stays open: how it is refused, written to and ended."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeAlias, cast

import msgspec
from litestar import Request, WebSocket
from litestar.exceptions import WebSocketDisconnect
from litestar.types import Message, Send

from threadwork.errors import StoreError, ThreadworkError
from threadwork.server.problems import MEDIA_TYPE, answer_with_problem
from threadwork.server.service import Service, service_of

Socket: TypeAlias = WebSocket[Any, Any, Any]
Work: TypeAlias = Coroutine[Any, Any, object]

STORE_TROUBLE = "the store cannot be used just now; the server's log says why"
_POLICY_VIOLATION, _INTERNAL_ERROR, _SERVICE_RESTART = 1008, 1011, 1012
_MAX_REASON_BYTES = 123

log = logging.getLogger("threadwork")


class GoneError(Exception):
    """The client has left, or has stopped reading. Nothing more can be sent to it."""


async def deliver(send: Send, message: Message) -> None:
    """Waits while the socket's buffers are full. `stalls` bounds how long."""
    try:
        await send(message)
    # uvicorn raises RuntimeError once it has itself closed a socket, after a lost ping or a bad frame.
    except (OSError, RuntimeError, WebSocketDisconnect) as error:
        raise GoneError from error


async def send_json(socket: Socket, value: object) -> None:
    text = msgspec.json.encode(value).decode()
    await deliver(socket.send, {"type": "websocket.send", "text": text, "bytes": None})


async def receive(socket: Socket) -> str | bytes:
    message = await socket.receive()
    if message["type"] != "websocket.receive":
        raise GoneError
    return message.get("text") or message.get("bytes") or ""


async def until_one_ends(service: Service, *work: Work) -> None:
    """Or until the server drains. Raises what the one that ended raised."""
    reading = map(service.storage.commits.yielding, work)
    tasks = [asyncio.create_task(each) for each in (*reading, service.draining.wait())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def serve_socket(socket: Socket, *work: Work) -> None:
    """Runs the work on an accepted socket, and closes that with a code which says why it ended."""
    service = service_of(socket)
    code, reason = _SERVICE_RESTART, "the server is stopping"
    try:
        await until_one_ends(service, *work)
    except GoneError:
        return
    except StoreError as error:
        log.error("%s", error)
        code, reason = _INTERNAL_ERROR, STORE_TROUBLE
    except ThreadworkError as error:
        code, reason = _POLICY_VIOLATION, str(error).encode()[:_MAX_REASON_BYTES].decode(errors="ignore")
    except Exception:
        log.exception("failed to serve a WebSocket at %s", socket.scope["path"])
        code, reason = _INTERNAL_ERROR, "the server failed; its log says why"
    with suppress(GoneError):
        await deliver(socket.send, {"type": "websocket.close", "code": code, "reason": reason})


async def refuse(socket: Socket, error: ThreadworkError) -> None:
    """Answers the handshake with the problem that an HTTP request would get."""
    response = answer_with_problem(cast(Request[Any, Any, Any], socket), error)
    headers = {"Content-Type": MEDIA_TYPE, **response.headers}
    start = {
        "type": "websocket.http.response.start",
        "status": response.status_code,
        "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
    }
    body = {"type": "websocket.http.response.body", "body": msgspec.json.encode(response.content)}
    for message in (start, body):
        await socket.send(cast(Message, message))
