import pytest
from driving import work
from workflows.teams import HOUR, ON_MESSAGE, say

from threadwork.errors import ForbiddenError, NotFoundError
from threadwork.skills.base import Skill

REMOTE = {"id": "call", "action": "run_skill", "skill": "remote"}


class Remote(Skill):
    """Any skill that is not a Python function."""

    name = "remote"

    async def call(self, arguments, context):
        return {}


@pytest.fixture
async def team(open_team):
    return await open_team(Remote())


async def test_a_member_may_publish_only_what_is_known_to_stay_inside(team):
    await team.publish(work("a"), by="bo")
    await team.publish(REMOTE, name="child")
    for step, cause in (
        ({"id": "call", "action": "call_webhook", "url": "https://hooks.invalid/"}, "uses call_webhook"),
        (REMOTE, "not a Python function"),
        ({**REMOTE, "skill": "unheard-of"}, "no process has loaded"),
        (work("a", undo={"action": "run_skill", "skill": "remote"}), "not a Python function"),
        ({"id": "group", "steps": [REMOTE]}, "not a Python function"),
        ({"id": "sub", "action": "run_workflow", "workflow": "child"}, "its child 'child'"),
    ):
        for publish in (team.publish, team.stage):
            with pytest.raises(ForbiddenError, match=cause):
                await publish(step, by="bo")
    assert (await team.workflows.get("flow")).latest_version == 1


async def test_only_an_admins_workflow_reads_a_queue(team):
    listens = {"on": "queue", "queue": "orders"}
    with pytest.raises(ForbiddenError, match="reads the queue 'orders'"):
        await team.publish(work("a"), by="bo", trigger=listens)
    await team.publish(work("a"), by="cy", trigger=listens)
    with pytest.raises(ForbiddenError, match="reads the queue 'orders'"):
        await team.workflows.transfer("flow", "bo")


async def test_a_member_triggers_an_admins_workflow_which_acts_as_the_admin(team):
    await team.publish(REMOTE, by="cy", trigger=ON_MESSAGE)
    await team.post("go", by="bo")
    assert [(run.status, run.owner) for run in await team.runs()] == [("succeeded", "cy")]


async def test_lost_authority_stops_every_way_of_starting_and_is_told_once_per_loss(team):
    await team.session.members.add("di", role="admin")
    await team.publish(REMOTE, by="cy", trigger=ON_MESSAGE)
    await team.post("before")
    await team.session.members.set_role("cy", "member")
    await team.post("one")
    await team.world.restart()
    await team.post("two", by="ana")
    with pytest.raises(ForbiddenError, match="cy is neither"):
        await team.start()
    assert len(await team.runs()) == 1
    assert await team.misses() == ["forbidden"] * 2
    assert "cy is neither" in (await team.workflows.get("flow")).bindings[0].problem
    assert [len(await team.notices(name)) for name in ("ana", "di", "cy", "bo")] == [1, 1, 1, 0]

    await team.session.members.set_role("cy", "admin")
    await team.post("three")
    await team.session.members.set_role("cy", "member")
    await team.post("four")
    assert (len(await team.runs()), len(await team.notices("cy"))) == (2, 2)


async def test_a_retry_needs_the_owners_authority_too(team):
    await team.publish(REMOTE, work("a", fails=True), by="cy")
    run = await team.start()
    await team.session.members.set_role("cy", "member")
    with pytest.raises(ForbiddenError):
        await team.retry(run)


async def test_a_canary_that_alone_lacks_authority_is_told_once(team):
    await team.publish(say("v1"), by="cy", trigger=ON_MESSAGE)
    await team.stage(REMOTE, by="cy", trigger=ON_MESSAGE)
    await team.workflows.canary("flow", percent=50)
    with pytest.raises(ForbiddenError, match="after the transfer"):
        await team.workflows.transfer("flow", "bo")
    await team.session.members.set_role("cy", "member")
    for _ in range(40):
        await team.post("go")
    assert {run.version for run in await team.runs()} == {1}
    assert len(await team.notices("cy")) == 1


async def test_a_removed_owners_schedule_stops_until_it_is_transferred(team):
    await team.publish(say("tick"), by="bo", trigger={"on": "schedule", "interval": "1h"})
    await team.session.members.remove("bo")
    await team.advance(2 * HOUR)
    (notice,) = await team.notices("ana")
    assert "was removed" in notice
    await team.workflows.transfer("flow", "cy")
    await team.advance(HOUR)
    assert [run.owner for run in await team.runs()] == ["cy"]


async def test_an_owner_who_left_a_closed_channel_learns_nothing_of_it_through_a_filter(team):
    await team.session.channels.add("board", open=False, members=["bo"])
    await team.publish(
        say("x"), by="bo", channel="board", trigger={**ON_MESSAGE, "filter": "int(trigger.text) > 0"}
    )
    await team.session.channels.leave("board", "bo")
    await team.post("merger", by="ana", channel="board")
    (notice,) = await team.notices("bo")
    assert "may not read its channel" in notice and "merger" not in notice
    assert (await team.member("bo").workflows.get("flow")).misses == []


async def test_only_its_owner_and_admins_steer_a_workflow(team):
    await team.publish(say("x"))
    workflows = team.member("bo").workflows
    for act in (
        workflows.activate,
        workflows.rollback,
        workflows.deactivate,
        workflows.pause,
        workflows.unpause,
        workflows.delete,
    ):
        with pytest.raises(ForbiddenError, match="only the owner"):
            await act("flow")
    for attempt in (
        workflows.transfer("flow", "bo"),
        workflows.canary("flow", percent=5),
        team.publish(say("y"), by="bo"),
        workflows.prune(0),
    ):
        with pytest.raises(ForbiddenError):
            await attempt
    assert (await team.member("cy").workflows.pause("flow")).paused


async def test_a_workflow_in_a_closed_channel_is_not_there_for_others(team):
    await team.session.channels.add("board", open=False)
    await team.publish(say("x"), channel="board")
    outsider = team.member("bo")
    assert (await outsider.workflows.list()).items == []
    for ask in (
        outsider.workflows.get,
        outsider.workflows.source,
        outsider.workflows.pause,
        outsider.runs.start,
    ):
        with pytest.raises(NotFoundError):
            await ask("flow")


async def test_a_members_transfer_waits_for_the_heirs_consent(team):
    await team.publish(say("hello"), by="bo", trigger=ON_MESSAGE)
    assert (await team.member("bo").workflows.transfer("flow", "ana")).paused
    await team.post("go")
    with pytest.raises(ForbiddenError):
        await team.member("bo").workflows.unpause("flow")
    assert await team.said() == []
    assert "until you have read it" in (await team.notices("ana"))[0]
    await team.workflows.unpause("flow")
    await team.world.settle()
    assert await team.said() == ["hello"]
