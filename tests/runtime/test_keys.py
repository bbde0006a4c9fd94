import pytest
from driving import undo, work

from threadwork.errors import InvalidError


async def test_a_concurrent_step_waits_and_takes_the_result(driver):
    await driver.publish(work("pay", 10, idempotency_key="k"))
    runs = [await driver.start() for _ in range(3)]
    waiter = (await driver.steps(runs[1]))["pay"]
    assert (waiter.status, waiter.waiting_for) == ("pending", "the key 'k'")
    await driver.advance(10)
    steps = [(await driver.steps(run))["pay"] for run in runs]
    assert [(step.output, step.source) for step in steps] == [({"call": 1}, None)] + [
        ({"call": 1}, "key")
    ] * 2


async def test_a_failure_frees_the_key_and_the_skill_sees_the_same_one(driver):
    await driver.publish(work("pay", 10, idempotency_key="k"))
    driver.script.failing.add("pay")
    first, second = await driver.start(), await driver.start()
    await driver.advance(10)
    driver.script.failing.clear()
    await driver.advance(10)
    assert [await driver.status(first), await driver.status(second)] == ["failed", "succeeded"]
    assert [context.idempotency_key for context in driver.script.contexts] == ["k", "k"]


async def test_others_wait_for_the_run_that_may_undo_and_then_get_a_new_key(driver):
    await driver.publish(work("pay", idempotency_key="k", undo=undo("refund")), work("ship", 10))
    driver.script.failing.add("ship")
    await driver.start()
    second = await driver.start()
    assert driver.script.calls == ["pay", "ship"]
    await driver.advance(10)
    driver.script.failing.clear()
    await driver.advance(10)
    assert driver.script.calls == ["pay", "ship", "refund", "pay", "ship"]
    assert await driver.status(second) == "succeeded"
    assert [driver.script.contexts[at].idempotency_key for at in (0, 3)] == ["k", "k#2"]


async def test_a_run_that_took_a_stored_result_does_not_undo_it(driver):
    await driver.publish(work("pay", idempotency_key="k", undo=undo("refund")), work("ship"))
    await driver.start()
    driver.script.failing.add("ship")
    assert await driver.status(await driver.start()) == "failed"
    assert driver.script.calls == ["pay", "ship", "ship"]


async def test_one_run_shares_a_key_with_itself(driver):
    run = await driver.run(
        *(work(name, 1, name="pay", idempotency_key="k", undo=undo("refund"), needs=[]) for name in "ab"),
        work("c", 1, name="pay", idempotency_key="k", needs=["a", "b"]),
    )
    await driver.advance(5)
    assert (await driver.status(run), driver.script.calls) == ("succeeded", ["pay"])


@pytest.mark.parametrize(("outcome", "calls"), [("done", 2), ("fail", 1)])
async def test_a_failed_undo_holds_the_key_until_a_person_resolves_it(driver, outcome, calls):
    await driver.publish(work("pay", idempotency_key="k", undo=undo("refund", fails=True)), work("ship"))
    driver.script.failing.add("ship")
    first = await driver.start()
    driver.script.failing.clear()
    second = await driver.start()
    assert (await driver.steps(second))["pay"].status == "pending"
    await driver.session.runs.resolve(first, "pay", outcome)
    await driver.world.settle()
    assert (await driver.status(second), driver.script.calls.count("pay")) == ("succeeded", calls)
    with pytest.raises(InvalidError, match="nothing to resolve"):
        await driver.session.runs.resolve(first, "pay", outcome)


async def test_two_runs_that_would_wait_for_each_other_fail_one_step(driver):
    def keyed(step_id, key):
        return work(step_id, 1, idempotency_key=key, undo=undo(f"un{step_id}"))

    one = await driver.run(keyed("a", "x"), keyed("b", "y"), name="one")
    other = await driver.run(keyed("c", "y"), keyed("d", "x"), name="other")
    await driver.advance(10)
    assert [await driver.status(one), await driver.status(other)] == ["succeeded", "failed"]
    assert (await driver.steps(other))["d"].reason == "key_cycle"


async def test_a_child_that_wants_its_parents_key_fails(driver):
    await driver.publish(work("again", idempotency_key="k"), name="child")
    run = await driver.run(
        work("pay", idempotency_key="k", undo=undo("refund")),
        {"id": "child", "action": "run_workflow", "workflow": "child"},
    )
    child = (await driver.steps(run))["child"].child
    assert (await driver.steps(child))["again"].reason == "key_cycle"
    assert driver.script.calls == ["pay", "refund"]


async def test_a_cancelled_waiter_never_started(driver):
    await driver.publish(work("pay", 10, idempotency_key="k"))
    await driver.start()
    waiter, last = await driver.start(), await driver.start()
    await driver.session.runs.cancel(waiter)
    await driver.advance(10)
    assert (await driver.steps(waiter))["pay"].status == "skipped"
    assert await driver.status(last) == "succeeded"


PAY = work("pay", 10, name="{{ input.to + '' }}")


@pytest.mark.parametrize("step", [PAY, {"id": "all", "steps": [PAY]}], ids=["a call", "a group"])
async def test_a_key_that_comes_with_other_arguments_is_a_conflict(driver, step):
    await driver.publish(step | {"idempotency_key": "k"}, input={"to": "string", "note": "string"})
    runs = [await driver.start(to=to, note=note) for to, note in ("a1", "b2")]
    await driver.advance(10)
    runs += [await driver.start(to=to, note=note) for to, note in ("a3", "c4")]
    steps = [(await driver.steps(run))[step["id"]] for run in runs]
    assert [each.reason or each.source for each in steps] == [None, "key_conflict", "key", "key_conflict"]
    assert driver.script.calls == ["a"]


async def test_the_run_s_own_id_is_no_other_argument(driver):
    await driver.run(work("pay", name="for {{ run.id }}", idempotency_key="k"))
    assert (await driver.steps(await driver.start()))["pay"].source == "key"


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [("hr", "hr", "key"), ("general", "hr", "key"), ("hr", "general", None), ("hr", "legal", None)],
)
async def test_a_stored_result_stays_in_its_closed_channel(driver, first, second, result):
    for name in ("hr", "legal"):
        await driver.session.channels.add(name, open=False)
    await driver.run(work("pay", idempotency_key="k"), name="first", channel=first)
    run = await driver.run(work("pay", idempotency_key="k"), name="second", channel=second)
    step = (await driver.steps(run))["pay"]
    assert (step.source, step.reason) == (result, None if result else "key_conflict")
    assert driver.script.calls == ["pay"]


async def test_a_group_whose_calls_were_rewritten_has_other_arguments(driver):
    outcomes = []
    for name in ("to bo", "to cy", "to bo"):
        run = await driver.run({"id": "all", "idempotency_key": "k", "steps": [work("pay", name=name)]})
        step = (await driver.steps(run))["all"]
        outcomes.append(step.reason or step.source)
    assert outcomes == [None, "key_conflict", "key"]
