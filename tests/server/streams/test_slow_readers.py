import asyncio
import tracemalloc
from contextlib import suppress

import pytest
from live import close_code

from threadwork.service.timeline import feed

UPGRADE = (
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


@pytest.fixture(params=["", UPGRADE], ids=["sse", "websocket"])
def deaf_reader(request, site):
    async def deaf_reader():
        narrow, headers = (
            site.narrow_socket(),
            f"Authorization: Bearer {await site.token()}\r\n{request.param}",
        )
        narrow.sendall(f"GET /api/v1/events HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode())
        narrow.setblocking(False)
        await site.until_listeners(1)
        return narrow

    return deaf_reader


async def test_nothing_is_queued_for_a_reader_that_has_stopped(site, deaf_reader, monkeypatch):
    monkeypatch.setattr(feed, "KEPT_BYTES", 500_000)
    await deaf_reader()
    await site.post("The first signature loads a library.")
    tracemalloc.start()
    try:
        for _ in range(150):
            await site.post("x" * 100_000)
        grown_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert grown_bytes < 3_000_000


async def test_a_reader_that_has_stopped_is_disconnected(site, deaf_reader):
    await site.start(stall_seconds=0.05)
    narrow, posted_bytes, received_bytes = await deaf_reader(), 0, 0
    while site.listeners():
        posted_bytes += len((await site.post("x" * 250_000)).content)
    with suppress(ConnectionResetError):
        while chunk := await asyncio.get_running_loop().sock_recv(narrow, 65536):
            received_bytes += len(chunk)
    assert received_bytes < 2 * posted_bytes  # An event holds its text twice.


async def test_a_reader_that_has_stopped_cannot_hold_up_a_drain(site, deaf_reader):
    await site.start(drain_seconds=1, stall_seconds=3600)
    await deaf_reader()
    for _ in range(30):
        await site.post("x" * 250_000)
    attentive = await site.socket("/api/v1/events", await site.token())
    await attentive.recv()
    await site.stop()
    assert await close_code(attentive) == 1012


async def test_a_reader_that_comes_back_in_time_misses_nothing(site, follow):
    stream, texts = await follow(), [str(number).ljust(100_000, "x") for number in range(30)]
    for text in texts:
        await site.post(text)
    assert await stream.texts(30) == texts


async def test_what_a_client_sends_on_a_stream_is_ignored_up_to_the_size_of_a_body(site):
    await site.start(max_body_bytes=2000)
    socket = await site.socket("/api/v1/events", await site.token())
    assert "heartbeat" in await socket.recv()
    await socket.send("{" * 2000)
    await site.post("still here")
    assert "still here" in await socket.recv()
    await socket.send("{" * 2001)
    assert await close_code(socket) == 1009
    await site.until_listeners(0)
