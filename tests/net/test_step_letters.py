"""A step's dead letter, through the retries of its run."""

import pytest

from threadwork.errors import NotFoundError


def call(step_id, **keys):
    return {"id": step_id, "action": "call_webhook", "url": f"https://api.test/{step_id}", **keys}


async def retry(stage, run, **options):
    again = await stage.session.runs.retry(run, **options)
    await stage.world.settle()
    return again.id


async def replay(stage, *ids):
    outcomes = (await stage.session.dead_letters.replay(ids, all=not ids)).items
    await stage.world.settle()
    return [(each.outcome, each.run) for each in outcomes]


async def test_what_a_retry_by_hand_delivered_is_not_listed_or_sent_again(stage):
    stage.answer = 404
    second = await retry(stage, await stage.call())
    assert [letter.run for letter in await stage.letters()] == [second]
    stage.answer = 200
    third = await retry(stage, second)
    assert await stage.letters() == await replay(stage) == []
    with pytest.raises(NotFoundError, match=third):
        await stage.session.dead_letters.get(2)
    assert await replay(stage, 1, 2) == [("dropped", second), ("replayed", third)]
    assert len(stage.requests) == 3


async def test_a_letter_comes_back_if_the_retry_ends_without_sending_it(stage):
    stage.answer = 404
    await stage.publish(
        call("a", on_failure="skip-and-warn"), call("b", on_failure="skip-and-warn"), call("c")
    )
    await stage.start()
    stage.answer = "hang"
    outcomes = await replay(stage)
    [(outcome, second)] = {*outcomes}
    assert (outcome, len(outcomes), await stage.letters()) == ("replayed", 3, [])
    await stage.session.runs.cancel(second)
    await stage.world.settle()
    assert [letter.target for letter in await stage.letters()] == ["a", "b", "c"]
    [kept] = (await stage.session.dead_letters.replay([2])).items
    assert kept.outcome == "kept" and f"retry run {second}" in kept.message
    stage.answer = 200
    await retry(stage, second)
    assert await stage.letters() == []


async def test_only_the_items_that_were_delivered_lose_their_letters(stage):
    stage.answer = 404
    run = await stage.call(
        {"n": [1, 2]}, url="https://api.test/{{ item }}", for_each="input.n", max_failures=2
    )
    stage.answer = lambda request: 200 if request.url.endswith("1") else 404
    second = await retry(stage, run, from_step="call[1]")
    assert [(letter.target, letter.run) for letter in await stage.letters()] == [("call[1]", second)]


async def test_a_group_s_next_attempt_settles_the_letter_of_its_last(stage):
    stage.answer = 500
    await stage.publish({"id": "all", "retries": 2, "steps": [call("a", retries=1)]})
    await stage.start()
    assert len(await stage.letters()) == 1
    stage.answer = 200
    await stage.advance(10)
    assert await stage.letters() == []


async def test_a_child_s_letter_follows_the_retry_of_its_parent(stage):
    stage.answer = 404
    await stage.publish(call("a"), name="child")
    await stage.publish({"id": "go", "action": "run_workflow", "workflow": "child"})
    run = await stage.start()
    stage.answer = 200
    await retry(stage, run)
    assert await stage.letters() == []


async def test_the_letter_of_an_undo_is_kept_and_nothing_is_done_again(stage):
    stage.answer = lambda request: 200 if request.url.endswith("/a") else 404
    undo = {"action": "call_webhook", "url": "https://api.test/undo"}
    await stage.publish(call("a", undo=undo), {"id": "stop", "action": "fail", "message": "No"})
    await stage.start()
    assert (await replay(stage), len(stage.requests)) == ([("kept", None)], 2)
