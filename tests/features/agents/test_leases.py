"""Leases, through the API and under a virtual clock."""

import asyncio
import json

import pytest
from serving import UNLIMITED

from threadwork.errors import ClosedError, ConflictError, InvalidError, NotFoundError
from threadwork.testing.clock import VirtualClock

STEPS = [
    {"id": "note", "action": "send_message", "text": "The disk is full."},
    {"id": "q", "action": "ask", "to": "bot", "text": "Why?", "reply_to": "{{ steps.note.output.event_id }}"},
]


@pytest.fixture
async def server(start_server):
    server = await start_server(**UNLIMITED, options={"clock": VirtualClock()})
    server.bot = server.client(await server.member("bot", kind="agent")).leases
    await server.operator.workflows.publish(json.dumps({"name": "flow", "steps": STEPS}))
    return server


def pass_time(server, ms):
    clock = server.host.wiring.clock
    clock.jump_to(clock.now() + ms)


async def test_each_task_goes_to_one_holder_with_its_thread(server):
    runs = [(await server.operator.runs.start("flow")).id for _ in range(3)]
    taken = await asyncio.gather(*(server.bot.take(f"copy {number}", 10) for number in range(8)))
    tasks = [task for task in taken if task]
    assert sorted(task.run for task in tasks) == sorted(runs)
    assert (tasks[0].text, [said.text for said in tasks[0].thread]) == ("Why?", ["The disk is full."])
    assert [await server.bot.take(f"copy {number}", 10) for number in range(8)] == taken


async def test_a_lease_lasts_from_its_latest_renewal(server):
    await server.operator.runs.start("flow")
    task = await server.bot.take("a", 10)
    pass_time(server, 9000)
    await server.bot.renew(task.id, "a", 10)
    pass_time(server, 9999)
    assert await server.bot.take("b", 10) is None
    pass_time(server, 1)
    assert await server.bot.take("b", 10) == task
    with pytest.raises(ConflictError):
        await server.bot.renew(task.id, "a", 10)
    await server.bot.renew(task.id, "b", 0)
    assert await server.bot.take("a", 10) == task


async def test_a_held_renewal_hears_of_a_cancellation(server):
    run = await server.operator.runs.start("flow")
    task = await server.bot.take("a", 10)
    renewal = asyncio.create_task(server.bot.renew(task.id, "a", 10, wait=50))
    await server.operator.runs.cancel(run.id)
    with pytest.raises(ClosedError):
        await renewal


async def test_only_ones_own_tasks_are_leased_and_no_approval(server):
    gate = {"id": "gate", "needs": [], "action": "request_approval", "from": "ana", "message": "Go?"}
    await server.operator.workflows.publish(json.dumps({"name": "flow", "steps": [*STEPS, gate]}))
    await server.operator.runs.start("flow")
    task, ana = await server.bot.take("a", 10), server.client().leases
    assert await ana.take("a", 10) is None
    with pytest.raises(NotFoundError):
        await ana.renew(task.id, "a", 0)
    for holder, seconds in [("", 10), ("a" * 129, 10), ("a", 3601), ("a", -1)]:
        with pytest.raises(InvalidError):
            await server.bot.take(holder, seconds)
