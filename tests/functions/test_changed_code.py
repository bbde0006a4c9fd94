import asyncio

import pytest
from function_runs import Elsewhere, decide, deploy, inbox, send, show, start, statuses

from threadwork import Run, skill, workflow
from threadwork.testing.guarantees import broken_guarantees
from threadwork.testing.world import World

made = []


@skill
async def note(text: str) -> str:
    made.append(text)
    return text


@skill(needs_approval=True)
async def pay(amount: int) -> str:
    made.append(amount)
    return f"paid {amount}"


@workflow("order")
async def first(run: Run) -> list[str]:
    notes = [await run.step(name).call(note, name) for name in ("a", "b", "c")]
    return [*notes, await run.step("pay", approval={"from": "ana"}).call(pay, 10)]


@workflow("order")
async def rearranged(run: Run) -> list[str]:
    notes = [await run.step(name).call(note, name) for name in ("c", "new", "a")]
    return [*notes, await run.step("pay", approval={"from": "ana"}).call(pay, 10)]


@workflow("order")
async def dearer(run: Run) -> list[str]:
    notes = [await run.step(name).call(note, name) for name in ("a", "b", "c")]
    return [*notes, await run.step("pay", approval={"from": "ana"}).call(pay, 99)]


@workflow("order")
async def renamed(run: Run) -> list[str]:
    notes = [await run.step(name).call(note, name) for name in ("a", "b", "c")]
    return [*notes, await run.step("charge", approval={"from": "ana"}).call(pay, 10)]


@workflow("order")
async def faulty(run: Run) -> list[str]:
    return [await run.step("a").call(note, "a"), {}["missing"]]


@pytest.fixture(params=[lambda function: function, Elsewhere], ids=["here", "elsewhere"])
def place(request):
    return request.param


@pytest.fixture
async def world(place):
    made.clear()
    async with World.open([note, pay, place(first)]) as world:
        yield world


@pytest.fixture
async def run(world):
    return await start(world, "order")


async def asked(world):
    return {item.step: item.text for item in await inbox(world)}


async def test_a_run_finishes_after_its_code_gains_loses_and_reorders_calls(world, run, place):
    await deploy(world, place(rearranged))
    await world.restart()
    run = await decide(world, run, "pay")
    assert run.output == {"value": ["c", "new", "a", "paid 10"]}
    assert made == ["a", "b", "c", "new", 10]


@pytest.mark.parametrize(
    ("code", "new"), [(dearer, 'new: pay {"amount": 99}'), (renamed, 'new: charge (pay) {"amount": 10}')]
)
async def test_a_changed_call_is_held_and_its_old_approval_pays_nothing(world, run, place, code, new):
    await deploy(world, place(code))
    tasks = await asked(world)
    assert [*tasks] == ["pay.approval", "accept_change"]
    assert 'recorded: pay {"amount": 10}' in tasks["accept_change"] and new in tasks["accept_change"]
    run = await decide(world, run, "pay")
    await world.restart()
    assert (run.status, made, [*await asked(world)]) == ("waiting", ["a", "b", "c"], ["accept_change"])
    assert new in run.held

    await deploy(world, place(first))
    run = await show(world, run)
    assert (run.output["value"][-1], made[3:], await asked(world)) == ("paid 10", [10], {})


async def test_a_change_that_no_deploy_announced_is_found_before_the_payment(world, run, place):
    amount = 10

    @workflow("order")
    async def reading(run: Run) -> str:
        return await run.step("pay", approval={"from": "ana"}).call(pay, amount)

    await deploy(world, place(reading))
    amount = 99
    await world.restart()
    assert [*await asked(world)] == ["pay.approval"]
    run = await decide(world, run, "pay")
    assert (run.status, made[3:], [*await asked(world)]) == ("waiting", [], ["accept_change"])


@pytest.mark.parametrize("approved", [False, True])
async def test_the_owner_accepts_the_new_call_which_needs_an_approval_of_its_own(world, run, place, approved):
    await deploy(world, place(dearer))
    if approved:
        await decide(world, run, "pay")
    await decide(world, run, "accept_change")
    await world.restart()
    [(step, text)] = (await asked(world)).items()
    assert (step, '"amount": 99' in text, made[3:]) == ("pay.approval", True, [])
    run = await decide(world, run, "pay")
    assert (run.output["value"][-1], made[3:]) == ("paid 99", [99])


@workflow
async def settle(run: Run) -> str:
    return await run.step("pay", repeatable=False).call(note, "paid")


async def paying(run):
    await run.step("pay", repeatable=False).call(note, "paid")


async def paying_otherwise(run):
    await run.step("charge").call(note, "paid in full")


async def paying_in_a_child(run):
    await run.call(settle)


async def paying_when_approved(run):
    await run.step("pay", approval={"from": "ana"}).call(pay, 10)


async def paying_more_when_approved(run):
    await run.step("charge", approval={"from": "ana"}).call(pay, 11)


def and_waiting(*parts):
    @workflow("order")
    async def order(run: Run) -> None:
        for part in parts:
            await part(run)
        await run.wait_for_event("shipped")

    return order


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (paying, paying_otherwise),
        (paying, paying_in_a_child),
        (paying_in_a_child, paying),
        (paying_when_approved, paying_more_when_approved),
    ],
)
async def test_a_payment_is_not_made_again_under_another_name_with_other_arguments(place, old, new):
    made.clear()
    async with World.open([note, pay, settle, place(and_waiting(old))]) as world:
        run = await start(world, "order")
        if old is paying_when_approved:
            await decide(world, run, "pay")
        await deploy(world, place(and_waiting(new)))
        await world.restart()
        run = await send(world, run, "shipped")
        assert (run.status, len(made), [*await asked(world)]) == ("waiting", 1, ["accept_change"])


async def test_a_call_that_only_awaits_its_approval_holds_no_new_child(place):
    made.clear()
    async with World.open([note, pay, settle, place(and_waiting(paying_when_approved))]) as world:
        run = await start(world, "order")
        await deploy(world, place(and_waiting(paying_in_a_child, paying_when_approved)))
        await world.restart()
        await decide(world, run, "pay")
        assert ((await send(world, run, "shipped")).status, made) == ("succeeded", ["paid", 10])


async def test_the_owner_refuses_the_new_call(world, run, place):
    await deploy(world, place(dearer))
    run = await decide(world, run, "accept_change", False)
    assert (run.status, run.code, await asked(world)) == ("failed", "code_changed", {})


async def test_code_that_fails_where_the_old_did_not_holds_the_run(world, run, place):
    await deploy(world, place(faulty))
    assert "KeyError: 'missing'" in (await asked(world))["accept_change"]
    await deploy(world, place(first))
    assert [*await asked(world)] == ["pay.approval"]
    await deploy(world, place(faulty))
    assert (await decide(world, run, "accept_change")).code == "function_failed"


async def test_a_run_goes_on_when_the_wait_that_it_stands_at_is_dropped(world, run, place):
    @workflow("order")
    async def free(run: Run) -> str:
        return await run.step("b").call(note, "b")

    await deploy(world, place(free))
    run = await show(world, run)
    assert (run.output, await asked(world), made) == ({"value": "b"}, {}, ["a", "b", "c"])


async def test_a_call_that_an_accepted_one_stopped_is_made_again_if_the_code_still_wants_it():
    @workflow("waits")
    async def old(run: Run) -> None:
        await run.wait_for_event("second")

    @workflow("waits")
    async def new(run: Run) -> None:
        await run.wait_for_event("first")
        await run.wait_for_event("second")

    async with World.open([old]) as world:
        run = await start(world, "waits")
        await deploy(world, new)
        await decide(world, run, "accept_change")
        await send(world, run, "first")
        await world.restart()
        run = await send(world, run, "second")
        assert (run.status, statuses(run)["wait_for_event[0]"]) == ("succeeded", "cancelled")
        assert broken_guarantees(world.wiring, []) == []


async def test_a_call_without_arguments_is_held_when_it_is_renamed():
    @skill
    async def ping() -> None:
        made.append("ping")

    @workflow("pings")
    async def old(run: Run) -> None:
        await run.call(ping)
        await run.wait_for_event("go")

    @workflow("pings")
    async def new(run: Run) -> None:
        await run.step("pong").call(ping)

    made.clear()
    async with World.open([ping, old]) as world:
        await start(world, "pings")
        await deploy(world, new)
        assert "recorded: ping {}\nnew: pong (ping) {}" in (await asked(world))["accept_change"]
        assert made == ["ping"]


async def test_equal_calls_keep_their_own_results_in_as_completed():
    @workflow
    async def many(run: Run) -> list[list[int]]:
        async def worker(number: int) -> list[int]:
            return [number, (await run.call(ticket))]

        results = [await each for each in asyncio.as_completed([*map(worker, range(20))])]
        seen.append(results)
        await run.wait_for_event("go")
        return results

    @skill
    async def ticket() -> int:
        return next(tickets)

    seen, tickets = [], iter(range(100))
    async with World.open([many, ticket]) as world:
        run = await start(world, "many")
        await world.restart()
        assert (await send(world, run, "go")).output == {"value": seen[0]}
        assert len(seen) == 2
