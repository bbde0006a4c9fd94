"""What the outbox has under way in all."""

import pytest

from threadwork.net.failures import DeliveryError
from threadwork.runtime.outbox import call_slots
from threadwork.runtime.seams import Tuning

TIMED_OUT = DeliveryError("timed_out", "no answer in time", reach="unknown")
SAY = {"id": "say", "action": "send_message", "text": "hello"}


async def subscribe(stage, *names):
    for name in names:
        await stage.session.subscriptions.add(f"https://{name}.test/", types=["run.succeeded"])


async def test_many_endpoints_that_hang_hold_few_sockets_and_delay_no_other(stage):
    stage.answer = lambda request: "hang" if "slow" in request.url else 200
    await stage.publish(SAY)
    await subscribe(stage, *(f"slow{number}" for number in range(99)), "quick")
    for _ in range(5):
        await stage.start()
    quick = sum("quick" in request.url for request in stage.requests)
    assert quick == 5 and len(stage.requests) - quick <= 128


@pytest.mark.parametrize("tuning", [Tuning(crowded_outbox=2, lane_shares=((3, 1),))])
async def test_endpoints_that_are_known_to_hang_leave_places_for_the_others(stage):
    stage.answer = lambda request: TIMED_OUT if "slow" in request.url else 200
    await stage.publish(SAY)
    await subscribe(stage, *(f"slow{number}" for number in range(6)), "quick")
    await stage.start()
    stage.answer = lambda request: "hang" if "slow" in request.url else 200
    for _ in range(3):
        await stage.start()
    assert sum("quick" in request.url for request in stage.requests) == 4


@pytest.mark.parametrize("tuning", [Tuning(reserved_calls=call_slots.MAX_IN_ALL - 2)])
async def test_steps_that_call_endpoints_known_to_hang_leave_places_for_the_others(stage):
    for name in ("slow", "quick"):
        call = {"id": "call", "action": "call_webhook", "url": f"https://{name}.test/", "retries": 1}
        await stage.publish(call, name=name)
    stage.answer = TIMED_OUT
    await stage.start("slow")
    stage.answer = lambda request: "hang" if "slow" in request.url else 200
    hanging = [await stage.start("slow") for _ in range(3)]
    await stage.start("quick")
    assert ["quick" in request.url for request in stage.requests] == [False, False, False, True]
    for run in hanging[:2]:
        await stage.session.runs.cancel(run)
    await stage.world.settle()
    assert len(stage.requests) == 5


@pytest.mark.parametrize("tuning", [Tuning(lane_shares=((2, 1),))])
async def test_past_the_limit_a_delivery_waits_for_a_place(stage):
    await stage.publish(SAY)
    await subscribe(stage, *"abcde")
    await stage.start()
    assert len(stage.requests) == 5
    stage.answer = "hang"
    await stage.start()
    assert len(stage.requests) == 7
