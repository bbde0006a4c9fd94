"""Every address here is that of the test's own server, and every name goes to an injected resolver."""

import asyncio
import gzip
import socket

import pytest
from aiohttp import web

from threadwork.net.failures import DeliveryError
from threadwork.net.guard import Guard
from threadwork.net.network import Network
from threadwork.net.transport import MAX_ANSWER_BYTES, Request


@pytest.fixture
async def send(receiver):
    async def send(url=receiver.url, *, allow=(receiver.place,), method="POST", **more):
        async def resolve(host):
            send.resolved.append(host)
            return ["127.0.0.1"]

        network = Network(Guard(allow), resolve)
        try:
            return await network.send(Request(method=method, url=url, headers={}, **more))
        finally:
            await network.close()

    send.resolved = []
    return send


async def failure(sending):
    with pytest.raises(DeliveryError) as caught:
        await sending
    return caught.value


@pytest.mark.parametrize(
    "host", ["api.test", "127.0.0.1", "[::ffff:127.0.0.1]", "127.1", "2130706433", "0x7f.1"]
)
async def test_a_refused_address_gets_no_connection(send, host):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        error = await failure(send(f"https://{host}:{listener.getsockname()[1]}/", allow=()))
        assert (error.permanent, error.reach) == (True, "unsent")
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_the_address_that_was_checked_is_dialled(send, receiver):
    answer = await send(f"http://api.test:{receiver.port}/a%2Fb?q=%26")
    assert (answer.status, send.resolved) == (200, ["api.test"])
    assert receiver.requests[0].headers["host"] == f"api.test:{receiver.port}"
    assert receiver.requests[0].target == "/a%2Fb?q=%26"


async def test_a_redirect_is_not_followed(send, receiver):
    async def redirect(_):
        return web.Response(status=307, headers={"Location": "/next"})

    receiver.answer = redirect
    answer = await send()
    assert (answer.status, answer.headers["location"], len(receiver.requests)) == (307, "/next", 1)


async def test_a_proxy_in_the_environment_is_not_used(send, receiver, monkeypatch):
    monkeypatch.setenv("http_proxy", receiver.url)
    monkeypatch.setenv("no_proxy", "")
    await send(f"{receiver.url}/direct")
    assert receiver.requests[0].target == "/direct"


async def test_an_answer_is_limited_after_decompression(send, receiver):
    async def compressed(request):
        return web.Response(
            body=gzip.compress(b"a" * int(request.path[1:])), headers={"Content-Encoding": "gzip"}
        )

    receiver.answer = compressed
    assert len((await send(f"{receiver.url}/{MAX_ANSWER_BYTES}")).text) == MAX_ANSWER_BYTES
    error = await failure(send(f"{receiver.url}/{MAX_ANSWER_BYTES + 1}"))
    assert (error.reason, error.permanent) == ("answer_too_large", True)


async def test_a_silent_receiver_times_out(send, receiver):
    receiver.answer = lambda _: asyncio.Event().wait()
    error = await failure(send(timeout_seconds=0.05))
    assert (error.reason, error.reach, error.permanent) == ("timed_out", "unknown", False)


async def test_a_lost_answer_is_unknown_and_is_not_sent_again(send, receiver):
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    receiver.answer = hang_up
    error = await failure(send(method="PUT"))
    assert (error.reach, len(receiver.requests)) == ("unknown", 1)


async def test_a_call_that_cannot_connect_is_unsent(send, receiver):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        error = await failure(send(f"http://{place}/", allow=[place]))
    assert (error.reach, error.permanent, str(error)) == (
        "unsent",
        False,
        "cannot connect: Connection refused",
    )
    assert (await failure(send(f"https://{receiver.place}/"))).reach == "unsent"


async def test_calls_to_a_name_that_does_not_resolve_share_one_look_up():
    asked = []

    async def resolve(host):
        asked.append(host)
        await asyncio.Event().wait()

    network = Network(Guard(), resolve)
    request = Request(method="POST", url="https://api.test/", headers={}, timeout_seconds=0.05)
    errors = await asyncio.gather(*(failure(network.send(request)) for _ in range(20)))
    await network.close()
    assert (asked, {error.reason for error in errors}) == (["api.test"], {"timed_out"})
