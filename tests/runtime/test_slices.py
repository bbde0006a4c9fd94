"""No run holds the event loop: work is counted, and cut into jobs."""

import json

import pytest
from driving import undo, work

from threadwork import skill
from threadwork.core.records import RunBegan
from threadwork.core.run import Run
from threadwork.runtime.seams import Tuning
from threadwork.store.blobs import Blobs

SQUARE = "input.xs.filter(x, input.xs.exists(y, y == x + 1000)).size()"
TAKES_LIST = {"input": {"xs": "list"}}


@pytest.fixture
def charges(monkeypatch):
    """What was left of the job's allowance after each charge."""
    left, charge = [], Run.charge

    def counting(run, cost):
        charge(run, cost)
        left.append(run.allowance.left)

    monkeypatch.setattr(Run, "charge", counting)
    return left


@pytest.mark.parametrize(
    ("keys", "calls"),
    [
        ({"if": f"{SQUARE} == 0"}, ["a"]),
        ({"if": f"{SQUARE} > 0"}, []),
        ({"name": "n{{ " + SQUARE + " }}"}, ["n0"]),
        ({"for_each": "{{ [" + SQUARE + "] }}", "name": "i{{ item }}"}, ["i0"]),
        ({"idempotency_key": "k{{ " + SQUARE + " }}"}, ["a"]),
        ({"repeat": {"until": f"{SQUARE} == 0 && index == 1"}}, ["a", "a"]),
    ],
    ids=["if", "if not", "argument", "items", "key", "until"],
)
async def test_a_long_expression_is_evaluated_over_many_jobs(driver, charges, tuning, keys, calls):
    await driver.publish(work("a", **keys), **TAKES_LIST)
    run = await driver.start(xs=[*range(120)])
    assert (await driver.status(run), driver.script.calls) == ("succeeded", calls)
    assert -tuning.work_per_job / 2 < min(charges) <= 0


async def test_an_error_late_in_a_long_expression_fails_its_step(driver):
    await driver.publish(work("a", **{"if": f"1 / {SQUARE} > 0"}), **TAKES_LIST)
    assert (await driver.show(await driver.start(xs=[*range(120)]))).code == "expression_error"


async def test_a_loop_that_never_waits_is_sliced_and_skips_what_it_must(driver, charges, tuning):
    inside = [work("never", **{"if": "item < 0"}), work("last", **{"if": "item == 799"})]
    await driver.publish({"id": "a", "for_each": "{{ input.xs }}", "steps": inside}, **TAKES_LIST)
    run = await driver.start(xs=[*range(800)])
    assert (await driver.status(run), driver.script.calls) == ("succeeded", ["last"])
    assert -tuning.work_per_job / 2 < min(charges) <= 0


@pytest.mark.parametrize("then", ["restart", "cancel"])
async def test_a_run_between_slices_is_running_and_others_go_on(driver, then):
    await driver.publish(work("a", **{"if": f"{SQUARE} == 0"}), **TAKES_LIST)
    await driver.publish({"id": "a", "action": "send_message", "text": "hi"}, name="other")
    run = await driver.session.runs.start("flow", {"xs": [*range(120)]})
    assert (run.status, run.steps[0].status) == ("running", "pending")
    assert (await driver.session.runs.start("other")).status == "succeeded"
    if then == "restart":
        await driver.world.restart()
    else:
        await driver.session.runs.cancel(run.id)
        await driver.world.settle()
    expected = ("succeeded", ["a"]) if then == "restart" else ("cancelled", [])
    assert (await driver.status(run.id), driver.script.calls) == expected


@pytest.mark.parametrize(
    ("then", "status", "output"),
    [("restart", "succeeded", {"n": 0}), ("cancel", "cancelled", None), ("time out", "failed", None)],
)
async def test_the_output_of_a_workflow_is_computed_over_many_jobs(driver, then, status, output):
    said = {"id": "a", "action": "send_message", "text": "hi"}
    await driver.publish(said, output={"n": "{{ " + SQUARE + " }}"}, timeout="1h", **TAKES_LIST)
    run = await driver.session.runs.start("flow", {"xs": [*range(120)]})
    assert (run.ended_at, run.steps[0].status) == (None, "succeeded")
    if then == "cancel":
        await driver.session.runs.cancel(run.id)
    await driver.world.restart(down_ms=7_200_000 * (then == "time out"))
    ended = await driver.show(run.id)
    assert (ended.status, ended.output) == (status, output)


async def test_busy_runs_take_turns_and_all_end(driver):
    await driver.publish(work("a", for_each=[1, 2], **{"if": f"{SQUARE} == 0"}), **TAKES_LIST)
    runs = [await driver.session.runs.start("flow", {"xs": [*range(90)]}) for _ in range(3)]
    await driver.world.settle()
    assert [await driver.status(run.id) for run in runs] == ["succeeded"] * 3


@pytest.mark.parametrize(
    ("test", "status", "code"), [(">", "failed", "loop_limit"), ("==", "succeeded", None)]
)
async def test_a_run_overdraws_only_while_it_calls_nothing(driver, monkeypatch, test, status, code):
    monkeypatch.setattr("threadwork.core.decision.RUN_LIMIT", 2**21)
    loop = work("a", for_each="{{ input.xs }}", **{"if": f"{SQUARE} {test} 0"})
    await driver.publish(work("first", undo=undo("undone")), loop, **TAKES_LIST)
    run = await driver.show(await driver.start(xs=[*range(30)]))
    assert (run.status, run.code) == (status, code)
    assert ("undone" in driver.script.calls) == (status == "failed")


async def test_a_run_that_began_without_a_limit_is_only_sliced(driver, monkeypatch):
    monkeypatch.setattr("threadwork.core.decision.RUN_LIMIT", 2**21)
    await driver.publish(work("a", for_each="{{ input.xs }}", **{"if": f"{SQUARE} > 0"}), **TAKES_LIST)
    with monkeypatch.context() as earlier:
        earlier.setattr("threadwork.core.records.RunBegan", lambda at, deadline, **_: RunBegan(at, deadline))
        run = await driver.session.runs.start("flow", {"xs": [*range(30)]})
    assert run.status == "running"
    await driver.world.restart()
    assert await driver.status(run.id) == "succeeded"


@pytest.mark.parametrize("tuning", [Tuning(work_per_job=2**18)])
async def test_a_signal_does_not_overtake_a_state_that_another_run_put_off(driver):
    trigger = {"on": "message_posted"}
    await driver.publish(work("a", for_each=[*range(500)], **{"if": "item < 0"}), trigger=trigger)
    states = {"open": {"transitions": [{"event": "more", "target": "done"}]}, "done": {}}
    concurrency = {"key": "k", "on_conflict": "signal", "event": "more"}
    machine = {"name": "m", "type": "state-machine", "states": states, "concurrency": concurrency}
    await driver.session.workflows.publish(json.dumps(machine | {"trigger": trigger}))
    await driver.session.channels.post("general", "one")
    [run] = (await driver.session.runs.find(workflow="m")).items
    assert run.state is None
    await driver.session.channels.post("general", "two")
    await driver.world.settle()
    assert await driver.status(run.id) == "succeeded"


async def test_a_costly_filter_is_a_miss_and_the_message_is_posted(driver):
    costly = "trigger.text.split('').all(x, trigger.text.split('').all(y, x == y))"
    await driver.publish(work("a"), trigger={"on": "message_posted", "filter": costly})
    for length in (300, 30):
        await driver.session.channels.post("general", "a" * length)
        await driver.world.settle()
        assert driver.script.calls == ["a"] * (length == 30)


@pytest.fixture
def blob_reads(monkeypatch):
    reads, get = [], Blobs.get
    monkeypatch.setattr(Blobs, "get", lambda *arguments: reads.append(arguments) or get(*arguments))
    return reads


@skill
async def table(size: int):
    return {"name": "t", "rows": "x" * size}


def tabling(step_id, size, **keys):
    return {"id": step_id, "action": "run_skill", "skill": "table", "with": {"size": size}, **keys}


async def test_a_large_output_is_decoded_once(open_driver, blob_reads):
    driver = await open_driver(table)
    await driver.run(
        tabling("a", 300_000),
        work("b", name="{{ steps.a.output.name }}", for_each=[*range(50)], max_parallel=5),
    )
    assert (driver.script.calls, len(blob_reads)) == (["t"] * 50, 1)


async def test_a_list_leaves_out_large_outputs_and_says_so(open_driver, blob_reads):
    driver = await open_driver(table)
    steps = tabling("big", 300_000), tabling("small", 1), tabling("loop", 300_000, for_each=[1])
    run = await driver.run(*steps, output={"rows": "{{ steps.big.output.rows }}"})
    blob_reads.clear()
    [listed] = (await driver.session.runs.find()).items
    assert (listed.output, listed.output_omitted, blob_reads) == (None, True, [])
    assert {step.id: step.output for step in listed.steps if not step.output_omitted} == {
        "small": {"name": "t", "rows": "x"}
    }
    whole = await driver.show(run)
    assert all(view.output and not view.output_omitted for view in (whole, *whole.steps))


async def test_a_long_page_holds_every_run_and_only_so_much_output(open_driver):
    driver = await open_driver(table)
    await driver.publish(tabling("a", 250_000), work("b", for_each=[*range(30)], **{"if": "item < 0"}))
    runs = [await driver.start() for _ in range(40)]
    page = await driver.session.runs.find()
    assert [run.id for run in page.items] == runs[::-1]
    assert [run.steps[0].output_omitted for run in page.items] == [False] * 34 + [True] * 6
