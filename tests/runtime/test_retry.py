import json

import pytest
from driving import undo, work

from threadwork.errors import ConflictError, InvalidError

GATE = {"id": "gate", "action": "request_approval", "from": "ana", "message": "Go?"}


async def failed_at(driver, name, *steps, **keys):
    driver.script.failing.add(name)
    return await driver.run(*steps, **keys)


async def mend(driver, run, **options):
    assert await driver.status(run) != "waiting"
    driver.script.failing.clear()
    driver.script.calls.clear()
    return await driver.retry(run, **options)


async def test_it_keeps_what_succeeded_and_says_nothing_twice(driver):
    hello = {"id": "hello", "action": "send_message", "text": "Run {{ run.id }} began"}
    first = await failed_at(driver, "b", hello, work("a"), work("b"), work("c"))
    second = await mend(driver, first)
    view = await driver.show(second)
    assert (view.status, view.retry_of, driver.script.calls) == ("succeeded", first, ["b", "c"])
    assert [step.source for step in view.steps] == ["kept", "kept", None, None]
    assert len((await driver.session.channels.timeline("general", kinds=[9])).items) == 1


async def test_it_repeats_what_was_undone_and_finally(driver):
    steps = work("a", undo=undo("una")), work("b"), work("c")
    await mend(driver, await failed_at(driver, "c", *steps, **{"finally": [work("last")]}))
    assert driver.script.calls == ["a", "c", "last"]


async def test_a_mended_version_repeats_what_changed_and_what_reads_it(driver):
    reader = work("reader", name="after {{ steps.b.output.call }}")
    first = await failed_at(driver, "c", work("a"), work("b"), reader, work("plain"), work("c"))
    mended = await driver.publish(
        work("new"), work("a"), work("b", name="b2"), reader, work("plain"), work("c")
    )
    driver.script.calls.clear()
    driver.script.calls.append("offset")
    driver.script.failing.clear()
    second = await driver.retry(first, version=mended.version)
    assert driver.script.calls[1:] == ["new", "b2", "after 3", "c"]
    assert (await driver.show(second)).version == 2


async def test_from_a_step_repeats_it_and_all_that_follow(driver):
    first = await driver.run(work("a"), work("b"), work("c"), work("beside", needs=[]))
    with pytest.raises(InvalidError, match="name the step"):
        await driver.retry(first)
    with pytest.raises(InvalidError, match="no step 'besid'; did you mean 'beside'"):
        await driver.retry(first, from_step="besid")
    await mend(driver, first, from_step="b")
    assert driver.script.calls == ["b", "c"]


async def test_only_the_items_that_failed_are_repeated(driver):
    each = work("each", name="{{ item }}", for_each=["x", "y", "z"], max_parallel=1)
    await mend(driver, await failed_at(driver, "y", each))
    assert driver.script.calls == ["y", "z"]


async def test_a_loop_that_led_nowhere_starts_over(driver):
    first = await driver.run(work("a"), work("poll", repeat={"until": "result.call > 9", "max": 2}))
    await mend(driver, first)
    assert driver.script.calls == ["poll", "poll"]


async def test_an_approval_is_asked_again_for_a_repeated_step_that_follows_it(driver):
    first = await failed_at(driver, "deploy", work("build"), GATE, work("deploy"))
    await driver.approve(first, "gate")
    second = await mend(driver, first)
    assert (await driver.status(second), driver.script.calls) == ("waiting", [])
    with pytest.raises(ConflictError, match="already retried"):
        await driver.retry(first)
    await driver.approve(second, "gate")
    assert driver.script.calls == ["deploy"]


async def test_an_approval_that_no_repeated_step_follows_is_kept(driver):
    first = await failed_at(driver, "beside", GATE, work("deploy"), work("beside", 60, needs=[]))
    await driver.approve(first, "gate")
    await driver.advance(60)
    second = await mend(driver, first)
    await driver.advance(60)
    assert (await driver.status(second), driver.script.calls) == ("succeeded", ["beside"])


async def test_an_approval_in_an_earlier_state_is_asked_again(driver):
    gate = {"id": "gate", "type": "request_approval", "from": "ana", "message": "Go?"}
    deploy = {"id": "deploy", "skillId": "work", "input": {"name": "deploy"}}
    states = {"review": {"onEnter": gate}, "ship": {"onEnter": deploy}}
    await driver.session.workflows.publish(
        json.dumps({"name": "flow", "type": "state-machine", "states": states})
    )
    driver.script.failing.add("deploy")
    first = await driver.start()
    await driver.approve(first, "gate")
    second = await mend(driver, first)
    assert ((await driver.show(second)).state, driver.script.calls) == ("review", [])


async def test_a_kept_step_is_undone_if_the_retry_fails(driver):
    first = await driver.run(work("a", undo=undo("una")), work("b", 60))
    with pytest.raises(InvalidError, match="has not ended"):
        await driver.retry(first)
    await driver.session.runs.cancel(first)
    driver.script.failing.add("b")
    await driver.retry(first)
    await driver.advance(60)
    assert driver.script.calls == ["a", "b", "b", "una"]


async def test_a_run_is_retried_once_even_after_its_retry_is_pruned(driver):
    first = await failed_at(driver, "a", work("a"), work("pay", repeatable=False))
    second = await driver.retry(first)
    third = await mend(driver, second)
    for options in ({}, {"from_step": "a"}):
        with pytest.raises(ConflictError, match=f"as run {second}.*run {third}"):
            await driver.retry(first, **options)
    await driver.session.access.write(
        lambda: driver.world.wiring.removal.remove_family(driver.world.wiring.runs.find(second).number)
    )
    with pytest.raises(ConflictError, match=second):
        await driver.retry(first)
    assert driver.script.calls == ["a", "pay"]


async def test_a_retry_is_never_sent_to_a_live_run_as_a_signal(driver):
    concurrency = {"key": "k", "on_conflict": "signal", "event": "more"}
    first = await failed_at(driver, "a", work("a", 10), concurrency=concurrency)
    await driver.advance(10)
    await driver.start()
    with pytest.raises(ConflictError, match="no more runs"):
        await driver.retry(first)


@pytest.mark.parametrize(
    ("loop", "start", "repeated"),
    [
        ({"for_each": [0, 1, 2]}, "b[1]", ["b1", "c1", "after"]),
        ({"for_each": [0, 1, 2]}, "loop[2]", ["a2", "b2", "c2", "after"]),
        ({"repeat": {"until": "index == 2"}}, "b[1]", ["b1", "c1", "a2", "b2", "c2", "after"]),
    ],
)
async def test_it_starts_from_a_step_as_it_is_shown(driver, loop, start, repeated):
    body = [work(each, name=each + "{{ index }}") for each in "abc"]
    first = await driver.run({"id": "loop", "steps": body, **loop}, work("after"))
    assert start in await driver.steps(first)
    with pytest.raises(InvalidError, match=r"no step 'b\[3\]'"):
        await driver.retry(first, from_step="b[3]")
    await mend(driver, first, from_step=start)
    assert driver.script.calls == repeated


async def test_a_cancelled_run_with_an_uncertain_step_is_to_be_resolved(driver):
    run = await driver.run(work("pay", 10, timeout="1s", repeatable=False))
    await driver.advance(2)
    await driver.session.runs.cancel(run)
    with pytest.raises(InvalidError, match="resolve the uncertain step 'pay'"):
        await driver.retry(run)


def calling(workflow, **keys):
    return {"id": "child", "action": "run_workflow", "workflow": workflow, **keys}


async def publish_children(driver, *steps):
    for name, inside in (("inner", steps), ("outer", [work("before"), calling("inner")])):
        await driver.session.workflows.publish(json.dumps({"name": name, "steps": inside}))


async def test_a_failed_child_keeps_what_succeeded_in_it(driver):
    await publish_children(driver, work("pay", repeatable=False), work("a", undo=undo("una")), work("b"))
    first = await failed_at(driver, "b", calling("outer"))
    second = await driver.retry(first)
    assert await driver.status(second) == "failed"
    third = await mend(driver, second)
    assert (await driver.status(third), driver.script.calls) == ("succeeded", ["a", "b"])


async def test_a_mended_child_repeats_only_what_changed(driver):
    await publish_children(driver, work("pay"), work("b"))
    first = await failed_at(driver, "b", calling("outer"))
    await publish_children(driver, work("pay"), work("b", name="b2"))
    await mend(driver, first, version=(await driver.publish(calling("outer"))).version)
    assert driver.script.calls == ["b2"]


@pytest.mark.parametrize(
    ("keys", "options"), [({"undo": undo("all") | {"when": "started"}}, {}), ({}, {"from_step": "child"})]
)
async def test_a_child_starts_afresh_after_an_undo_or_on_request(driver, keys, options):
    await publish_children(driver, work("pay"), work("b"))
    await mend(driver, await failed_at(driver, "b", calling("outer", **keys)), **options)
    assert driver.script.calls == ["before", "pay", "b"]
