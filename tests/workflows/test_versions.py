import pytest
from driving import work
from workflows.teams import DAY, GATE, HOUR, ON_MESSAGE, ON_WEBHOOK, say

from threadwork.app.config import Config, Resource
from threadwork.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError

CHILD = {"id": "sub", "action": "run_workflow", "workflow": "child"}


async def active(team):
    return (await team.workflows.get("flow")).active_version


async def test_the_same_meaning_makes_no_new_version(team):
    first = await team.publish(say("hi"))
    spelt_otherwise = "# A comment.\nsteps:\n  - {text: hi, action: send_message, id: say}\nname: flow\n"
    again = await team.workflows.publish(spelt_otherwise, activate=False)
    assert (again.version, again.digest, again.new, again.active) == (1, first.digest, False, True)
    assert [(await team.publish(say(text))).version for text in ("hi", "ho", "hi")] == [1, 2, 1]
    assert (await team.workflows.get("flow")).bindings[0].revision == 3


async def test_a_version_published_while_a_run_waits_does_not_change_that_run(team):
    await team.publish(say("old child"), name="child")
    await team.publish(GATE, say("old {{ vars.env }}"), CHILD, vars={"env": "test"})
    waiting = await team.start()
    await team.publish(say("new child"), name="child")
    await team.publish(
        say("new {{ vars.env }}"), CHILD, vars={"env": "test"}, options={"vars": {"env": "live"}}
    )
    await team.world.restart()
    await team.approve(waiting, "gate")
    await team.start()
    assert await team.said() == ["old test", "old child", "new live", "new child"]


async def test_a_new_child_makes_a_new_version_of_an_unchanged_parent(team):
    for text in ("one", "two"):
        await team.publish(say(text), name="child")
        await team.publish(CHILD)
    assert [v.children for v in (await team.workflows.get("flow")).versions] == [{"child": 2}, {"child": 1}]


async def test_a_version_acts_only_once_it_is_activated(team):
    for text in ("v1", "v2"):
        assert not (await team.stage(say(text), trigger=ON_MESSAGE)).active
        await team.post("go")
        await team.workflows.activate("flow")
    await team.post("go")
    assert await team.said() == ["v1", "v2"]
    with pytest.raises(NotFoundError, match="its latest is 2"):
        await team.workflows.activate("flow", 2**70)


async def test_each_rollback_goes_one_activation_further_back(team):
    for text in ("v1", "v2", "v3"):
        await team.publish(say(text))
    assert [(await team.workflows.rollback("flow")).active_version for _ in range(2)] == [2, 1]
    with pytest.raises(ConflictError, match="nothing earlier"):
        await team.workflows.rollback("flow")
    await team.workflows.activate("flow", 3)
    assert (await team.workflows.rollback("flow")).active_version == 1


async def test_each_binding_has_its_own_version_channel_and_vars(team):
    await team.session.channels.add("stage")
    keys = {"trigger": {**ON_MESSAGE, "filter": "trigger.text == vars.env"}, "vars": {"env": "live"}}
    await team.publish(say("v1 {{ vars.env }}"), **keys)
    await team.workflows.activate("flow", binding="Staging", channel="stage", vars={"env": "test"})
    await team.publish(say("v2 {{ vars.env }}"), options={"binding": "staging"}, **keys)
    for channel in ("general", "stage"):
        for text in ("live", "test"):
            await team.post(text, channel=channel)
    assert (await team.said(), await team.said("stage")) == (["v1 live"], ["v2 test"])


@pytest.mark.parametrize(
    ("overrides", "error"), [({"sizes": 1}, "did you mean 'size'"), ({"size": "x"}, "vars.size")]
)
async def test_an_override_must_name_a_var_and_have_its_type(team, overrides, error):
    with pytest.raises(InvalidError, match=error):
        await team.publish(say("{{ vars.size }}"), vars={"size": 3}, options={"vars": overrides})
    assert (await team.workflows.list()).items == []


async def test_a_canary_takes_a_stable_share_and_shows_both_failure_rates(team):
    await team.publish(say("v1"), trigger=ON_WEBHOOK)
    await team.deliver()
    await team.stage({"id": "no", "action": "fail", "message": "broken"}, trigger=ON_WEBHOOK)

    async def canarys_share(percent):
        await team.workflows.canary("flow", percent=percent)
        runs = [await team.show((await team.deliver({}, f"d{n}")).run_id) for n in range(100)]
        return {number for number, run in enumerate(runs) if run.version == 2}

    small = await canarys_share(20)
    view = (await team.workflows.get("flow")).bindings[0].canary
    assert 10 <= len(small) <= 30
    assert (view.canary.runs, view.canary.failure_rate) == (len(small), 1)
    assert (view.active.runs, view.active.failure_rate) == (100 - len(small), 0)
    await team.world.restart(31 * DAY * 1000)
    assert small < await canarys_share(50)


async def test_a_canary_ends_with_a_rollback_or_its_activation(team):
    await team.publish(say("v1"))
    await team.stage(say("v2"))
    for end, version in ((team.workflows.rollback, 1), (team.workflows.activate, 2)):
        await team.workflows.canary("flow", percent=100)
        (binding,) = (await end("flow")).bindings
        assert (binding.version, binding.canary) == (version, None)


async def test_a_canary_is_another_version_that_listens_to_the_same_events(team):
    await team.publish(say("v1"), trigger=ON_MESSAGE)
    await team.stage(say("v2"), trigger=ON_WEBHOOK)
    for version, percent, error in ((1, 5, "active already"), (2, 5, "other events"), (2, 101, "1 to 100")):
        with pytest.raises(InvalidError, match=error):
            await team.workflows.canary("flow", version, percent=percent)


async def test_a_pause_keeps_triggers_and_answers_and_starts_no_effect(team):
    await team.publish(work("first", takes=10), GATE, work("last"), trigger=ON_MESSAGE)
    await team.post("at the gate")
    await team.advance(10)
    await team.post("mid-call")
    await team.workflows.pause("flow")
    await team.post("while paused")
    await team.approve((await team.runs())[0].id, "gate")
    await team.advance(10)
    await team.world.restart(2 * DAY * 1000)
    assert team.script.calls == ["first", "first"]
    assert (await team.session.tasks.inbox()).items == []
    assert [run.status for run in await team.runs()] == ["waiting"] * 3

    await team.workflows.unpause("flow")
    await team.advance(10)
    assert sorted(team.script.calls) == ["first", "first", "first", "last"]
    assert len((await team.session.tasks.inbox()).items) == 2


async def test_a_pause_holds_a_call_that_stood_in_line_and_a_retry(open_team):
    team = await open_team(config=Config(resources={"one": Resource(concurrency=1)}))
    await team.publish(work("a", takes=5, fails=True, resources=["one"], retries=2))
    await team.start()
    await team.start()
    await team.workflows.pause("flow")
    await team.advance(DAY)
    assert team.script.calls == ["a"]
    await team.workflows.unpause("flow")
    await team.advance(60)
    assert team.script.calls == ["a"] * 4


async def test_clocks_that_were_running_go_on_during_a_pause(team):
    runs = [
        await team.run({"id": "wait", "action": "delay", "duration": "1h"}, name="delayed"),
        await team.run({**GATE, "timeout": "1h"}, name="asked"),
        await team.run(GATE, name="limited", timeout="1h"),
    ]
    for name in ("delayed", "asked", "limited"):
        await team.workflows.pause(name)
    await team.advance(HOUR)
    assert [await team.status(run) for run in runs] == ["succeeded", "failed", "failed"]


async def test_a_transfer_changes_the_owner_of_new_runs_only(team):
    await team.publish(GATE)
    await team.start()
    assert not (await team.workflows.transfer("flow", "bo")).paused
    await team.start()
    assert [run.owner for run in await team.runs()] == ["ana", "bo"]


async def test_deleting_takes_everything_and_frees_the_name(team):
    await team.publish(say("v1"), trigger=ON_WEBHOOK)
    await team.deliver({"large": "x" * 300_000}, "d1")
    for _ in range(120):
        await team.deliver()
    assert (await team.workflows.delete("flow")).runs == 121
    assert await team.runs() == []
    assert [*team.world.wiring.blobs.folder.iterdir()] == []
    assert (await team.publish(say("anew"), by="bo", trigger=ON_WEBHOOK)).version == 1
    assert (await team.deliver({}, "d1")).outcome == "started"


async def test_a_workflow_that_is_still_needed_is_not_deleted(team):
    await team.publish(GATE, name="child")
    await team.publish(CHILD)
    run = await team.start()
    with pytest.raises(ConflictError, match="has not ended"):
        await team.workflows.delete("flow")
    await team.session.runs.cancel(run)
    with pytest.raises(ConflictError, match="version 1 of 'flow' runs it"):
        await team.workflows.delete("child")
    assert (await active(team), len(await team.runs())) == (1, 2)

    await team.publish(say("alone"))
    await team.workflows.delete("child")
    assert await team.status(run) == "cancelled"
    with pytest.raises(ForbiddenError, match="'child', which was deleted"):
        await team.workflows.rollback("flow")
