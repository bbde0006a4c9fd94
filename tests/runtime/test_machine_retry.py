"""The retry of a state machine goes on where the machine stopped."""

import json

GATE = {"id": "gate", "type": "request_approval", "from": "ana", "message": "Go?"}


def call(name, **keys):
    arguments = {"name": name, **keys.pop("input", {})}
    return {"id": name, "skillId": "work", "input": arguments, **keys}


def on(event, target, **keys):
    return {"event": event, "target": target, **keys}


def states(**changes):
    return {
        "draft": {"onEnter": call("write"), "transitions": [on("complete", "review")]},
        "review": {
            "transitions": [on("accept", "ship"), on("return", "draft"), {"after": "1h", "target": "draft"}]
        },
        "ship": {"onEnter": call("upload"), "transitions": [on("complete", "done")]},
        "done": {},
    } | changes


async def publish(driver, states, **keys):
    output = {"draft": "{{ write.call }}", "rounds": "{{ visits.draft }}"}
    source = {"name": "flow", "type": "state-machine", "states": states, "output": output, **keys}
    await driver.session.workflows.publish(json.dumps(source))


async def played(driver, states, *events, failing="upload", **keys):
    await publish(driver, states, **keys)
    driver.script.failing.add(failing)
    run = await driver.start()
    await send(driver, run, *events)
    return run


async def send(driver, run, *events):
    for event in events:
        if event == "an hour":
            await driver.advance(3600)
        elif event in ("approve", "reject"):
            await driver.session.tasks.decide(
                await driver.session.tasks.of_step(run, "gate"), event == "approve"
            )
        else:
            await driver.session.runs.send(run, event)
        await driver.world.settle()


async def mended(driver, run, **options):
    driver.script.failing.clear()
    driver.script.calls.clear()
    return await driver.show(await driver.retry(run, **options))


async def test_it_goes_on_after_the_rounds_that_events_and_timers_made(driver):
    first = await played(driver, states(), "return", "an hour", "accept")
    second = await driver.retry(first)
    assert await driver.status(second) == "failed"
    third = await mended(driver, second)
    assert (third.status, third.output) == ("succeeded", {"draft": 3, "rounds": 3})
    assert driver.script.calls == ["upload"]
    assert [step.source for step in third.steps] == ["kept", "kept", "kept", None]
    assert (await driver.show(second)).retried_by == third.id
    runs = driver.session.access.storage.runs
    live = driver.session.access.read(lambda: runs.find(third.id))
    assert driver.session.access.read(lambda: runs.load(live.number, from_snapshot=False)).state == live.state


async def test_a_cancelled_machine_waits_in_the_round_that_it_had_reached(driver):
    first = await played(driver, states(), "return")
    await driver.session.runs.cancel(first)
    second = await mended(driver, first)
    await send(driver, second.id, "accept")
    assert (second.state, (await driver.show(second.id)).output) == ("review", {"draft": 2, "rounds": 2})


async def test_it_goes_back_from_a_bad_end_to_the_state_that_failed(driver):
    ship = {"onEnter": call("upload"), "transitions": [on("complete", "done"), on("fail", "tidy")]}
    tidy = {"transitions": [on("seen", "failed")]}
    first = await played(driver, states(ship=ship, tidy=tidy, failed={}), "return", "accept", "seen")
    assert (await mended(driver, first)).output == {"draft": 2, "rounds": 2}


async def test_an_event_whose_action_failed_need_not_be_sent_again(driver):
    review = {"transitions": [on("accept", "ship", action=call("stamp")), on("return", "draft")]}
    first = await played(driver, states(review=review), "return", "accept", failing="stamp")
    assert (await mended(driver, first)).status == "succeeded"
    assert driver.script.calls == ["stamp", "upload"]


async def test_only_the_approval_of_the_last_round_is_asked_again(driver):
    review = {"onEnter": GATE, "transitions": [on("complete", "ship"), on("fail", "draft")]}
    second = await mended(driver, await played(driver, states(review=review), "reject", "approve"))
    assert (second.state, driver.script.calls) == ("review", [])
    await send(driver, second.id, "approve")
    assert (await driver.show(second.id)).output == {"draft": 2, "rounds": 2}


async def test_a_mended_version_goes_on_too_but_not_past_a_state_that_changed(driver):
    first = await played(driver, states(), "return", "accept")
    ship = {"onEnter": [call("pack"), call("upload")], "transitions": [on("complete", "done")]}
    await publish(driver, {"draft": states()["draft"], "ship": ship} | states(ship=ship))
    second = await driver.retry(first, version=2)
    assert driver.script.calls[-3:] == ["upload", "pack", "upload"]
    draft = {"onEnter": call("write", input={"fails": False}), "transitions": [on("complete", "review")]}
    await publish(driver, states(draft=draft))
    assert ((await mended(driver, second, version=3)).state, driver.script.calls) == ("review", ["write"])


async def test_an_event_is_not_taken_over_for_work_that_is_done_anew(driver):
    first = await played(driver, states(), "return", "accept")
    second = await mended(driver, first, from_step="write[1]")
    assert (second.state, driver.script.calls) == ("review", ["write"])
    assert [step.source for step in second.steps[:2]] == ["kept", None]


async def test_what_was_undone_is_done_again(driver):
    write = call("write", undo={"skillId": "work", "input": {"name": "unwrite"}})
    draft = {"onEnter": write, "transitions": [on("complete", "review")]}
    second = await mended(driver, await played(driver, states(draft=draft), "accept"))
    assert (second.state, driver.script.calls) == ("review", ["write"])


async def test_a_retry_that_has_to_queue_goes_on_when_its_turn_comes(driver):
    first = await played(driver, states(), "return", "accept", concurrency={"limit": 1})
    other = await driver.start()
    second = await mended(driver, first)
    await driver.session.runs.cancel(other)
    await driver.world.settle()
    assert (second.status, (await driver.show(second.id)).output) == ("queued", {"draft": 2, "rounds": 2})


async def test_the_retry_of_a_retry_goes_on_at_the_same_place(driver):
    run = await played(driver, states(), "return", "accept")
    again = await driver.retry(run)
    await driver.world.settle()
    assert (await driver.show(again)).status == "failed"
    last = await mended(driver, again)
    assert (last.status, last.output["rounds"]) == ("succeeded", 2)
    assert len(driver.script.calls) == 1
