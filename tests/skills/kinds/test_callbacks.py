from contextlib import AsyncExitStack

import aiohttp
import pytest

from threadwork.server.listener import Address, Listener, listening
from threadwork.server.service import Service

pytestmark = pytest.mark.parametrize("executor", ["local", "temporal"])


@pytest.fixture
async def send(rig, service):
    """Posts to a callback. The server is not the engine that makes the call."""
    listener = Listener(Address())
    await rig.open(f"""
        kind = "http"
        url = "{service.url}"
        headers = {{X-Key = "{{{{ secrets.key }}}}"}}
        callback_base = "{listener.url}/"
    """)
    service.answers = [service.reply(202)]
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(listening(Service(await rig.another("visitor")), listener))
        client = await stack.enter_async_context(aiohttp.ClientSession())

        async def send(url, body):
            async with client.post(url, json=body) as response:
                answer = await response.json()
                return response.status, answer.get("result") or answer["code"]

        yield send


async def callback_url(service):
    return (await service.arrivals.get()).headers["Threadwork-Callback-Url"]


async def test_the_first_answer_wins(rig, service, send):
    run, url = await rig.start(), await callback_url(service)
    assert await send(url, {"progress": "half way"}) == (200, "ok")
    await rig.until(run, lambda step: step.progress == "half way")
    assert await send(url, {"output": {"a": 1, "b": 2}}) == (200, "ok")
    assert (await rig.end(run)).output == {"a": 1, "b": 2}
    assert await send(url, {"output": {"b": 2, "a": 1}}) == (200, "replayed")
    assert await send(url, {"output": {"a": 2}}) == (409, "conflict")


async def test_an_answer_given_while_the_engine_is_down_is_taken_up(rig, service, send):
    run, url = await rig.start(), await callback_url(service)
    await rig.until(run, lambda step: step.progress)
    await rig.crash()
    assert await send(url, {"output": {"echo": "s3cret-value"}}) == (200, "ok")
    await rig.open()
    assert (await rig.end(run)).output == {"echo": "[secret]"}
    assert len(service.requests) == 1


async def test_an_answer_may_come_before_the_202(rig, service, send):
    async def answer_first(request):
        await send(request.headers["Threadwork-Callback-Url"], {"output": {"early": True}})
        return await service.reply(202)(request)

    service.answers = [answer_first]
    assert (await rig.call()).output == {"early": True}


async def test_the_service_may_still_answer_at_once(rig, service, send):
    service.answers = [{"now": True}]
    assert (await rig.call()).output == {"now": True}
    assert await send(await callback_url(service), {"output": {}}) == (410, "closed")


async def test_each_attempt_has_a_url_of_its_own(rig, service, send):
    run, first = await rig.start(attempts=3), await callback_url(service)
    await send(first, {"error": "busy"})
    second = await callback_url(service)
    assert await send(first, {"output": {}}) == (409, "conflict")
    await send(second, {"error": "no such item", "permanent": True})
    step = await rig.end(run)
    assert (step.attempts, step.message) == (2, "the service failed: no such item")


async def test_what_cannot_count_is_refused(rig, service, send):
    run, url = await rig.start(), await callback_url(service)
    for body in ({}, {"outptu": {}}, {"output": {}, "error": "x"}, {"output": 3}, []):
        assert await send(url, body) == (422, "invalid")
    assert await send(url + "x", {"output": {}}) == (404, "not_found")
    await rig.session.runs.cancel(run)
    assert await send(url, {"output": {}}) == (410, "closed")
