"""What a token, a role and a task each let a member do."""

import asyncio

import pytest

from threadwork.errors import ForbiddenError, NotFoundError, UnauthenticatedError
from threadwork.testing.clock import VirtualClock

RESEARCH = """
apiVersion: loop.plan/v1
name: research
channel: desk
graph:
  entry: {nodeId: read, port: in}
  nodes:
    - id: read
      type: send_message
      sendMessage:
        scope: desk
        text: Read the archive
        responder: scout
        completion: callback
        relatedScopes: [archive]
    - {id: done, type: end, end: {outcome: succeeded}}
  edges:
    - {id: finish, source: {nodeId: read, port: completed}, target: {nodeId: done, port: in}}
"""


def gated(text, channel="general"):
    return f"""
    name: gated
    channel: {channel}
    steps:
      - {{id: gate, action: request_approval, from: bo, message: May I}}
      - {{id: say, action: send_message, text: {text}}}
    """


async def test_a_version_published_while_a_run_waits_does_not_change_the_run(server):
    ana, bo = server.client(), server.client(await server.member("bo"))
    first = await ana.workflows.publish(gated("old"))
    waiting = await ana.runs.start("gated")
    await ana.workflows.publish(gated("new"))
    assert await ana.runs.get(waiting.id) == waiting
    later = await ana.runs.start("gated")
    for run in (waiting, later):
        await bo.tasks.decide(await bo.tasks.of_step(run.id, "gate"), True)
    ended = await ana.runs.get(waiting.id, wait=30)
    assert (ended.status, ended.version, ended.digest) == ("succeeded", 1, first.digest)
    said = [each.content for each in (await ana.channels.timeline("general", kinds=[9])).items]
    assert [text for text in said if text in ("old", "new")] == ["old", "new"]


async def test_a_decision_is_answered_with_the_status_of_its_verdict(server):
    bo = await server.member("bo")
    await server.operator.workflows.publish(gated("yes"))
    runs = [await server.operator.runs.start("gated") for _ in "12"]
    live, closed = [await server.operator.tasks.of_step(run.id, "gate") for run in runs]
    await server.operator.runs.cancel(runs[1].id)
    for task, token, decision, expected in [
        (live, "", "approve", (403, "forbidden")),
        (live, bo, "maybe", (422, "invalid")),
        (live, bo, "approve", (200, "ok")),
        (live, bo, "approve", (200, "replayed")),
        (live, bo, "reject", (409, "conflict")),
        (closed, bo, "approve", (410, "closed")),
    ]:
        got = await server.request("POST", f"/api/v1/approvals/{task}", {"decision": decision}, token=token)
        assert (got.status, got.value.get("result") or got.value["code"]) == expected


async def test_a_run_in_a_closed_channel_shows_an_outsider_only_their_task(server):
    ana = server.client()
    bo, cy = server.client(await server.member("bo")), server.client(await server.member("cy", role="admin"))
    await ana.channels.add("desk", open=False)
    await ana.workflows.publish(gated("yes", "desk"))
    run = await ana.runs.start("gated")
    seen = await bo.runs.get(run.id)
    assert (seen.status, seen.channel, [step.id for step in seen.steps]) == ("waiting", "", ["gate"])
    assert await bo.tasks.of_step(run.id, "gate") == await ana.tasks.of_step(run.id, "gate")
    assert (await bo.runs.find()).items == []
    for act in (bo.runs.journal(run.id), bo.runs.plan(run.id), bo.audit.export(run.id)):
        with pytest.raises(NotFoundError):
            await act
    assert (await cy.runs.find()).items == []
    with pytest.raises(NotFoundError):
        await cy.runs.get(run.id)
    assert (await cy.runs.cancel(run.id)).steps == []


async def test_related_scopes_are_lent_for_reading_while_the_task_is_open(server):
    ana, scout = server.client(), server.client(await server.member("scout", kind="agent"))
    await ana.channels.add("desk", open=False, members=["scout"])
    await ana.channels.add("archive", open=False)
    note = await ana.channels.post("archive", "a note")
    await ana.workflows.publish(RESEARCH)
    await ana.runs.start("research")
    (task,) = (await scout.tasks.inbox(wait=30)).items
    assert (await scout.channels.timeline(*task.related_scopes, kinds=[9])).items == [note]
    for act in (scout.channels.post("archive", "mine"), scout.channels.join("archive", "scout")):
        with pytest.raises(ForbiddenError):
            await act
    await scout.tasks.reply(task.id, "k", output={})
    with pytest.raises(NotFoundError):
        await scout.channels.timeline("archive")


async def test_a_direct_channel_is_closed_even_to_the_owner(server):
    bo, cy = [server.client(await server.member(name)) for name in ("bo", "cy")]
    direct = await bo.channels.direct("cy")
    message = await bo.channels.post(direct.id, "between us")
    assert (await cy.channels.timeline((await cy.channels.direct("bo")).id, kinds=[9])).items == [message]
    with pytest.raises(NotFoundError):
        await server.client().channels.timeline(direct.id)


async def test_a_token_makes_none_that_is_wider_or_outlives_it(start_server):
    clock = VirtualClock()
    server = await start_server(options={"clock": clock, "alone": True})
    made = await server.client().tokens.create("ana", scopes=["read", "write"], expires_in_ms=1000)
    narrow = server.client(made.token)
    for act in (
        narrow.tokens.create("ana", scopes=["ADMIN"]),
        narrow.tokens.create("ana", expires_in_ms=1001),
        narrow.members.add("bo"),
    ):
        with pytest.raises(ForbiddenError):
            await act
    child = await narrow.tokens.create("ana")
    assert (child.scopes, child.expires_at) == (made.scopes, made.expires_at)
    clock.jump_to(clock.now() + 999)
    assert (await narrow.members.me()).name == "ana"
    clock.jump_to(clock.now() + 1)
    with pytest.raises(UnauthenticatedError):
        await narrow.members.me()


async def test_an_admin_cannot_become_an_owner(server):
    admin = server.client(await server.member("bo", role="admin"))
    for act in (
        admin.members.set_role("bo", "owner"),
        admin.members.invite("cy", role="owner"),
        admin.tokens.create("ana"),
        admin.members.remove("ana"),
    ):
        with pytest.raises(ForbiddenError):
            await act


async def test_revoking_a_token_ends_its_wait(server):
    token = await server.operator.tokens.create("ana")
    waiting = asyncio.create_task(server.client(token.token).tasks.inbox(wait=50))
    while not server.service.all_long_polls:
        await server.request("GET", "/healthz")
    await server.operator.tokens.revoke(token.id)
    with pytest.raises(UnauthenticatedError):
        await waiting


async def test_a_token_without_the_admin_scope_brings_in_no_workflow_that_calls_out(server):
    narrow = server.client((await server.operator.tokens.create("ana", scopes=["read", "write"])).token)
    calling = f"name: flow\nsteps: [{{id: a, action: call_webhook, url: '{server.url}'}}]"
    await narrow.workflows.publish(
        "name: flow\ntrigger: {on: webhook}\nsteps: [{id: a, action: delay, duration: 1}]"
    )
    await server.client().workflows.publish(calling + "\ntrigger: {on: webhook}", activate=False)
    for act in (
        narrow.workflows.publish(calling),
        narrow.workflows.publish(calling, activate=False),
        narrow.workflows.activate("flow"),
        narrow.workflows.canary("flow", percent=50),
    ):
        with pytest.raises(ForbiddenError, match="lacks the scope 'admin'"):
            await act
    assert (await narrow.workflows.get("flow")).latest_version == 2
    assert (await narrow.workflows.source("flow")).version == 1


async def test_a_token_without_the_admin_scope_steers_nothing_of_another_member(server):
    narrow = server.client((await server.operator.tokens.create("ana", scopes=["read", "write"])).token)
    bo = server.client(await server.member("bo"))
    source = "name: flow\ntrigger: {on: webhook}\nsteps: [{id: a, action: delay, duration: 1h}]"
    await bo.workflows.publish(source)
    run = await bo.runs.start("flow")
    for act in (
        narrow.workflows.publish(source.replace("1h", "2h")),
        narrow.workflows.delete("flow"),
        narrow.hooks.get("flow"),
        narrow.runs.cancel(run.id),
        narrow.runs.resolve(run.id, "a", "fail"),
    ):
        with pytest.raises(ForbiddenError, match="lacks the scope 'admin'"):
            await act
    assert (await server.client().runs.cancel(run.id)).status == "cancelled"


async def test_a_lent_channel_cannot_be_bound_to(server):
    ana, scout = server.client(), server.client(await server.member("scout", kind="agent", role="admin"))
    await ana.channels.add("desk", open=False, members=["scout"])
    await ana.channels.add("archive", open=False)
    await ana.workflows.publish(RESEARCH)
    await ana.runs.start("research")
    with pytest.raises(ForbiddenError, match="only lent"):
        await scout.workflows.activate("research", channel="archive")
