"""The original goes on after a backup, and the backup is then restored."""

import msgspec
import pytest
from driving import undo, work
from workflows.teams import HOUR

from threadwork.app.host import Host
from threadwork.app.operator import restores

WAIT = {"id": "wait", "action": "delay", "duration": "1m"}
PAY = work("pay", repeatable=False)
FAIL = {"id": "no", "action": "fail", "message": "no"}


@pytest.fixture
def lose(team, tmp_path):
    """Backs up, lets the original go on, and restores. Returns the calls that the backup does not know."""

    async def lose(seconds=HOUR, meanwhile=None):
        folder, known = tmp_path / str(team.world.clock.now()), len(team.script.calls)
        await team.world.host.back_up(folder, with_keys=True)
        if meanwhile:
            await meanwhile()
        await team.advance(seconds)
        lost = team.script.calls[known:]
        team.world.wiring.lifecycle.abort()
        team.script.calls.clear()
        team.world.host = await Host.open(msgspec.structs.replace(team.world.host.options, folder=folder))
        await team.world.settle()
        return lost

    return lose


async def uncertain(team):
    shown = [await team.show(run.id) for run in await team.runs()]
    return [(run.id, step.id) for run in shown for step in run.steps if step.status == "uncertain"]


async def resolve(team, outcome):
    for run, step in await uncertain(team):
        await team.session.runs.resolve(run, step, outcome)
    await team.world.settle()


@pytest.mark.parametrize(
    "steps",
    [
        [WAIT, PAY],
        [work("pay", takes=60, repeatable=False)],
        [WAIT, {**PAY, "idempotency_key": "k", "resources": ["bank"]}],
        [WAIT, {**PAY, "for_each": [1, 2]}],
        [WAIT, {"id": "child", "action": "run_workflow", "workflow": "child"}],
        [WAIT, {"id": "child", "action": "run_workflow", "workflow": "child", "repeatable": False}],
        [WAIT, {"id": "group", "steps": [work("pay")], "repeatable": False}],
        [work("a", undo={**undo("pay"), "repeatable": False}), WAIT, FAIL],
    ],
)
@pytest.mark.parametrize("outcome", ["done", "retry"])
async def test_a_step_that_is_not_repeatable_waits_for_a_person(team, lose, steps, outcome):
    await team.publish(PAY, name="child")
    run = await team.run(*steps)
    await lose()
    await team.world.restart()
    assert team.script.calls == [] and await uncertain(team)
    for _ in range(2):
        await resolve(team, outcome)
    await team.advance(HOUR)
    assert (await team.show(run)).ended_at
    assert set(team.script.calls) == ({"pay"} if outcome == "retry" else set())


async def test_repeatable_steps_and_new_runs_go_on_and_the_owner_is_told_once(team, lose, caplog):
    await team.run(WAIT, work("look"), PAY)
    assert await lose() == ["look", "pay"]
    assert team.script.calls == ["look"] and "revoked" in caplog.text
    await team.world.restart()
    assert sum("revoked" in notice for notice in await team.notices("ana")) == 1
    new = await team.start()
    await team.advance(HOUR)
    assert await team.status(new) == "succeeded"


async def test_a_queued_start_is_in_doubt(team, lose):
    await team.run(WAIT, PAY, concurrency={"limit": 1})
    await team.start()
    assert await lose() == ["pay", "pay"]
    await resolve(team, "done")
    await team.advance(HOUR)
    assert team.script.calls == [] and len(await uncertain(team)) == 1


@pytest.mark.parametrize(("missed", "doubted"), [("all", 2), ("latest", 1)])
async def test_the_instants_until_the_restore_are_in_doubt(team, lose, missed, doubted):
    await team.publish(PAY, trigger={"on": "schedule", "interval": "1h", "missed": missed})
    assert await lose(2 * HOUR + 1) == ["pay", "pay"]
    assert (team.script.calls, len(await uncertain(team))) == ([], doubted)
    await team.advance(HOUR)
    assert team.script.calls == ["pay"]


async def test_a_retry_that_the_original_may_have_made_is_in_doubt(team, lose):
    team.script.failing.add("a")
    run = await team.run(work("a"), PAY)
    team.script.failing.clear()
    assert await lose(meanwhile=lambda: team.retry(run)) == ["a", "pay"]
    retried = await team.retry(run)
    assert (team.script.calls, await uncertain(team)) == (["a"], [(retried, "pay")])


async def test_a_second_restore_doubts_what_was_resolved_after_the_first(team, lose):
    await team.run(WAIT, PAY)
    await lose()
    await team.workflows.pause("flow")
    await resolve(team, "retry")
    assert await lose(meanwhile=lambda: team.workflows.unpause("flow")) == ["pay"]
    await team.workflows.unpause("flow")
    await team.world.settle()
    assert team.script.calls == [] and await uncertain(team)


async def test_any_store_can_be_told_that_it_was_restored_and_that_its_runs_can_be_trusted(team):
    first = await team.run(WAIT, PAY)
    await team.advance(30)
    second = await team.start()
    assert (await restores.mark_restored(team.world.wiring.storage)).unfinished_runs == 2
    await team.advance(30)
    assert await restores.trust_runs(team.world.wiring.storage) == 2
    await team.advance(30)
    assert (await uncertain(team), await team.status(second)) == ([(first, "pay")], "succeeded")


def test_the_command_says_what_to_review(project):
    project.run("member", "add", "bo")
    assert "revoked" in project.run("restored").stdout
    assert project.json("restored", "--trust-runs") == {"unfinished_runs": 0}
    assert "not marked" in project.run("restored", "--trust-runs", status=1).stderr
