from datetime import UTC, datetime

from threadwork import skill
from threadwork.schemas.views import instant
from threadwork.testing.clock import VirtualClock
from threadwork.testing.world import World

PAUSE_THEN_WORK = """
name: w
steps:
  - {id: pause, action: delay, duration: 1h}
  - {id: work, action: run_skill, skill: work}
"""


async def start(world):
    await world.session().workflows.publish(PAUSE_THEN_WORK)
    return (await world.session().runs.start("w")).id


def test_the_clock_starts_on_a_monday_morning():
    assert instant(VirtualClock().now()) == datetime(2030, 1, 7, 8, tzinfo=UTC)


async def test_advance_stops_at_each_timer_and_waits_for_a_thread():
    @skill
    def work():
        return {"at": world.clock.now() - began}

    async with World.open([work]) as world:
        began, run = world.clock.now(), await start(world)
        await world.advance(86_400_000)
        view = await world.session().runs.get(run)
    assert (view.status, view.steps[1].output) == ("succeeded", {"at": 3_600_000})


async def test_a_restart_repeats_a_call_that_was_asleep():
    calls = []

    @skill
    async def work():
        calls.append(world.clock.now() - began)
        await world.clock.sleep(10_000)

    async with World.open([work]) as world:
        began, run = world.clock.now(), await start(world)
        await world.advance(3_605_000)
        await world.restart(1000)
        assert (await world.session().runs.get(run)).status == "running"
        await world.advance(10_000)
        assert (await world.session().runs.get(run)).status == "succeeded"
    assert calls == [3_600_000, 3_606_000]
