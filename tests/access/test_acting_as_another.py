import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
import msgspec
import pytest
from surfing import Surfer, link_for

from threadwork import skill
from threadwork.errors import ForbiddenError, InvalidError, NotFoundError, UnauthenticatedError
from threadwork.skills.python.function import as_skill
from threadwork.workspace.export_verifier import verify


async def asked(server, client, **keys):
    """Starts a run of one approval, and returns its id and its task's."""
    gate = {"id": "gate", "action": "request_approval", "message": "Pay?", **keys}
    await server.operator.workflows.publish(json.dumps({"name": "pay", "steps": [gate]}))
    run = await client.runs.start("pay")
    return run.id, await client.tasks.of_step(run.id, "gate")


async def texts(client, channel):
    return [event.content for event in (await client.channels.timeline(channel, kinds=[9])).items]


async def notices(client):
    return await texts(client, (await client.channels.direct((await client.members.me()).id)).id)


async def has_ended(client):
    try:
        await client.members.me()
    except UnauthenticatedError:
        return True
    return False


@asynccontextmanager
async def browser(server):
    async with aiohttp.ClientSession(server.url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        yield Surfer(http)


async def manage(surfer, member, act, status=200):
    await surfer.open("admin/members")
    return await surfer.submit(f"manage-form-{member.id}", {"act": act}, status)


def revealed(page):
    return page.html[page.html.index("/app/sign-in/") :][: len("/app/sign-in/") + 64]


async def test_nobody_makes_a_way_in_for_one_who_has_used_their_account(server, team):
    for client in (team.dave, team.ana):
        with pytest.raises(ForbiddenError, match="bo has used their account"):
            await client.tokens.create("bo")
    async with browser(server) as dave:
        await dave.sign_in(await link_for(server, "dave"))
        bo = await team.bo.members.me()
        await manage(dave, bo, "link", 403)
        await dave.open("admin/tokens")
        await dave.submit("add-form", {"member": bo.id}, 403)
    assert (await team.bo.tokens.create("bo")).issued_by == "bo"
    assert (await server.operator.tokens.create("bo")).issued_by == "operator"


async def test_an_invitation_cannot_be_kept_for_later(server, team):
    eve = await team.ana.members.invite("eve")
    kept, operators = await team.dave.tokens.create("eve"), await server.operator.tokens.create("eve")
    async with browser(server) as dave:
        await dave.sign_in(await link_for(server, "cy"))
        await server.operator.members.set_role("cy", "admin")
        link = revealed(await manage(dave, eve, "link"))
        await server.client(eve.token).members.me()
        assert "You are signed in as cy" in (await dave.request("POST", link, 410)).text
    async with browser(server) as elsewhere:
        await elsewhere.request("POST", link, 401)
    assert await has_ended(server.client(kept.token))
    assert not await has_ended(server.client(operators.token))


@pytest.mark.parametrize("kind", ["person", "agent"])
async def test_a_way_in_opens_no_channel_to_its_issuer(team, kind):
    await team.ana.members.add("eve", kind=kind)
    await team.bo.channels.add("hr", open=False, members=["eve"])
    with pytest.raises(ForbiddenError, match="can read what dave cannot"):
        await team.dave.tokens.create("eve")
    await team.bo.channels.join("hr", "dave")
    assert (await team.dave.tokens.create("eve")).issued_by == "dave"


@pytest.mark.parametrize("keys", [{"from": "eve"}, {"from": "bo", "escalate": {"after": "1h", "to": "eve"}}])
async def test_a_way_in_decides_nothing_that_waits(server, team, keys):
    await team.ana.members.add("eve")
    await asked(server, team.dave, **keys)
    with pytest.raises(ForbiddenError, match="asked for an approval"):
        await team.dave.tokens.create("eve")


async def test_evidence_says_who_issued_the_credential_of_each_decision(server, team):
    puppet = server.client((await team.dave.members.invite("eve")).token)
    laundered = server.client((await puppet.tokens.create("eve")).token)
    run, task = await asked(server, team.dave, **{"from": "any", "quorum": 4})
    await team.bo.tasks.decide(task, True)
    await laundered.tasks.decide(task, True)
    await team.cy.channels.post("general", f"/approve {run}")
    await server.operator.tasks.decide(task, True)
    export = await team.ana.audit.export(run)
    names = {each.id: each.name for each in export.members} | {"operator": "operator"}
    assert [
        [names[key] for key in (each.member, each.issued_by, each.vouched_by)] for each in export.decisions
    ] == [
        ["bo", "ana", "ana"],
        ["eve", "eve", "dave"],
        ["cy", "ana", "ana"],
        ["ana", "operator", "operator"],
    ]
    assert names[export.journal[0].fact["by"]["issued_by"]] == "ana"
    assert verify(msgspec.json.encode(export)).status == "succeeded"


async def test_a_reset_ends_every_credential_and_is_told(server, team):
    async with browser(server) as bo, browser(server) as dave:
        await bo.sign_in(await link_for(server, "bo"))
        token = await server.operator.tokens.create("bo")
        await dave.sign_in(await link_for(server, "dave"))
        link = revealed(await manage(dave, await server.client(token.token).members.me(), "reset"))
        await bo.open("inbox", 401)
        assert await has_ended(server.client(token.token))
        await bo.sign_in(link)
        await bo.open("inbox")
    (told,) = await notices(server.host.operator("bo"))
    assert told.startswith("dave reset the account of bo") and told in await notices(team.ana)


async def test_only_an_admin_resets_and_only_an_owner_resets_an_owner(team):
    for refused in (team.bo.members.reset("cy"), team.dave.members.reset("ana")):
        with pytest.raises(ForbiddenError):
            await refused
    with pytest.raises(InvalidError, match="another member"):
        await team.dave.members.reset("dave")


async def test_a_reset_decides_nothing_that_was_waiting(server, team):
    keys = {"from": "bo", "escalate": {"after": "1s", "to": ["bo", "cy"]}}
    run, task = await asked(server, team.dave, **keys)
    bo = server.client((await team.dave.members.reset("bo", token=True)).token)
    assert (await team.cy.tasks.inbox(wait=30)).items and not (await bo.tasks.inbox()).items
    with pytest.raises(ForbiddenError, match="was reset"):
        await bo.tasks.decide(task, True)
    assert (await team.dave.runs.get(run)).status == "waiting"
    assert await bo.tasks.decide((await asked(server, team.dave, **keys))[1], True) == "ok"


async def test_a_reset_opens_no_channel_until_another_of_its_members_agrees(server, team):
    channels = [
        await team.bo.channels.add("hr", open=False, members=["cy"]),
        await team.bo.channels.direct("cy"),
        await team.bo.channels.direct("bo"),
    ]
    for channel in channels:
        await team.bo.channels.post(channel.id, "salaries")
    bo = server.client((await team.dave.members.reset("bo", token=True)).token)
    await bo.channels.direct("cy")
    for channel in channels:
        for refused in (
            texts(bo, channel.id),
            bo.channels.join(channel.id, "bo"),
            team.dave.channels.join(channel.id, "bo"),
        ):
            with pytest.raises(NotFoundError):
                await refused
    assert "salaries" not in await notices(bo)
    with pytest.raises(InvalidError):
        await team.cy.channels.join(channels[1].id, "dave")
    for channel in channels[:2]:
        assert "dave reset the account of bo" in (await texts(team.cy, channel.id))[-1]
    await team.cy.channels.join("hr", "bo")
    async with browser(server) as cy:
        await cy.sign_in(await link_for(server, "cy"))
        await cy.open(f"channels/{channels[1].id}")
        await cy.submit("bring-in-form", {"member": "bo"})
    await server.operator.channels.join(channels[2].id, "bo")
    assert [(await texts(bo, channel.id))[0] for channel in channels] == ["salaries"] * 3


async def test_a_reset_does_not_resolve_a_step_that_was_uncertain(start_server):
    @skill
    async def pay() -> dict:
        await asyncio.Event().wait()

    server = await start_server(skills=[as_skill(pay)])
    bo = server.client(await server.member("bo"))
    await bo.workflows.publish(
        "name: pay\nsteps: [{id: pay, action: run_skill, skill: pay, repeatable: false, timeout: 1s}]"
    )
    run = await bo.runs.start("pay")
    assert (await bo.tasks.inbox(wait=30)).items[0].kind == "uncertain"
    bo = server.client((await server.client().members.reset("bo", token=True)).token)
    with pytest.raises(ForbiddenError, match="was reset"):
        await bo.runs.resolve(run.id, "pay", "done")
    assert (await server.client().runs.resolve(run.id, "pay", "fail")).status == "failed"


async def test_removing_a_member_ends_the_unused_credentials_that_they_issued(server, team):
    used, unused, robot = [
        server.client((await team.dave.members.invite(name, kind=kind)).token)
        for name, kind in (("eve", "person"), ("fay", "person"), ("bot", "agent"))
    ]
    await used.members.me()
    link = (await team.dave.members.reset("bo")).link
    await team.ana.members.remove("dave")
    assert [await has_ended(each) for each in (used, unused, robot)] == [False, True, True]
    async with browser(server) as surfer:
        await surfer.request("POST", link, 401)


@pytest.mark.parametrize("through", ["admin", "payers"])
async def test_an_approver_who_lost_the_role_no_longer_counts(server, team, through):
    for name in ("bo", "cy"):
        await team.ana.members.set_role(name, "admin")
    await team.ana.groups.add("payers", ["ana", "dave", "bo", "cy"])
    run, task = await asked(server, team.ana, **{"from": through, "quorum": 2})
    await team.bo.tasks.decide(task, True)
    for name in ("bo", "cy"):
        await team.ana.members.set_role(name, "member")
    await team.ana.groups.remove("payers", ["bo", "cy"])
    for approved in (True, False):
        with pytest.raises(ForbiddenError, match="lost the role"):
            await team.cy.tasks.decide(task, approved)
    await team.dave.tasks.decide(task, True)
    assert (await team.ana.runs.get(run)).status == "waiting"
    await team.ana.tasks.decide(task, True)
    assert (await team.ana.runs.get(run, wait=30)).steps[0].output["by"] == ["dave", "ana"]


async def test_nobody_becomes_an_approver_after_the_request(server, team):
    await team.ana.groups.add("managers", ["ana"])
    _, task = await asked(
        server, team.dave, **{"from": "bo", "escalate": {"after": "1s", "to": ["managers", "cy"]}}
    )
    await team.dave.groups.add("managers", ["dave"])
    await team.dave.members.remove("cy")
    namesake = server.client((await team.dave.members.invite("Cy")).token)
    assert (await team.ana.tasks.inbox(wait=30)).items
    for client in (team.dave, namesake):
        with pytest.raises(ForbiddenError, match="may not answer"):
            await client.tasks.decide(task, True)
    assert "dave added a new member named Cy" in (await notices(team.ana))[-1]


async def test_an_admin_cannot_make_a_workflow_lend_its_owners_channels(team):
    lending = "name: {}\nsteps: [{{id: peek, action: ask, to: dave, text: Look, related_scopes: [hr]}}]"
    await team.bo.channels.add("hr", open=False)
    await team.bo.workflows.publish("name: theirs\nsteps: [{id: wait, action: delay, duration: 1s}]")
    await team.dave.workflows.publish(lending.format("mine"))
    for refused in (
        team.dave.workflows.publish(lending.format("theirs")),
        team.dave.workflows.transfer("mine", "bo"),
    ):
        with pytest.raises(ForbiddenError, match="only bo may"):
            await refused
    await team.bo.workflows.publish(lending.format("theirs"))
