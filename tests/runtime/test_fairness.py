"""Whose queued step is next: in one process on SQLite, and with two servers on PostgreSQL."""

import asyncio
import json
from collections import Counter
from contextlib import AsyncExitStack

import pytest
from postgres import postgres_database, postgres_url

from threadwork.app.host import Host, Options
from threadwork.app.operator.workspaces import add_workspace
from threadwork.runtime.dispatch.backlog import Backlog
from threadwork.runtime.seams import Seams, Tuning
from threadwork.skills.base import Skill

__all__ = ["postgres_database", "postgres_url"]


class Work(Skill):
    """One call at a time in each process, which lasts until it is let go."""

    name, capacity = "work", 1

    def __init__(self):
        self.calls = asyncio.Queue()

    async def call(self, arguments, context):
        self.calls.put_nowait((arguments["who"], done := asyncio.Event()))
        await done.wait()
        return {}


class Site:
    def __init__(self, hosts, work):
        self.hosts, self.work, self.running = hosts, work, []

    async def flood(self, name, calls, *, workspace=None, host=None, step=None, **keys):
        step = step or {"action": "run_skill", "skill": "work", "with": {"who": name}}
        steps = [{"id": "a", "for_each": f"{{{{ {[*range(calls)]} }}}}", "max_parallel": calls, **step}]
        self.hosts.reverse()
        session = (host or self.hosts[0]).operator(workspace=workspace)
        await session.workflows.publish(json.dumps({"name": name, "steps": steps, **keys}))
        return (await session.runs.start(name)).id

    async def next(self, count):
        """Who gets the places that come free, one after another."""
        order = []
        for _ in range(count):
            self.running.pop(0).set()
            who, done = await asyncio.wait_for(self.work.calls.get(), 50)
            order.append(who)
            self.running.append(done)
        return order


@pytest.fixture(params=["one process", "two servers"])
def databases(request):
    return [None] if request.param == "one process" else [request.getfixturevalue("postgres_url")] * 2


@pytest.fixture
async def site(databases, tmp_path):
    async with AsyncExitStack() as stack:
        work, hosts = Work(), []
        for database in databases:
            options = Options(folder=tmp_path, database=database, role="service", skills=(work,))
            hosts.append(await Host.open(options))
            stack.callback(hosts[-1].wiring.lifecycle.abort)
        site = Site(hosts, work)
        for host in [*hosts]:  # Takes every place, so that what follows queues.
            await site.flood("first", 1, host=host)
            site.running.append((await work.calls.get())[1])
        yield site


async def test_a_step_does_not_wait_for_another_workflows_flood(site):
    for _ in range(3):
        await site.flood("flood", 20)
    await site.next(5)
    await site.flood("urgent", 1)
    assert "urgent" in await site.next(2)


async def test_a_workflow_that_comes_late_has_saved_no_turns(site):
    await site.flood("one", 20)
    await site.flood("two", 20)
    await site.next(12)
    await site.flood("late", 20)
    await site.next(2)
    assert Counter(await site.next(9)) == {"one": 3, "two": 3, "late": 3}


async def test_priorities_weigh_the_turns_and_the_lowest_gets_some(site):
    for priority in ("low", "normal", "high"):
        await site.flood(priority, 40, priority=priority)
    assert Counter(await site.next(42)) == {"high": 32, "normal": 8, "low": 2}


async def test_a_workspace_gains_nothing_by_more_workflows_or_a_priority(site):
    await add_workspace(site.hosts[0], "other", "olga")
    for at in range(4):
        await site.flood(f"loud{at}", 5, priority="high")
    await site.flood("quiet", 10, workspace="other", priority="low")
    assert (await site.next(10)).count("quiet") == 5


async def test_a_childs_steps_take_the_turns_of_its_root(site):
    step = {"id": "a", "action": "run_skill", "skill": "work", "with": {"who": "{{ input.who }}"}}
    child = {"name": "child", "input": {"who": "string"}, "steps": [step]}
    await site.hosts[0].operator().workflows.publish(json.dumps(child))
    for name, priority in (("flood", "normal"), ("urgent", "high")):
        call = {"action": "run_workflow", "workflow": "child", "with": {"who": name}}
        await site.flood(name, 10, step=call, priority=priority)
    assert Counter(await site.next(10)) == {"urgent": 8, "flood": 2}


async def test_steps_get_turns_after_a_pause_and_leave_none_behind(site):
    owner = site.hosts[0].operator()
    flood = await site.flood("flood", 20)
    steps = [
        {"id": "wait", "action": "wait_for_event", "event": "go"},
        {"id": "a", "action": "run_skill", "skill": "work", "with": {"who": "paused"}},
    ]
    await owner.workflows.publish(json.dumps({"name": "paused", "steps": steps}))
    paused = (await owner.runs.start("paused")).id
    await owner.workflows.pause("paused")
    await owner.runs.send(paused, "go")
    assert await site.next(3) == ["flood"] * 3
    await owner.workflows.unpause("paused")
    assert "paused" in await site.next(3)
    await owner.runs.cancel(flood)
    db = site.hosts[0].storage.db
    assert db.all("SELECT skill FROM workflow_turns UNION SELECT skill FROM workspace_turns") == []


async def test_a_fan_out_of_one_workspace_does_not_hold_up_the_steps_of_another(databases, tmp_path):
    seams = Seams(tuning=Tuning(effects_per_job=2, batch_seconds=0))
    host = await Host.open(Options(folder=tmp_path, database=databases[0], role="service", seams=seams))
    try:
        await add_workspace(host, "other", "olga")
        site, post = Site([host], None), {"action": "send_message", "text": "Hello"}
        flood = await site.flood("flood", 100, step=post)
        small = await site.flood("small", 6, step=post, workspace="other")
        ended = []

        async def end(run, workspace):
            assert (await host.operator(workspace=workspace).runs.get(run, wait=50)).status == "succeeded"
            ended.append(run)

        await asyncio.gather(end(flood, None), end(small, "other"))
        assert ended == [small, flood]
    finally:
        await host.close()


def cost_of(db, work):
    """Instructions of SQLite's machine, or rows that PostgreSQL has read."""
    if db.spans_machines:
        read = (
            "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
            " WHERE relnamespace = CAST(current_schema() AS regnamespace)"
        )
        before = db.value(read)
        work()
        return db.value(read) - before
    instructions = []
    db._connection.set_progress_handler(lambda: bool(instructions.append(1)), 1)
    work()
    db._connection.set_progress_handler(None)
    return len(instructions)


@pytest.mark.parametrize("workspaces", [1, 100])
async def test_a_choice_costs_no_more_in_a_long_queue(site, workspaces):
    storage = site.hosts[0].storage
    db, backlog = storage.db, Backlog(storage)

    def cost(skill, first, steps, workflows):
        db.execute(
            f"WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {steps - 1})"
            " INSERT INTO backlog (run, step, skill, state, workspace, workflow)"
            f" SELECT (SELECT min(number) FROM runs), {first} + i, '{skill}', 'ready',"
            f" 'w' || (i / {steps // workflows} % {workspaces}), i / {steps // workflows} FROM n"
        )
        db.execute(
            "INSERT INTO workflow_turns SELECT DISTINCT skill, workflow, workspace, 5000 - workflow"
            f" FROM backlog WHERE skill = '{skill}'"
        )
        db.execute(
            "INSERT INTO workspace_turns SELECT DISTINCT skill, workspace, 0, 0"
            f" FROM workflow_turns WHERE skill = '{skill}'"
        )
        if db.spans_machines:
            db.execute("ANALYZE backlog, workflow_turns, workspace_turns")
        return cost_of(db, lambda: taken.extend(backlog.take(skill, 1, ("", ()))[0]))

    taken = []
    short, long = await storage.commits.submit(
        lambda: (cost("few", 100, 10, 2), cost("many", 200, 20_000, 1000))
    )
    assert len(taken) == 2
    assert 0 < long <= short * 1.5
