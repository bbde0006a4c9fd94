"""What a removal or a demotion strands, and handing it on, through the API."""

import pytest

from threadwork.errors import ConflictError, ForbiddenError, StaleError

CALLER = "name: caller\nsteps: [{id: call, action: call_webhook, url: 'https://example.org/'}]"
QUIET = "name: quiet\nsteps: [{id: say, action: send_message, text: hi}]"


@pytest.fixture
async def team(server):
    """A client for each of them. The operator let them all in."""
    clients = {}
    for name, role in {"adi": "admin", "bo": "admin", "cy": "member", "dee": "member"}.items():
        clients[name] = server.client((await server.operator.members.invite(name, role=role)).token)
    return clients


async def gate(server, *terms, channel="general"):
    steps = ", ".join(
        f"{{id: gate{number or ''}, action: request_approval, message: Go?, {each}}}"
        for number, each in enumerate(terms)
    )
    await server.operator.workflows.publish(f"name: gated\nchannel: {channel}\nsteps: [{steps}]")
    run = await server.operator.runs.start("gated")
    return run.id, await server.operator.tasks.of_step(run.id, "gate")


async def test_workflows_are_listed_and_handed_on(server, team):
    adi = team["adi"]
    for source in (CALLER, QUIET):
        await team["bo"].workflows.publish(source)
    assert [each.name for each in (await adi.members.stranded("bo")).items] == ["caller", "quiet"]
    (item,) = (await adi.members.stranded("bo", role="member")).items
    assert (item.name, item.heirs) == ("caller", ["ana", "adi"])
    with pytest.raises(ForbiddenError, match="could not run"):
        await adi.members.set_role("bo", "member", heirs={item.id: "cy"})
    assert (await team["bo"].members.me()).role == "admin"
    await adi.members.set_role("bo", "member", heirs={item.id: "adi"})
    caller = await adi.workflows.get("caller")
    assert (caller.owner, caller.bindings[0].problem) == ("adi", None)


async def test_a_stand_in_decides_and_the_log_and_the_journal_say_so(server, team):
    adi = team["adi"]
    run, task = await gate(server, "from: [bo, cy], quorum: 2")
    await team["bo"].tasks.decide(task, True)
    assert [(each.id, each.run) for each in (await adi.members.stranded("bo")).items] == [(task, run)]
    await adi.members.remove("bo", heirs={task: "dee"})
    await team["cy"].tasks.decide(task, True)
    assert [each.id for each in (await team["dee"].tasks.inbox()).items] == [task]
    await team["dee"].tasks.decide(task, True)
    assert (await adi.runs.get(run, wait=30)).steps[0].output["by"] == ["cy", "dee"]
    (entry,) = [each for each in (await adi.admin_log.list()).items if each.action == "task.handed_on"]
    assert (entry.member, entry.subject, entry.details["to"]) == ("adi", "bo", "dee")
    assert "handed_on" in str(await server.operator.runs.journal(run))


async def test_only_what_is_left_with_too_few_is_stranded(server, team):
    await gate(server, "from: [bo, cy]")
    _, by_role = await gate(server, "from: admin, quorum: 3")
    _, by_name = await gate(server, "from: bo")
    members = team["adi"].members
    assert [each.id for each in (await members.stranded("bo")).items] == [by_role, by_name]
    assert [each.id for each in (await members.stranded("bo", role="member")).items] == [by_role]
    with pytest.raises(ConflictError, match="no workflow or task"):
        await members.set_role("bo", "member", heirs={by_name: "cy"})


@pytest.mark.parametrize("terms", [["from: [bo, cy], quorum: 2"], ["from: bo", "from: adi"]])
async def test_an_admin_gains_no_second_vote(server, team, terms):
    adi = team["adi"]
    await adi.members.invite("early")
    await server.operator.members.add("unused")
    await server.operator.members.add("robot", kind="agent")
    _, task = await gate(server, *terms)
    await team["bo"].members.invite("late")
    await team["bo"].tokens.create("unused")
    await adi.members.reset("dee")
    (item,) = (await adi.members.stranded("bo")).items
    for heir in ("adi", "early", "late", "unused", "dee", "robot"):
        assert heir not in item.heirs
        with pytest.raises(ForbiddenError, match=f"cannot go to {heir}"):
            await adi.members.remove("bo", heirs={task: heir})


async def invited_admin(server, inviter, name):
    return server.client((await inviter.members.invite(name, role="admin")).token)


async def test_an_account_made_meanwhile_hands_no_approval_to_its_maker(server, team):
    _, task = await gate(server, "from: bo")
    double = await invited_admin(server, team["adi"], "double")
    with pytest.raises(ForbiddenError, match="double was given a way in while it waited"):
        await double.members.remove("bo", heirs={task: "adi"})


async def test_an_admin_gains_no_second_vote_through_earlier_accounts(server, team):
    adi = team["adi"]
    double = await invited_admin(server, adi, "double")
    await adi.members.invite("sibling")
    await double.members.invite("grandchild")
    _, task = await gate(server, "from: bo", "from: adi")
    for appointer, heir in ((double, "adi"), (double, "sibling"), (adi, "grandchild")):
        with pytest.raises(ForbiddenError, match="could act as both"):
            await appointer.members.remove("bo", heirs={task: heir})
    await double.members.remove("bo", heirs={task: "cy"})


async def test_a_requester_who_may_not_decide_appoints_no_account_of_their_making(server, team):
    adi = team["adi"]
    await adi.members.invite("early")
    await gate(server, "from: bo, exclude_requester: true")
    task = await server.operator.tasks.of_step((await adi.runs.start("gated")).id, "gate")
    with pytest.raises(ForbiddenError, match="whoever started the run"):
        await adi.members.remove("bo", heirs={task: "early"})
    await adi.members.remove("bo", heirs={task: "cy"})


async def test_a_closed_channel_stays_closed(server, team):
    await server.operator.channels.add("board", open=False, members=["bo", "cy"])
    run, task = await gate(server, "from: bo", channel="board")
    outside = await team["adi"].members.stranded("bo")
    assert (outside.items, outside.hidden) == ([], 1)
    with pytest.raises(ConflictError):
        await team["adi"].members.remove("bo", heirs={task: "cy"})
    with pytest.raises(ForbiddenError, match="may not read"):
        await server.operator.members.remove("bo", heirs={task: "adi"})
    await server.operator.members.remove("bo", heirs={task: "cy"})
    assert run not in str(await team["adi"].admin_log.list())


async def test_a_task_is_handed_on(server, team):
    await server.operator.workflows.publish("name: asks\nsteps: [{id: ask, action: ask, to: cy, text: Why?}]")
    run = await server.operator.runs.start("asks")
    task = await server.operator.tasks.of_step(run.id, "ask")
    await team["adi"].members.remove("cy", heirs={task: "adi"})
    await team["adi"].tasks.reply(task, "key", output={"why": "so"})
    assert (await server.operator.runs.get(run.id, wait=30)).status == "succeeded"


async def test_a_removal_is_refused_if_more_depends_on_the_member_than_was_shown(server, team):
    shown = await team["adi"].members.stranded("bo")
    await gate(server, "from: bo")
    with pytest.raises(StaleError, match="what depends on bo"):
        await team["adi"].if_match(shown.revision).members.remove("bo")
