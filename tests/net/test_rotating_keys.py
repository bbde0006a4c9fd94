"""Standard Webhooks' own library is the receiver. It knows the address of the public keys, and its own id."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiohttp import web
from serving import served, start_server
from standardwebhooks import webhooks
from standardwebhooks.webhooks import Webhook, WebhookAsymmetric, WebhookVerificationError
from waiting import until

from threadwork.app.config import load_config
from threadwork.app.operator.keys import rotate_keys
from threadwork.errors import ConfigError
from threadwork.testing.clock import VirtualClock

__all__ = ["start_server"]

LIFETIME_MS = 15 * 60_000
START_MS = 2_100_000 * LIFETIME_MS


@pytest.fixture
def clock(monkeypatch):
    """The library reads it too, so it checks each timestamp."""
    clock = VirtualClock(START_MS)

    class Virtual(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(clock.now() / 1000, UTC)

    monkeypatch.setattr(webhooks, "datetime", Virtual)
    return clock


@pytest.fixture
def options(clock, receiver, tmp_path):
    return {"clock": clock, "config": configured(tmp_path, "15m", f'[egress]\nallow = ["{receiver.place}"]')}


@pytest.fixture
def host_id(receiver):
    return f"127/0/0/1:{receiver.port}"


def configured(folder, lifetime, more=""):
    (path := folder / "threadwork.toml").write_text(f'[webhooks]\nkey_lifetime = "{lifetime}"\n{more}')
    return load_config(path)


def verifies(request, endpoint, keys):
    try:
        WebhookAsymmetric(endpoint, keys).verify(request.body, dict(request.headers))
    except WebhookVerificationError:
        return False
    return True


async def keys(server, query=""):
    answer = await server.request("GET", f"/webhook-keys{query}", token=None)
    return [each["key"] for each in answer.value["keys"]]


async def set_up(server, receiver):
    """A run then makes one call, and one event. Returns the subscription."""
    call = {"id": "call", "action": "call_webhook", "url": f"{receiver.url}/call", "json": {"text": "café"}}
    await server.operator.workflows.publish(json.dumps({"name": "flow", "steps": [call]}))
    return await server.operator.subscriptions.add(f"{receiver.url}/event", types=["run.succeeded"])


async def deliveries(server, receiver, clock):
    receiver.requests.clear()
    await server.operator.runs.start("flow", {})
    await until(lambda: not clock.ring_next(clock.now()) and len(receiver.requests) == 2, seconds=20)
    await until(lambda: not server.host.wiring.db.value("SELECT count(*) FROM deliveries"))
    return sorted(receiver.requests, key=lambda each: each.target)


async def test_a_receiver_verifies_calls_and_events_across_two_rotations(
    start_server, receiver, clock, options, host_id
):
    server = await start_server(options=options)
    added, workspace = await set_up(server, receiver), server.operator.access.workspace
    of_events, used = f"?subscription={added.id}", []
    for_calls, for_events = await keys(server), await keys(server, of_events)
    for period in range(3):
        clock.jump_to(START_MS + period * LIFETIME_MS)
        sent, event = await deliveries(server, receiver, clock)
        for request, own, held in ((sent, host_id, for_calls), (event, added.id, for_events)):
            assert verifies(request, own, held)  # With keys fetched a whole lifetime ago.
            assert not verifies(request, "other/example", held)
            used += [key for key in held if verifies(request, own, [key])]
        assert not verifies(sent, host_id, for_events) and not verifies(event, added.id, for_calls)
        for_calls, for_events = (
            await keys(server, f"?workspace={workspace.id}"),
            await keys(server, of_events),
        )
    assert len({*used}) == len(used) == 6
    assert Webhook(added.secret).verify(event.body, dict(event.headers))["type"].endswith("run.succeeded")
    sent.body += " "
    assert not verifies(sent, host_id, for_calls)
    for query in (f"?workspace={workspace.name}", "?subscription=0123", "?subscription=a-b"):
        assert (await server.request("GET", f"/webhook-keys{query}", token=None)).status == 404


async def test_the_manuals_receiver_verifies_a_call(start_server, receiver, clock, options, host_id):
    page = (Path(__file__).parents[2] / "docs/reference/calls.md").read_text()
    (example,) = re.findall(r"(?s)```python\n(from standardwebhooks.*?)```", page)
    exec(example.replace("api/example/com", host_id), defined := {})
    server = await start_server(options=options)
    await set_up(server, receiver)
    sent, _ = await deliveries(server, receiver, clock)
    listed = (await server.request("GET", "/webhook-keys", token=None)).value
    defined["verify"](listed, dict(sent.headers), sent.body.encode())
    with pytest.raises(WebhookVerificationError):
        defined["verify"](listed, dict(sent.headers), b"{}")


async def test_a_key_lasts_as_long_as_what_it_signed_and_a_cached_list_is_enough(
    start_server, receiver, clock, options, host_id
):
    server, end_ms = await start_server(options=options), START_MS + LIFETIME_MS
    await set_up(server, receiver)
    clock.jump_to(end_ms - 1000)
    sent, _ = await deliveries(server, receiver, clock)
    answer = await server.request("GET", "/webhook-keys", token=None)
    following, current = answer.value["keys"]
    assert {*current} == {"key", "signs_from", "expires_at"} and verifies(sent, host_id, [current["key"]])
    clock.jump_to(end_ms + 299_000)
    assert verifies(sent, host_id, await keys(server))
    clock.jump_to(end_ms + 300_000)
    assert (await keys(server))[1:] == [following["key"]]
    cached_ms = int(answer.headers["Cache-Control"].removeprefix("public, max-age=")) * 1000
    assert cached_ms + LIFETIME_MS // 2 < LIFETIME_MS


@pytest.mark.parametrize("target", ["/call", "/event"])
async def test_a_retry_after_a_restart_and_two_rotations_is_signed_anew(
    tmp_path, receiver, clock, options, host_id, target
):
    def tries():
        return [each for each in receiver.requests if each.target == target]

    async def answer(request):
        is_first = request.path == target and len(tries()) == 1
        return web.Response(status=503, headers={"Retry-After": "600"}) if is_first else web.Response()

    receiver.answer = answer
    async with served(tmp_path / "data", options=options) as server:
        added = await set_up(server, receiver)
        own, query = (host_id, "") if target == "/call" else (added.id, f"?subscription={added.id}")
        await server.operator.runs.start("flow", {})
        await until(lambda: not clock.ring_next(clock.now()) and tries(), seconds=20)
        old = await keys(server, query)
        assert verifies(tries()[0], own, old)
    clock.jump_to(START_MS + 2 * LIFETIME_MS)
    async with served(tmp_path / "data", options=options) as server:
        assert (await keys(server, query))[-1] == old[0]  # That of the period between.
        await until(lambda: not clock.ring_next(clock.now()) and len(tries()) == 2, seconds=20)
        first, retry = tries()
        assert verifies(retry, own, await keys(server, query)) and not verifies(retry, own, old)
        assert first.headers["webhook-id"] == retry.headers["webhook-id"]


async def test_two_servers_agree_and_only_a_leak_replaces_the_keys(
    start_server, receiver, clock, options, host_id
):
    one, other = await start_server(options=options), await start_server(options=options)
    old = await keys(other)
    await set_up(one, receiver)
    await rotate_keys(one.host, one.operator.access)
    assert verifies((await deliveries(one, receiver, clock))[0], host_id, old) and await keys(other) == old
    await rotate_keys(one.host, one.operator.access, leaked=True)
    new = await keys(other)
    assert not {*new} & {*old} and verifies((await deliveries(one, receiver, clock))[0], host_id, new)


async def test_without_a_lifetime_the_address_says_how_to_set_one(start_server):
    answer = await (await start_server()).request("GET", "/webhook-keys", token=None)
    assert answer.status == 404 and "key_lifetime" in str(answer.value)


@pytest.mark.parametrize("lifetime", ["899s", "86401s", "soon"])
def test_a_lifetime_is_from_15_minutes_to_24_hours(tmp_path, lifetime):
    assert configured(tmp_path, "24h").webhooks.key_lifetime_ms == 86_400_000
    with pytest.raises(ConfigError, match=r":2: webhooks\.key_lifetime: "):
        configured(tmp_path, lifetime)
