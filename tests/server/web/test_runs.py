import asyncio

import pytest
from serving import UNLIMITED
from surfing import started

from threadwork import Context, PermanentError, skill
from threadwork.service.web_queries.traces import trace
from threadwork.skills.python.function import as_skill
from threadwork.testing.clock import VirtualClock

FLAKY = """
name: flaky
steps:
  - {id: first, action: run_skill, skill: echo, with: {text: one}}
  - {id: second, action: run_skill, skill: fail-once, retries: {max_attempts: 2, initial_delay: 1ms}}
"""
LISTENING = """
name: listening
steps: [{id: hear, action: wait_for_event, event: go}]
output: {heard: "{{ steps.hear.output }}"}
"""
FAILING = "name: failing\nsteps: [{id: stop, action: fail, code: out_of_ink}]"
NESTED = """
name: nested
steps:
  - id: items
    for_each: [a, bad, c]
    max_failures: 1
    steps: [{id: inner, action: run_skill, skill: echo, with: {text: "{{ item }}"}}]
"""


@skill
async def echo(text: str) -> dict[str, str]:
    if text == "bad":
        raise PermanentError("that is bad")
    return {"echo": text}


@skill("fail-once")
async def fail_once(ctx: Context) -> dict[str, int]:
    if ctx.attempt == 1:
        raise RuntimeError("not yet")
    return {"attempt": ctx.attempt}


@skill
async def hang(ctx: Context) -> None:
    ctx.progress("halfway there")
    await asyncio.Event().wait()


@pytest.fixture
async def server(start_server):
    return await start_server(skills=map(as_skill, [echo, fail_once, hang]), **UNLIMITED)


def shapes(page):
    return [each.all("a")[0].attributes["aria-label"] for each in page["graph"].all(class_="shape")]


async def test_a_step_opens_to_its_input_output_and_attempts(server, ana):
    run = await started(server, FLAKY, until="succeeded")
    await ana.open(f"runs/{run}")
    step = (await ana.follow("first"))["step"]
    assert [each.text for each in step.all("pre")] == ['{ "text": "one" }', '{ "echo": "one" }']
    failed, second = (await ana.follow("second"))["step"].all("li")
    assert "not yet" in failed.text and "not yet" not in second.text


async def test_progress_reaches_the_page(server, ana):
    run = await started(
        server, "name: slow\nsteps: [{id: work, action: run_skill, skill: hang}]", until="running"
    )
    async with ana.http.get(f"/app/live?watch={run}") as stream:
        while "halfway there" not in (await ana.open(f"runs/{run}?step=work"))["step"].text:
            await stream.content.readuntil(b"\n\n")
    assert "halfway there" in (await ana.open("channels/general")).text


async def test_a_loop_folds_and_lists_its_items(server, ana):
    page = await ana.open(f"runs/{await started(server, NESTED, until='succeeded')}?step=inner")
    assert len(shapes(page)) == 2 and "2 done, 1 failed" in shapes(page)[0]
    assert [chip.text for chip in page["step"].all(class_="chip")] == ["inner[1]", "inner[0]", "inner[2]"]
    assert "inner[1], failed" in page["span-items"]["span-items[1]"].text
    for name, count in (("Fold items", 1), ("Unfold items", 2)):
        page = await ana.open(page.all("a", **{"aria-label": name})[0].attributes["href"])
        assert len(shapes(page)) == count


async def test_a_long_waterfall_spares_only_rows_that_went_well(server, ana):
    run = await started(server, NESTED.replace("[a, bad, c]", str(["a"] * 110 + ["bad"])), until="succeeded")
    rows = (await ana.open(f"runs/{run}"))["waterfall"].text
    assert "inner[99]" in rows and "inner[100]" not in rows and "inner[110], failed" in rows
    assert "inner[100]" in (await ana.follow("Show 10 more rows"))["waterfall"].text


async def test_the_waterfall_splits_the_time_and_finds_the_critical_path(start_server):
    server = await start_server(options={"clock": (clock := VirtualClock(1_900_000_000_000))})
    source = """
    name: diamond
    steps:
      - {id: top, action: delay, duration: 1s}
      - {id: slow, needs: [top], action: delay, duration: 5s}
      - {id: quick, needs: [top], action: delay, duration: 2s}
      - {id: after_quick, needs: [quick], action: delay, duration: 1s}
      - {id: join, needs: [slow, after_quick], action: delay, duration: 1s}
    """
    run, wiring = await started(server, source), server.host.wiring
    while not (await server.operator.runs.get(run)).ended_at:
        clock.jump_to(clock.now() + 1000)
        await wiring.commits.submit(lambda: wiring.dispatcher.catch_up(wiring.runs.find(run)))
    spans = trace(server.operator.access, run).spans
    assert [span.step.id for span in spans if span.critical] == ["top", "slow", "join"]
    assert [span.total_ms("waiting") for span in spans] == [1000, 5000, 2000, 1000, 1000]
    assert {span.total_ms("working") + span.total_ms("queued") for span in spans} == {0}


async def test_a_run_is_sent_an_event_cancelled_and_retried(server, surf, ana):
    run, bo = await started(server, LISTENING), await surf("bo")
    assert not (await bo.open(f"runs/{run}")).all(id="cancel")
    await bo.request("POST", f"/app/runs/{run}/cancel", 403, data=bo.page["sign-out"].values())
    await ana.open(f"runs/{run}")
    assert (await ana.submit("cancel-form"))["run-status"].text == "cancelled"
    assert run not in (await ana.submit("retry-form")).path
    page = await ana.submit("event-form", {"event": "go", "data": '{"n": 7}'})
    assert page["run-status"].text == "succeeded" and '"n": 7' in page["run-Output"].text


async def test_an_uncertain_step_is_resolved_from_the_inbox(server, ana):
    source = (
        "name: once\nsteps: [{id: pay, action: run_skill, skill: hang, repeatable: false, timeout: 20ms}]"
    )
    run = await started(server, source)
    assert "Uncertain step" in (await ana.open("inbox")).text
    await ana.submit("answer-", {"outcome": "done", "output": '{"paid": true}'})
    assert (await server.operator.runs.get(run, wait=30)).steps[0].output == {"paid": True}


async def test_runs_are_filtered_and_paged(server, ana):
    waiting = await started(server, LISTENING)
    failed = [await started(server, FAILING, until="failed") for _ in range(51)][::-1]

    def listed(page):
        return [row.attributes["id"].removeprefix("run-") for row in page.all("tr") if row.attributes]

    for query, expected in {
        "workflow=listening": [waiting],
        "status=waiting&from=2001-01-01T00:00": [waiting],
        "until=2001-01-01T00:00": [],
        "from=2999-01-01T00:00": [],
        "code=out_of_ink": failed[:50],
    }.items():
        assert listed(await ana.open(f"runs?{query}")) == expected
    assert listed(await ana.follow("Older runs")) == failed[50:]
    assert "a time is written as" in (await ana.open("runs?from=soon", 422)).text
