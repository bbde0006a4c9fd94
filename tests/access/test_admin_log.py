import msgspec
import pytest

from threadwork.errors import ForbiddenError

FLOW = """
name: flow
trigger: {{on: webhook}}
vars: {{note: x}}
steps: [{{id: nap, action: delay, duration: {}s}}]
"""


async def logged(client, after=0):
    return [each for each in reversed((await client.admin_log.list(limit=1000)).items) if each.number > after]


async def test_it_says_who_changed_what_and_holds_no_secret(server, team):
    dave, start = team.dave, (await logged(team.ana))[-1].number
    eve = await dave.members.invite("eve")
    await dave.members.set_role("eve", "admin")
    await dave.groups.add("ops", ["eve"])
    await dave.groups.remove("ops")
    await dave.channels.join("general", "eve")
    await dave.channels.leave("general", "eve")
    reset = await dave.members.reset("eve")
    await dave.members.remove("eve")
    await dave.secrets.set("Bank-Key", "hunter2-hunter2")
    await dave.secrets.remove("Bank-Key")
    for _ in range(2):
        await dave.workflows.publish(FLOW.format(1), vars={"note": "private-var"})
    await dave.workflows.publish(FLOW.format(2), activate=False)
    await dave.workflows.canary("flow", percent=10)
    await dave.workflows.rollback("flow")
    hook = await dave.hooks.rotate("flow")
    await dave.workflows.transfer("flow", "ana")
    await dave.workflows.deactivate("flow")
    await dave.workflows.delete("flow")
    with pytest.raises(ForbiddenError):
        await dave.members.set_role("bo", "owner")
    entries = await logged(team.ana, start)
    assert {(each.member, each.issued_by, each.operator) for each in entries} == {("dave", "ana", False)}
    assert [f"{each.action} {each.subject}" for each in entries] == [
        "member.added eve", "token.created eve", "member.role_changed eve", "group.joined ops",
        "group.left ops", "group.deleted ops", "channel.left general", "member.reset eve",
        "token.revoked eve", "link.created eve", "member.removed eve", "secret.set bank_key",
        "secret.removed bank_key", "binding.activated flow", "binding.canary flow",
        "binding.rolled_back flow", "hook.rotated flow", "workflow.transferred flow",
        "binding.deactivated flow", "workflow.deleted flow",
    ]  # fmt: skip
    stored = repr(server.host.wiring.db.all("SELECT * FROM admin_log"))
    for secret in (eve.token, reset.link[-64:], hook.secret, "hunter2", "private-var"):
        assert secret not in stored


async def test_admins_read_it_in_pages_back_to_the_operators_first_act(server, team):
    pages = [await team.dave.admin_log.list(limit=3)]
    while pages[-1].next:
        pages.append(await team.dave.admin_log.list(limit=3, cursor=pages[-1].next))
    entries = [each for page in pages for each in page.items]
    assert len(pages) > 2 and entries[::-1] == await logged(team.dave)
    assert (entries[-1].action, entries[-1].subject, entries[-1].operator) == ("member.added", "ana", True)
    narrow = server.client((await team.dave.tokens.create("dave", scopes=["read", "write"])).token)
    for client in (team.bo, narrow):
        with pytest.raises(ForbiddenError):
            await client.admin_log.list()
    assert len(await logged(server.client(await server.other_workspace()))) == 2


async def test_it_does_not_show_a_closed_channel(team):
    start = (await logged(team.ana))[-1].number
    await team.bo.channels.add("layoffs", open=False, members=["cy", "ana"])
    await team.bo.workflows.publish(FLOW.format(1), channel="layoffs")
    outside, inside = [msgspec.json.encode(await logged(each, start)) for each in (team.dave, team.ana)]
    assert b"channel.joined" in outside
    for word in (b"layoffs", b'"cy"'):
        assert word in inside and word not in outside


async def test_the_database_refuses_to_edit_it(server):
    wiring, before = server.host.wiring, await logged(server.operator)
    edits = ["UPDATE admin_log SET subject = 'x'", "DELETE FROM admin_log"]
    for sql in edits + ["TRUNCATE admin_log"] * wiring.db.spans_machines:
        with pytest.raises(Exception, match="cannot be edited"), wiring.db.transaction():
            wiring.db.execute(sql)
    assert await logged(server.operator) == before
