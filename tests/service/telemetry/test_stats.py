import json

import pytest
from driving import work

from threadwork.errors import NotFoundError


async def test_times_rates_and_the_usual_critical_path(driver):
    await driver.publish(
        work("fetch", "{{ input.fetch }}", timeout="20s"),
        work("lint", 4, needs=[]),
        work("ship", 1, fails="{{ input.fails }}", needs=["fetch", "lint"]),
        input={"fetch": "number", "fails": "boolean"},
    )
    for fetch, fails in ((5, False), (6, False), (7, True), (2, False), (99, False)):
        await driver.start(fetch=fetch, fails=fails)
    await driver.advance(30)
    await driver.start(fetch=1, fails=False)
    stats = await driver.session.stats.get("flow")
    assert (stats.runs, stats.failure_rate, stats.median_ms, stats.p95_ms) == (5, 0.4, 7000, 20_000)
    assert [
        (s.step, s.activations, s.median_ms, s.p95_ms, s.failure_rate, s.timeout_rate, s.critical_rate)
        for s in stats.steps
    ] == [
        ("fetch", 5, 6000, 20_000, 0, 0.2, 0.8),
        ("lint", 5, 4000, 4000, 0, 0, 0.2),
        ("ship", 4, 1000, 1000, 0.25, 0, 0.8),
    ]
    assert (stats.critical_path, stats.critical_path_rate) == (["fetch", "ship"], 0.6)
    assert (await driver.session.stats.get("flow", runs=2)).runs == 2


async def test_a_loop_is_counted_by_its_rounds_and_a_version_by_its_own_runs(driver):
    await driver.run(work("each", "{{ item }}", for_each=[1, 2, 3]))
    await driver.advance(3)
    await driver.publish(work("other"))
    (each,) = (await driver.session.stats.get("flow")).steps
    assert (each.step, each.activations, each.median_ms) == ("each", 3, 2000)
    later = await driver.session.stats.get("flow", version=2)
    assert (later.runs, later.steps, later.critical_path) == (0, [], [])


@pytest.mark.parametrize(
    ("second", "unread"),
    [
        (work("b"), True),
        (work("b", name="steps.a.output.call"), True),
        (work("b", needs=[]), False),
        (work("b", name="{{ steps.a.output.call }}"), False),
        (work("b", name="call {{ steps.a.output.call + 1 }}"), False),
        (work("b", **{"if": "steps.a.status == 'succeeded'"}), False),
        (work("b", name="{{ steps.a.output.call }}", for_each=[1]), False),
    ],
)
async def test_a_step_that_waits_for_one_that_it_never_reads(driver, second, unread):
    await driver.publish(work("a"), second)
    waits = (await driver.session.stats.get("flow")).unread_waits
    assert [(each.step, each.waits_for) for each in waits] == [("b", "a")] * unread


async def test_waiting_for_an_approval_or_a_delay_is_the_point_of_it(driver):
    gate = {"id": "gate", "action": "request_approval", "from": "ana", "message": "?"}
    await driver.publish(gate, {"id": "pause", "action": "delay", "duration": "1s"}, work("a"))
    assert (await driver.session.stats.get("flow")).unread_waits == []


TWO = [{"id": name, "action": "send_message", "text": "Hi"} for name in ("first", "second")]


async def test_over_http_it_is_the_same_and_a_closed_channel_stays_closed(server):
    await server.operator.channels.add("closed", open=False)
    await server.operator.workflows.publish(json.dumps({"name": "two", "channel": "closed", "steps": TWO}))
    await server.operator.runs.start("two")
    stats = await server.client().stats.get("two")
    assert stats.runs == 1 and stats == await server.operator.stats.get("two")
    with pytest.raises(NotFoundError):
        await server.client(await server.member("bo")).stats.get("two")


def test_from_the_command_line(project):
    project.run("run", project.write("two.yaml", json.dumps({"name": "two", "steps": TWO})))
    told = project.run("stats", "two").stdout
    assert "1 run, 0% failed" in told and "first → second" in told and "second waits for first" in told
