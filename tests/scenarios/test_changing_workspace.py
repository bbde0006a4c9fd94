"""Rules of the language that a scenario file cannot show, because the workspace changes under the run."""

import pytest

from threadwork.errors import ClosedError, ForbiddenError
from threadwork.testing.world import World

GATE = """
name: gate
output: {by: "{{ steps.gate.output.by }}"}
steps: [{id: gate, action: request_approval, from: leads, quorum: 2, message: "Go?"}]
"""


@pytest.fixture
async def world():
    async with World.open() as world:
        for name in ("bo", "cy", "di", "ed"):
            await world.session().members.add(name)
        await world.session().groups.add("leads", ["bo", "cy", "di"])
        await world.session().workflows.publish(GATE)
        yield world


async def start(world, workflow):
    run = await world.session().runs.start(workflow)
    await world.settle()
    return run.id


async def approve(world, run, member):
    task = await world.session().tasks.of_step(run, "gate")
    await world.session(member).tasks.decide(task, True)
    return await world.session().runs.get(run)


async def test_an_approver_was_in_the_group_when_the_request_was_made_and_still_is(world):
    run = await start(world, "gate")
    await world.session().groups.add("leads", ["ed"])
    await world.session().groups.remove("leads", ["bo"])
    for member in ("ed", "bo"):
        with pytest.raises(ForbiddenError):
            await approve(world, run, member)
    await approve(world, run, "di")
    assert (await approve(world, run, "cy")).output == {"by": ["di", "cy"]}


async def test_the_approval_of_someone_who_was_since_removed_no_longer_counts(world):
    run = await start(world, "gate")
    await approve(world, run, "bo")
    await world.session().members.remove("bo")
    assert (await approve(world, run, "cy")).status == "waiting"
    assert (await approve(world, run, "di")).output == {"by": ["cy", "di"]}


async def test_a_late_decision_is_kept_as_evidence(world):
    run = await start(world, "gate")
    await world.session().runs.cancel(run)
    with pytest.raises(ClosedError):
        await approve(world, run, "bo")
    tasks = world.session().access.workspace.tasks
    (answer,) = tasks.answers(tasks.get(await world.session().tasks.of_step(run, "gate")))
    assert (answer.body["approved"], answer.counts) == (True, False)


async def test_a_child_stays_at_the_version_that_was_active_when_its_parent_was_published(world):
    workflows, steps = world.session().workflows, "steps: [{id: pause, action: delay, duration: 0}]"
    await workflows.publish(f"name: child\noutput: {{says: old}}\n{steps}")
    await workflows.publish(
        """
        name: parent
        output: {says: "{{ steps.call.output.says }}"}
        steps: [{id: call, action: run_workflow, workflow: child}]
        """
    )
    await workflows.publish(f"name: child\noutput: {{says: new}}\n{steps}")
    assert (await world.session().runs.get(await start(world, "parent"))).output == {"says": "old"}


async def test_the_owner_is_told_of_an_undo_that_failed(world):
    await world.session().workflows.publish(
        """
        name: stuck
        steps:
          - {id: say, action: send_message, text: Hi, undo: {action: send_dm, to: nobody, text: Bye}}
          - {id: stop, action: fail}
        """
    )
    run, channels = await start(world, "stuck"), world.session().channels
    told = await channels.timeline((await channels.direct("ana")).id)
    assert f"Run {run} of 'stuck' could not undo" in told.items[-1].content
