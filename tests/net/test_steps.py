"""Retries, breakers and dead letters of `call_webhook`."""

from itertools import pairwise

import pytest

from threadwork.errors import ForbiddenError, NotFoundError
from threadwork.net.failures import DeliveryError
from threadwork.net.transport import Answer
from threadwork.runtime.outbox.endpoints import MAX_AT_ONCE

DAY = 86_400


async def open_the_breaker(stage):
    stage.answer = 503
    await stage.call(retries=1)
    for _ in range(4):
        await stage.start()
    assert (await stage.session.endpoints.all())[0].breaker == "open"


async def test_a_failing_call_is_tried_eight_times_under_one_id(stage):
    stage.answer = Answer(500, {}, "broken")
    run = await stage.call(json={"a": 1})
    await stage.advance(DAY)
    gaps = [later - earlier for earlier, later in pairwise(stage.seconds)]
    assert len(gaps) == 7 and all(2**n <= round(gap, 3) <= 1.1 * 2**n for n, gap in enumerate(gaps))
    ids = {each.headers[name] for each in stage.requests for name in ("webhook-id", "idempotency-key")}
    assert len(ids) == 1 and ids.pop().startswith(run)
    assert (await stage.session.runs.get(run)).code == "delivery_failed"

    [letter] = await stage.letters()
    assert (letter.kind, letter.target, letter.run, letter.reason) == ("step", "call", run, "http_500")
    assert [(each.status, each.answer) for each in letter.attempts] == [(500, "answered 500: broken")] * 8
    assert (await stage.session.dead_letters.get(letter.id)).payload["body"] == '{"a":1}'
    assert "dead letter 1" in stage.notices()[0]


@pytest.mark.parametrize(
    ("header", "seconds"), [("120", 120), ("Mon, 07 Jan 2030 08:01:00 GMT", 60), ("soon", 1)]
)
async def test_retry_after_is_honoured(stage, header, seconds):
    stage.answer = lambda request: Answer(429, {"retry-after": header}) if request.attempt == 1 else 200
    run = await stage.call()
    await stage.advance(200)
    assert int(stage.seconds[1]) == seconds
    assert ((await stage.step(run)).status, await stage.letters()) == ("succeeded", [])


@pytest.mark.parametrize(
    ("answer", "status", "calls"),
    [
        (DeliveryError("unreachable", "down", reach="unsent"), "failed", 3),
        (DeliveryError("answer_lost", "lost", reach="unknown"), "uncertain", 1),
        ("hang", "uncertain", 1),
        (500, "failed", 1),
    ],
)
async def test_a_call_that_is_not_repeatable_is_retried_only_if_unsent(stage, answer, status, calls):
    stage.answer = answer
    run = await stage.call(repeatable=False, retries=3)
    await stage.advance(100)
    assert ((await stage.step(run)).status, len(stage.requests)) == (status, calls)


async def test_timeouts_open_the_breaker(stage):
    stage.answer = "hang"
    await stage.call(retries=5)
    await stage.advance(100)
    [endpoint] = await stage.session.endpoints.all()
    assert (endpoint.breaker, endpoint.last_failure) == ("open", "timed_out")
    assert len((await stage.letters())[0].attempts) == 5


async def test_calls_wait_on_disk_for_one_good_probe_and_use_no_attempts(stage):
    await open_the_breaker(stage)
    runs = [await stage.start() for _ in range(40)]
    await stage.session.runs.cancel(runs.pop())
    await stage.world.restart()
    assert (len(stage.requests), (await stage.session.endpoints.all())[0].waiting) == (5, 39)
    assert (await stage.session.runs.get(runs[0])).status == "waiting"
    assert stage.world.host.will_move(runs[0])

    await stage.advance(1)
    assert len(stage.requests) == 6
    stage.answer = 200
    await stage.advance(2)
    assert [(await stage.step(run)).status for run in runs] == ["failed"] + ["succeeded"] * 38
    assert (await stage.session.endpoints.all())[0].breaker == "closed"


async def test_a_call_waits_for_a_day_at_most(stage):
    await open_the_breaker(stage)
    run = await stage.start()
    await stage.world.restart(DAY * 1000)
    assert ((await stage.step(run)).reason, len(stage.requests)) == ("expired", 5)
    assert (await stage.letters())[-1].run == run


async def test_an_endpoint_that_hangs_delays_no_other(stage):
    stage.answer = lambda request: "hang" if "/slow/" in request.url else 200
    await stage.call({"n": [*range(80)]}, url="https://api.test/slow/{{ item }}", for_each="input.n")
    assert len(stage.requests) == MAX_AT_ONCE
    assert (await stage.step(await stage.call(url="https://api.test/quick"))).status == "succeeded"


async def test_many_endpoints_that_hang_leave_room_for_another(stage):
    stage.answer = lambda request: "hang" if "/slow" in request.url else 200
    for n in range(17):
        await stage.call({"n": [*range(MAX_AT_ONCE)]}, url=f"https://api.test/slow{n}", for_each="input.n")
    assert (await stage.step(await stage.call(url="https://api.test/quick"))).status == "succeeded"
    stage.answer = 200
    await stage.advance(60)
    assert {run.status for run in (await stage.session.runs.find()).items} == {"succeeded"}


async def test_a_letter_goes_with_its_run(stage):
    await stage.session.subscriptions.add("https://api.test/events", types=["run.failed"])
    stage.answer = 404
    await stage.call()
    await stage.advance(100)
    recent = await stage.start()
    assert (len(await stage.letters()), (await stage.session.workflows.prune(50_000)).runs) == (4, 1)
    assert [each.run for each in await stage.letters()] == [recent, recent]
    await stage.session.workflows.delete("flow")
    assert await stage.letters() == []


async def test_replaying_the_letters_of_a_run_retries_it_once(stage):
    stage.answer = 404
    run = await stage.call({"n": [1, 2, 3]}, for_each="input.n", max_failures=2)
    assert (len(await stage.letters()), len(stage.notices())) == (3, 1)
    stage.answer = 200
    outcomes = (await stage.session.dead_letters.replay(kind="step")).items
    await stage.world.settle()
    [retry] = {each.run for each in outcomes}
    assert retry != run and (await stage.session.runs.get(retry)).status == "succeeded"
    assert (len(stage.requests), await stage.letters()) == (6, [])


async def test_the_letter_of_a_run_that_went_on_is_kept_until_it_is_dropped(stage):
    stage.answer = 404
    await stage.call(on_failure="skip-and-warn")
    [kept] = (await stage.session.dead_letters.replay([1])).items
    assert kept.outcome == "kept" and "succeeded" in kept.message
    await stage.session.dead_letters.drop(all=True)
    assert await stage.letters() == []


async def test_letters_are_for_the_admins_who_may_read_their_channel(stage):
    await stage.session.members.add("bo")
    await stage.session.members.add("cy", role="admin")
    await stage.session.channels.add("quiet", open=False)
    await stage.publish({"id": "call", "action": "call_webhook", "url": "https://api.test/"}, channel="quiet")
    stage.answer = 404
    await stage.start()
    with pytest.raises(ForbiddenError):
        await stage.world.session("bo").dead_letters.find()
    outsider = stage.world.session("cy")
    outsider.access.operator = False
    assert (await outsider.dead_letters.find()).items == []
    with pytest.raises(NotFoundError):
        await outsider.dead_letters.drop([1])


async def test_a_run_is_not_pruned_while_its_delivery_waits(stage):
    await stage.session.subscriptions.add("https://api.test/events", types=["run.succeeded"])
    stage.answer = lambda request: 503 if request.url.endswith("events") else 200
    await stage.call()
    await stage.advance(100)
    assert (await stage.session.workflows.prune(1000)).held == 1
    await stage.advance(DAY)
    assert len(await stage.letters()) == 1
    assert ((await stage.session.workflows.prune(1000)).runs, await stage.letters()) == (1, [])
