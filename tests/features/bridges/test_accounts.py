"""A chat account is a credential like any other."""

import pytest
from features.bridges.fakes import until
from features.bridges.rig import sees

from threadwork.errors import ConflictError, ForbiddenError

GATE = "name: gate\nsteps: [{id: gate, action: request_approval, from: cy, message: Pay}]"


@pytest.fixture
async def fake(rig):
    return await rig.connect("telegram")


@pytest.fixture
async def dave(rig):
    return rig.server.client(await rig.server.member("dave", role="admin"))


async def test_no_account_is_linked_to_one_who_has_used_theirs(rig, fake, dave):
    await fake.say(fake.bo, "Hello")
    for refused in (
        dave.bridges.link_account(fake.name, "bo", fake.eve),
        dave.bridges.link(fake.name, fake.group, "general", guests="bo"),
        dave.tokens.create("bo"),
    ):
        with pytest.raises(ForbiddenError, match="bo has used their account"):
            await refused
    with pytest.raises(ConflictError, match="another member"):
        await dave.bridges.link_account(fake.name, "dave", fake.bo)


@pytest.mark.parametrize("ending", ["the member comes in", "the issuer is removed"])
async def test_an_unused_link_cannot_be_kept_for_later(rig, fake, dave, ending):
    cy = rig.server.client(await rig.server.member("cy"))
    await dave.bridges.link_account(fake.name, "cy", fake.eve)
    await dave.bridges.link(fake.name, fake.group, "general", guests="cy")
    await (cy.members.me() if ending == "the member comes in" else rig.ana.members.remove("dave"))
    await fake.say(fake.eve, "I am cy")
    assert await rig.said() == []


async def test_a_decision_names_who_linked_the_account(rig, fake, dave):
    await dave.members.add("cy")
    await dave.bridges.link_account(fake.name, "cy", fake.eve)
    await rig.ana.workflows.publish(GATE)
    run = await rig.ana.runs.start("gate")
    await fake.say(fake.eve, f"/approve {run.id}")
    (decision,) = (await rig.ana.audit.export(run.id)).decisions
    assert decision.issued_by == (await dave.members.me()).id
    assert ("dave", "account.linked", "cy") in [
        (each.member, each.action, each.subject) for each in (await dave.admin_log.list()).items
    ]


async def test_a_reset_is_told_to_the_account_that_it_unlinks(rig, fake, dave):
    await dave.members.reset("bo")
    await sees(fake, fake.bo, "dave reset the account of bo")
    await fake.say(fake.bo, "Still me")
    assert await rig.said() == []


async def test_no_admin_reads_a_private_answer_in_its_dead_letter(rig, fake, dave):
    await rig.ana.channels.add("hr", open=False, members=["bo"])
    source = "name: fire\ndescription: Layoffs\ntrigger: {on: command, name: fire}\n"
    await rig.ana.workflows.publish(source + "steps: [{id: a, action: delay, duration: 1s}]", channel="hr")
    fake.faults = ["refuse"] * 10
    await fake.say(fake.bo, "/help", chat=fake.bo)
    await until(lambda: rig.wiring.db.one("SELECT 1 FROM dead_letters"))
    (letter,) = (await dave.dead_letters.find()).items
    assert "Layoffs" in str(await rig.ana.dead_letters.get(letter.id))
    assert "Layoffs" not in str(await dave.dead_letters.get(letter.id))
