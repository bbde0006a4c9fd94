"""What holds for every request: its shape, its limits, and `Idempotency-Key`."""

import asyncio
import gzip

import pytest
from serving import served

from threadwork.access.idempotency import KEPT_MS
from threadwork.app.config import Server
from threadwork.errors import RateLimitedError
from threadwork.server.limits import Limits
from threadwork.testing.clock import VirtualClock

MESSAGES = "/api/v1/channels/general/messages"
KEY = {"Idempotency-Key": "k"}


async def said(server):
    return [each.content for each in (await server.operator.channels.timeline("general", kinds=[9])).items]


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (b'{"name": "a", "opne": false}', "unknown field `opne`"),
        (b'{"name": "a", "open": "false"}', "$.open"),
        (b"", "missing required field `name`"),
        (b"{", "truncated"),
        (b'{"name": "\xff"}', "utf-8"),
        (b'{"name": "\\ud800"}', "the body"),
    ],
)
async def test_a_bad_body_is_refused_with_its_place(server, body, detail):
    response = await server.request("POST", "/api/v1/channels", data=body)
    assert (response.status, response.value["code"]) == (422, "invalid")
    assert detail in response.value["detail"]


@pytest.mark.parametrize("depth", [200, 100_000])
async def test_deep_nesting_is_refused(server, depth):
    await server.operator.workflows.publish("name: a\nsteps: [{id: a, action: delay, duration: 1h}]")
    body = b'{"input": {"a": ' + b"[" * depth + b"]" * depth + b"}}"
    assert (await server.request("POST", "/api/v1/workflows/a/runs", data=body, headers=KEY)).status == 422


@pytest.mark.parametrize("query", ["limit=0", "limit=1001", "cursor=x", "wait=-1", "wait=nan", "limt=5"])
async def test_a_bad_query_is_refused(server, query):
    assert (await server.request("GET", f"/api/v1/inbox?{query}")).status == 422


async def test_a_broken_workflow_is_answered_with_its_diagnostics(server):
    response = await server.request("POST", "/api/v1/workflows", {"source": "name: a\nstepz: []"})
    assert response.status == 422
    assert ("unknown_key", 2) in [(each["code"], each["line"]) for each in response.value["diagnostics"]]


@pytest.mark.parametrize("chunked", [False, True])
async def test_a_body_may_be_as_large_as_the_limit_and_no_larger(start_server, chunked):
    async def chunks(body):
        yield body

    server = await start_server(max_body_bytes=2000)
    for size, status in [(2000, 201), (2001, 413)]:
        body = b'{"text": "a"}'.ljust(size)
        response = await server.request("POST", MESSAGES, data=chunks(body) if chunked else body)
        assert response.status == status
    assert response.value["code"] == "too_large"


async def test_a_body_is_read_by_its_charset_and_its_compression(start_server):
    server = await start_server(max_body_bytes=2000)
    headers = {"Content-Type": "application/json; charset=iso-8859-15", "Content-Encoding": "gzip"}
    bodies = [gzip.compress('{"text": "5 €"}'.ljust(size).encode("iso-8859-15")) for size in (2000, 2001)]
    taken, refused = [await server.request("POST", MESSAGES, data=body, headers=headers) for body in bodies]
    assert "5 €" in str(taken.value)
    assert (taken.status, refused.status) == (201, 413)


async def test_the_order_is_authenticate_validate_limit_route(start_server):
    server, nowhere = await start_server(member_rate="1/hour"), "/api/v1/channels/nowhere/messages"
    steps = [({}, None), ({}, ""), ({"text": "a"}, ""), ({"text": "a"}, ""), ({}, ""), ({}, None)]
    statuses = [(await server.request("POST", nowhere, body, token=token)).status for body, token in steps]
    assert statuses == [401, 422, 404, 429, 422, 401]


@pytest.mark.parametrize(
    ("noun", "statuses"),
    [
        ("member", [201, 429, 201, 201]),
        ("channel", [429, 201, 201, 201]),
        ("workspace", [429, 429, 429, 201]),
    ],
)
async def test_each_rate_limit_stops_only_its_own(start_server, noun, statuses):
    server = await start_server(**{f"{noun}_rate": "1/hour"})
    for name in ("ops", "dev"):
        await server.operator.channels.add(name)
    bo, cy, olga = await server.member("bo"), await server.member("cy"), await server.other_workspace()
    for name, channel in (("ana", "ops"), ("cy", "dev")):
        await server.operator.channels.join(channel, name)

    def post(token, channel):
        return server.request("POST", f"/api/v1/channels/{channel}/messages", {"text": "a"}, token=token)

    assert (await post("", "general")).status == 201
    others = [await post(*each) for each in [(bo, "general"), ("", "ops"), (cy, "dev"), (olga, "general")]]
    assert [each.status for each in others] == statuses
    refused = others[statuses.index(429)]
    assert 3000 < int(refused.headers["Retry-After"]) <= 3600 and noun in refused.value["detail"]


def test_a_member_gets_a_hundred_requests_a_second():
    now_ns = 0
    limits = Limits(Server(), lambda: now_ns)
    for allowed in (100, 1, 1):
        for _ in range(allowed):
            limits.spend(workspace="w", member="m")
        with pytest.raises(RateLimitedError):
            limits.spend(workspace="w", member="m")
        now_ns += 10_000_000


async def test_requests_under_one_key_are_done_once_even_at_the_same_moment(server):
    answers = await asyncio.gather(
        *(server.request("POST", MESSAGES, {"text": "a"}, headers=KEY) for _ in "12345")
    )
    assert [(each.status, each.value) for each in answers] == [(201, answers[0].value)] * 5
    assert (await server.request("POST", MESSAGES, {"text": "b"}, headers=KEY)).status == 409
    await server.request("POST", MESSAGES, {"text": "b"}, headers=KEY, token=await server.member("bo"))
    assert await said(server) == ["a", "b"]


async def test_a_refused_request_leaves_its_key_free(server):
    assert (await server.request("POST", MESSAGES, {"text": "a", "reply_to": "0"}, headers=KEY)).status == 404
    assert (await server.request("POST", MESSAGES, {"text": "a"}, headers=KEY)).status == 201


async def test_a_request_whose_key_cannot_be_stored_is_not_done(server):
    server.host.wiring.db.execute(
        "CREATE TRIGGER full BEFORE INSERT ON answered_requests BEGIN SELECT RAISE(ABORT, 'full'); END"
    )
    assert (await server.request("POST", MESSAGES, {"text": "a"}, headers=KEY)).status >= 500
    assert await said(server) == []


async def test_a_key_outlives_a_restart_and_not_a_day(tmp_path):
    clock = VirtualClock()
    for later_ms, count in [(0, 1), (KEPT_MS - 1, 1), (1, 2)]:
        clock.jump_to(clock.now() + later_ms)
        async with served(tmp_path, options={"clock": clock, "alone": True}) as server:
            await server.request("POST", MESSAGES, {"text": "a"}, headers=KEY)
            assert len(await said(server)) == count


@pytest.mark.parametrize(("path", "body"), [("members", {"name": "bo"}), ("tokens", {})])
async def test_a_token_is_given_again_and_never_stored(server, path, body):
    first, second = [await server.request("POST", f"/api/v1/{path}", body, headers=KEY) for _ in "12"]
    assert first.value == second.value
    stored = b"".join(each.read_bytes() for each in server.host.options.folder.glob("threadwork.db*"))
    assert first.value["id"].encode() in stored and first.value["token"].encode() not in stored


async def test_every_post_gives_its_first_answer_again(server):
    async def twice(path, body=None):
        key = {"Idempotency-Key": path}
        first, second = [await server.request("POST", f"/api/v1/{path}", body, headers=key) for _ in "12"]
        assert first.status < 300 and (first.status, first.value) == (second.status, second.value), path
        return first.value

    source = """
    name: a
    steps:
      - {id: ask, action: ask, to: ana, text: a}
      - {id: gate, action: request_approval, from: ana, message: a}
      - {id: signal, action: wait_for_event, event: go}
      - {id: rest, action: delay, duration: 1h}
    """
    await twice("members", {"name": "bo", "token": False})
    await twice("groups", {"name": "crew", "members": ["bo"]})
    await twice("channels", {"name": "ops"})
    await twice("channels/ops/members", {"member": "bo"})
    await twice("workflows", {"source": source})
    run = (await twice("workflows/a/runs"))["id"]
    tasks = server.operator.tasks
    await twice(f"tasks/{await tasks.of_step(run, 'ask')}/callback", {"key": "k", "output": {}})
    await twice(f"approvals/{await tasks.of_step(run, 'gate')}", {"decision": "approve"})
    await twice(f"runs/{run}/events", {"event": "go"})
    for path in (f"runs/{run}/cancel", f"runs/{run}/retry", "workflows/a/pause", "workflows/a/deactivate"):
        await twice(path)


async def test_many_held_requests_are_all_answered_by_one_message(server):
    client = server.client()
    held = asyncio.gather(*(client.channels.timeline("general", kinds=[9], wait=50) for _ in range(50)))
    while server.service.all_long_polls < 50:
        await server.request("GET", "/healthz")
    await client.channels.add("unrelated")
    posted = await client.channels.post("general", "now")
    assert [page.items for page in await held] == [[posted]] * 50
