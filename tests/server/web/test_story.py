"""A run's page, in Chromium: what it tells, and what it offers."""

import asyncio

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.async_api import expect
from serving import UNLIMITED
from surfing import link_for, started

from threadwork import PermanentError, skill
from threadwork.skills.python.function import as_skill

LOOPING = """
name: looping
type: state-machine
states:
  draft:
    onEnter: {id: render, skillId: echo, for_each: [a], input: {text: "{{ item }}"}}
    transitions: [{event: complete, target: review}]
  review:
    transitions: [{event: accept, target: ship}, {event: return, target: draft}, {event: drop, target: done}]
  ship:
    onEnter: {id: upload, skillId: flaky}
    transitions: [{event: complete, target: done}]
  done: {}
"""
WAIT = "steps: [{id: wait, action: wait_for_event, event: go}]"
PAYING = """
name: paying
steps:
  - {id: pay, action: run_skill, skill: hang, repeatable: false, timeout: 20ms}
  - {id: tell, action: run_skill, skill: echo, with: {text: "{{ steps.pay.output.receipt }}"}}
"""


@skill
async def echo(text: str) -> dict[str, str]:
    return {"echo": text}


@skill
async def hang() -> dict:
    await asyncio.Event().wait()


@pytest.fixture
async def server(start_server):
    calls = []

    @skill
    async def flaky() -> None:
        calls.append(1)
        if len(calls) == 1:
            raise PermanentError("the disk is full")

    return await start_server(skills=map(as_skill, [echo, hang, flaky]), **UNLIMITED)


@pytest.fixture
async def look(server, open_page):
    page = await open_page(await link_for(server, "ana"))

    async def look(run, query=""):
        await page.goto(f"{server.url}/app/runs/{run}{query}")
        return page

    return look


async def until(server, run, holds):
    access = server.operator.access
    await access.wait_until(lambda: holds(access.run(run).state), 30)


async def tells(page, *lines):
    await expect(page.locator("#story li")).to_contain_text(list(lines))


async def is_accessible(page):
    await page.evaluate(AXE_SCRIPT)
    for width in (390, 1280):
        await page.set_viewport_size({"width": width, "height": 1900})
        found = await page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        assert not [each for each in found["violations"] if each["impact"] in ("serious", "critical")]
        assert await page.locator("main").evaluate("main => main.scrollWidth <= main.clientWidth")


async def test_a_machine_that_looped_shows_its_way_and_its_retry_goes_on(server, look):
    run = await started(server, LOOPING)
    for event in ("return", "return", "accept"):
        await until(server, run, lambda state: state.status == "waiting")
        await server.operator.runs.send(run, event, {"note": f"please {event}"})
    await server.operator.runs.get(run, wait=30)
    page = await look(run)
    await tells(
        page, "Started by ana", "Entered the state draft", "render[0] (1st time) succeeded",
        "sent the event return", "Went from review to draft, on return", "Entered the state draft, visit 3",
        "please accept", "the disk is full", "The run failed",
    )  # fmt: skip
    await expect(page.locator(".state.succeeded")).to_contain_text(["3 visits", "3 visits"])
    await expect(page.locator("#graph")).to_contain_text("2\N{MULTIPLICATION SIGN} return")
    assert "\N{MULTIPLICATION SIGN} drop" not in await page.locator("#graph").text_content()
    assert "]'" not in await page.locator("main").text_content()
    await page.get_by_text("Retry…").click()
    await expect(page.locator("#retry-terms")).to_contain_text("goes on in the state ship, visit 1")
    await is_accessible(page)
    await page.get_by_role("button", name="Start a linked run").click()
    await expect(page.locator("#run-status")).to_have_text("succeeded")
    await tells(page, "as the retry", "in the earlier run", "The retry goes on from here", "upload succeeded")

    await page.get_by_role("link", name="The run that it retries").click()
    await expect(page.locator("#retried")).to_contain_text("This run was retried")
    await tells(page, "The run failed", "Retried by ana")
    await expect(page.locator("#retry")).to_have_count(0)


async def test_a_webhooks_payload_and_a_message_are_at_hand(server, look):
    hook = (await server.operator.workflows.publish(f"name: hooked\ntrigger: {{on: webhook}}\n{WAIT}")).hook
    headers = {"X-Webhook-Secret": hook.secret}
    sent = await server.request("POST", hook.path, json={"order": 7}, headers=headers, token=None)
    page = await look(sent.value["run_id"])
    await tells(page, "Started by a webhook")
    await page.get_by_text("Payload").click()
    await expect(page.locator("#story-start pre")).to_contain_text('"order": 7')

    await server.operator.workflows.publish(f"name: heard\ntrigger: {{on: message_posted}}\n{WAIT}")
    await server.operator.channels.post("general", "ship <b>it</b>")
    await look((await server.operator.runs.find(workflow="heard")).items[0].id)
    await tells(page, "Started by a message from ana")
    await page.get_by_role("link", name="Open the message").click()
    await expect(page.locator(".post:target")).to_contain_text("ship <b>it</b>")


async def test_a_retry_says_that_it_asks_for_an_approval_again(server, look):
    gate = "{id: gate, action: request_approval, from: ana, message: Go}"
    run = await started(server, f"name: gated\nsteps: [{gate}, {{id: go, action: run_skill, skill: flaky}}]")
    page = await look(run)
    await page.get_by_label("Comment").fill("fine by me")
    await page.get_by_role("button", name="Approve").click()
    await tells(page, "gate asked ana", "ana approved gate", "go failed")
    await expect(page.locator("#story")).to_contain_text("fine by me")
    await expect(page.locator("#retry-terms")).to_contain_text("It asks again for the approval gate")


async def test_resolving_shows_the_fields_and_checks_them(server, look):
    page = await look(await started(server, PAYING))
    await page.get_by_label("receipt").fill(" ")
    await page.get_by_label("Other fields").fill('{"reciept": "r1"}')
    await page.get_by_role("button", name="It is done").click()
    await expect(page.locator(".card.task")).to_contain_text("did you mean 'receipt'")
    await expect(page.locator(".card.task")).to_contain_text("Read by 'tell'")
    await is_accessible(page)
    await page.get_by_label("Other fields").fill("")
    await page.get_by_role("textbox", name="receipt").first.fill("r1")
    await page.get_by_role("button", name="It is done").click()
    await tells(page, "pay may or may not", "ana resolved pay as done", "tell succeeded")


async def test_a_run_that_is_held_says_by_what(server, look):
    run = await started(server, PAYING)
    await server.operator.runs.cancel(run)
    page = await look(run)
    await expect(page.locator("#held")).to_contain_text("cancelled, and ends once the uncertain step 'pay'")
    await expect(page.locator("#cancel")).to_have_count(0)
    run = await started(server, f"name: idle\n{WAIT}")
    await server.operator.workflows.pause("idle")
    await expect((await look(run)).locator("#held")).to_contain_text("Its workflow is paused")
    await page.get_by_role("link", name="general").click()
    await expect(page.locator(".card.run")).to_contain_text(["uncertain step", "paused"])
    await page.get_by_role("link", name="Runs").click()
    await expect(page.locator("#runs tbody tr")).to_contain_text(["paused", "uncertain step"])


async def test_a_task_that_a_person_declines_is_declined(server, look):
    run = await started(server, "name: asking\nsteps: [{id: check, action: ask, to: ana, text: Look}]")
    page = await look(run)
    await page.get_by_text("Decline…").click()
    await page.get_by_label("Why").fill("not mine")
    await page.get_by_role("button", name="Decline, and fail").click()
    await expect(page.locator(".verdict")).to_contain_text("Declined by ana")
    await expect(page.locator("#ending")).to_contain_text(
        "task_declined step 'check' failed: ana declined it"
    )
    await tells(page, "ana declined check")


async def test_what_would_be_refused_is_not_offered(server, look):
    undo = "undo: {action: fail, code: stuck}"
    for name, key in (("plain", ""), ("keyed", "idempotency_key: k, ")):
        pay = f"{{id: pay, action: run_skill, skill: echo, with: {{text: a}}, {key}{undo}}}"
        await server.operator.workflows.publish(
            f"name: {name}\nsteps: [{pay}, {{id: stop, action: fail, code: no_luck}}]"
        )
        parent = f"name: over-{name}\nsteps: [{{id: sub, action: run_workflow, workflow: {name}}}]"
        child = (await server.operator.runs.get(await started(server, parent, until="failed"))).steps[0].child
        page = await look(child, "?step=pay")
        await expect(page.locator("#child")).to_contain_text("A child is retried through")
        await expect(page.locator("#retry")).to_have_count(0)
        await expect(page.get_by_role("button", name="It is done")).to_have_count(1 if key else 0)
    await page.get_by_role("button", name="It is done").click()
    await expect(page.get_by_role("button", name="It is done")).to_have_count(0)
    await expect(page.locator("#story li").last).to_contain_text(
        "ana resolved the failed undo of pay as done"
    )


async def test_an_approval_counts_only_those_who_are_left(server, look):
    people = {name: server.client(await server.member(name)) for name in ("bo", "cy", "di")}
    gate = "{id: gate, action: request_approval, from: [bo, cy, di], quorum: 2, message: Go}"
    run = await started(server, f"name: voted\nsteps: [{gate}]")
    task = await server.operator.tasks.of_step(run, "gate")
    await people["bo"].tasks.decide(task, True)
    await server.operator.members.remove("bo")
    await people["di"].tasks.decide(task, True)
    card = (await look(run)).locator(".card.task")
    await expect(card).to_contain_text("Waiting for cy")
    await expect(card).to_contain_text("This does not count: bo")
    await server.operator.members.remove("cy")
    page = await look(run)
    await expect(card).to_contain_text("It needs 1 more approval, and nobody can still answer")
    await is_accessible(page)
    step = (await server.operator.runs.get(run)).steps[0]
    assert step.responders == [] and "cy was removed" in step.waiting_for


async def test_a_long_story_leaves_out_the_routine_and_comes_in_pages(server, ana):
    items = "{id: each, for_each: %s, action: run_skill, skill: echo, with: {text: a}}" % list(range(150))  # noqa: UP031
    run = await started(server, f"name: long\nsteps: [{items}, {{id: w, action: wait_for_event, event: go}}]")
    await server.operator.runs.send(run, "go")
    assert len((await ana.open(f"runs/{run}"))["story"].all("li")) == 3
    stay = "name: busy\ntype: state-machine\nstates: {a: {transitions: [{event: go, target: a}]}}"
    run = await started(server, stay)
    for _ in range(80):
        await server.operator.runs.send(run, "go")
    assert "visit 81" in (await ana.open(f"runs/{run}"))["story"].text
    await ana.follow("141 earlier lines")
    first = (await ana.follow("41 earlier lines"))["story"].text
    assert "visit 2 " in first and "visit 81" not in first
    await ana.follow("141 later lines")
    assert "visit 81" in (await ana.follow("41 later lines"))["story"].text


async def test_a_message_in_a_closed_channel_is_not_linked(server, surf, ana):
    await server.operator.channels.add("board", open=False)
    step = "{id: check, action: ask, to: ana, text: Look, channel: board}"
    run = await started(server, f"name: asking\nsteps: [{step}]")
    assert "Open the message" in (await ana.open(f"runs/{run}"))["story"].text
    page = await (await surf("bo")).open(f"runs/{run}")
    assert "check asked ana" in page["story"].text and "board" not in page["story"].text
    assert "Open the message" not in page["story"].text
