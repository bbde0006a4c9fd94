"""Three real servers take runs while they are killed, frozen and cut off, and PostgreSQL crashes.

CLUSTER_RUNS sets how many; `make soak-cluster` takes 10,000. Limits are pressed in two ways. The jobs pass
through theirs, and triggers note how full each is at every commit. A crowd fills others and holds them
through each round of faults, and its calls are counted from outside.
"""

import asyncio
import json
import os
import time
from collections import Counter

import aiohttp
import pytest
from cluster.failing_servers import Cluster, until

from threadwork.testing.guarantees import SeenCall, broken_guarantees

RUNS = max(100, int(os.environ.get("CLUSTER_RUNS", "0")))
SEED = int(os.environ.get("CLUSTER_SEED", "1"))
ROUNDS = min(10, 1 + RUNS // 500)
"""Of faults, spread over the runs."""
PILE_UP_ROUND = 2
"""No desk comes free in this one, until every job has started and joined the line."""
DESKS, CHILDREN = 12, 8
CROWD, ADMITTED, CHAIRS, METER_SECONDS = 8, 6, 4, 2
LANES = 48
"""With the approvers, fewer than the client's 100 connections."""
LEAST_SECONDS = 5
"""The starts take at least this long, so that even a few meet the faults."""
COUNT_SECONDS = max(0.05, RUNS / 10_000)
"""Between two counts of the runs, each of which reads them all."""
STUCK_SECONDS = 150
TICK_SECONDS = 1 + ROUNDS // 3

CONFIG = f"""
    skill_modules = ["skills.py"]
    resources.desk.concurrency = {DESKS}
    resources.chair.concurrency = {CHAIRS}
    resources.meter.rate = "1/{METER_SECONDS}s"
    server = {{member_rate = "100000/s", channel_rate = "100000/s", workspace_rate = "100000/s"}}
"""
SKILLS = """
    import asyncio, contextlib, json, os, pathlib, psutil, time
    from threadwork import Context, skill

    def note(ctx, **facts):
        with open("calls.log", "a") as log:
            log.write(json.dumps({"effect": ctx.effect_id, "attempt": ctx.attempt, **facts}) + "\\n")

    @skill("work")
    async def work(ctx: Context, gate: str = "", what: str = ""):
        note(ctx, gate=gate, what=what, at=time.time())
        await asyncio.sleep(0.01)
        while gate and not os.path.exists(f"{gate}.open"):
            await asyncio.sleep(0.1)
        return {"call": os.urandom(8).hex()}

    @skill("linger")
    async def linger(ctx: Context):
        "The first call will not stop, and answers while the second is under way."
        note(ctx)
        first, second = pathlib.Path(f"{ctx.run_id}.first"), pathlib.Path(f"{ctx.run_id}.second")
        if first.exists():
            second.touch()
            while not first.with_suffix(".go").exists():
                await asyncio.sleep(0.05)
            return {"by": "second"}
        first.write_text(str(psutil.Process().parent().ppid()))  # The server, through its fork server.
        while not second.exists():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(0.05)
        return {"by": "first"}
"""


def work(name, gate="", what="", **keys):
    call = {"action": "run_skill", "skill": "work", "with": {"gate": gate, "what": what}}
    return {"id": name, "timeout": "2h", **call, **keys}


WORKFLOWS = {
    "child": {
        "input": {"side": "string"},
        "concurrency": {"key": "{{input.side}}", "limit": CHILDREN},
        "steps": [work("a", "child"), work("b")],
    },
    "job": {
        "input": {"key": "string", "pair": "string", "side": "string"},
        "steps": [
            work("limited", "desk", resources=["desk"]),
            work("keyed", "key", idempotency_key="{{input.pair}}"),
            {
                "id": "child",
                "action": "run_workflow",
                "workflow": "child",
                "with": {"side": "{{input.side}}"},
            },
            {"id": "ask", "action": "request_approval", "from": "any", "message": "may {{input.key}}"},
            {"id": "say", "action": "send_message", "text": "done {{input.key}}"},
        ],
    },
    "crowd": {
        "input": {"round": "string"},
        "concurrency": {"key": "{{input.round}}", "limit": ADMITTED},
        "steps": [
            work("admitted", "{{input.round}}", "admitted", needs=[]),
            work("seated", "{{input.round}}", "seated", needs=[], resources=["chair"]),
            work("keyed", "{{input.round}}", "keyed", needs=[], idempotency_key="{{input.round}}"),
            work("metered", "", "metered in {{input.round}}", needs=[], resources=["meter"]),
        ],
    },
    "slow": {"steps": [{"id": "linger", "action": "run_skill", "skill": "linger", "timeout": "2h"}]},
    "tick": {
        "trigger": {"on": "schedule", "interval": f"{TICK_SECONDS}s", "missed": "all"},
        "steps": [{"id": "say", "action": "send_message", "text": "tick {{trigger.timestamp}}"}],
    },
}
HELD = {"admitted": ADMITTED, "seated": CHAIRS, "keyed": 1}

WITNESS = """
    CREATE SCHEMA witness;
    CREATE TABLE witness.levels (name text, level bigint);
    CREATE FUNCTION witness.permits() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witness.levels SELECT new.resource, sum(amount) FROM permits
        WHERE resource = new.resource AND pool = new.pool AND granted = 1;
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER witness AFTER INSERT OR UPDATE ON permits INITIALLY DEFERRED FOR EACH ROW
    WHEN (new.granted = 1 AND new.resource = 'desk') EXECUTE FUNCTION witness.permits();
    CREATE FUNCTION witness.runs() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witness.levels SELECT 'child', count(*) FROM runs WHERE workflow = new.workflow
        AND slot = new.slot AND status IN ('running', 'waiting') AND ended_at_ms IS NULL;
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER witness AFTER INSERT OR UPDATE OF status ON runs INITIALLY DEFERRED FOR EACH ROW
    WHEN (new.parent IS NOT NULL AND new.status IN ('running', 'waiting')) EXECUTE FUNCTION witness.runs();
    CREATE FUNCTION witness.empty() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO witness.levels VALUES (new.name, 0);
        RETURN NULL;
    END $$;
    CREATE TRIGGER witness AFTER UPDATE OF wake_at_ms ON resources FOR EACH ROW
    WHEN (new.wake_at_ms IS NOT NULL) EXECUTE FUNCTION witness.empty();
"""
WAITING_AT = {
    "desk": "permits WHERE resource = 'desk' AND granted = 0",
    "key": "key_waits JOIN runs ON runs.number = run WHERE slot IS NULL",
    "child": "runs WHERE parent IS NOT NULL AND status = 'queued'",
}
LIVE = "FROM runs WHERE ended_at_ms IS NULL"
JOBS = "FROM runs WHERE workflow = (SELECT id FROM workflows WHERE name = 'job')"
JOBS_DONE, JOBS_BEGUN_AND_DONE = (
    f"SELECT count(ended_at_ms) {JOBS}",
    f"SELECT count(*) + count(ended_at_ms) {JOBS}",
)


def calls(cluster, containing=""):
    lines = (cluster.project.folder / "calls.log").read_text().split("\n")[:-1]
    return [json.loads(line) for line in lines if containing in line]


async def fill_each_limit(cluster):
    """The first jobs stay at each step until others have to wait behind them."""
    for gate, waiting in WAITING_AT.items():
        await until(lambda waiting=waiting: cluster.value(f"SELECT count(*) FROM {waiting}"))
        cluster.project.write(f"{gate}.open", "")


async def fail_under_a_crowd(cluster, name):
    def held():
        steps = {(call["what"], call["effect"]) for call in calls(cluster, name) if call["gate"] == name}
        return Counter(what for what, _ in steps)

    runs = await asyncio.gather(
        *(cluster.start("crowd", f"{name}{n}", {"round": name}) for n in range(CROWD))
    )
    await until(lambda: held() >= Counter(HELD), COUNT_SECONDS)
    await cluster.cut_connections()
    await cluster.crash_postgres()
    await cluster.kill_one_and_freeze_another()
    await cluster.cut_connections()
    assert held() == HELD
    cluster.project.write(f"{name}.open", "")
    await jobs_go_on(cluster, lambda: not cluster.value(f"SELECT count(*) {LIVE} AND id = ANY(%s)", runs))
    metered = sorted({call["effect"]: call["at"] for call in calls(cluster, f"in {name}")[::-1]}.values())
    began = cluster.value("SELECT min(created_at_ms) FROM runs WHERE id = ANY(%s)", runs) / 1000
    assert len(metered) == CROWD
    assert all(at - began > turn * METER_SECONDS - 0.01 for turn, at in enumerate(metered)), (began, metered)
    return runs


async def jobs_go_on(cluster, enough):
    """Fails as soon as they stand still, which the test's own time limit would show much later."""
    count, since = None, None
    while not enough():
        if count != (count := cluster.value(JOBS_BEGUN_AND_DONE)):
            since = time.monotonic()
        assert time.monotonic() - since < STUCK_SECONDS, cluster.value(f"SELECT array_agg(id) {LIVE}")[:20]
        await asyncio.sleep(COUNT_SECONDS)


@pytest.mark.timeout(300 + 60 * ROUNDS + RUNS // 4)
async def test_every_guarantee_holds_while_servers_fail(project, own_postgres, open_host):
    project.write("threadwork.toml", CONFIG)
    project.write("skills.py", SKILLS)
    project.write("calls.log", "")
    for name, workflow in WORKFLOWS.items():
        project.write(f"flows/{name}.yaml", json.dumps({"name": name, **workflow}))
    jobs, crowds, keys, began = {}, [], iter(range(RUNS)), time.monotonic()

    async def lane():
        for key in keys:
            pause = asyncio.create_task(asyncio.sleep(LEAST_SECONDS * LANES / RUNS))
            input = {"key": str(key), "pair": str(key // 2), "side": str(key % 2)}
            jobs[key] = await cluster.start("job", str(key), input)
            await pause

    async with aiohttp.ClientSession() as http, asyncio.TaskGroup() as tasks:
        cluster = Cluster(project, own_postgres, http, SEED)
        await cluster.add_server("--workflows", "flows")
        cluster.admin.execute(WITNESS)
        await asyncio.gather(cluster.add_server(), cluster.add_server())
        reader = tasks.create_task(cluster.follow_and_approve())
        for _ in range(LANES):
            tasks.create_task(lane())
        await asyncio.wait_for(fill_each_limit(cluster), STUCK_SECONDS)
        for share in range(ROUNDS):
            await jobs_go_on(cluster, lambda share=share: cluster.value(JOBS_DONE) >= RUNS * share // ROUNDS)
            if share == PILE_UP_ROUND:
                (project.folder / "desk.open").unlink()
            crowds.append(await fail_under_a_crowd(cluster, f"round-{share}"))
            if share == PILE_UP_ROUND:
                await jobs_go_on(cluster, lambda: len(jobs) == RUNS)
                project.write("desk.open", "")
            print(f"{time.monotonic() - began:.0f} s: {len(jobs)} started, {cluster.value(JOBS_DONE)} ended")
        await jobs_go_on(cluster, lambda: len(jobs) == RUNS and not cluster.value(f"SELECT count(*) {LIVE}"))
        ticks_until = f"SELECT ({{}} - anchor_ms) / {TICK_SECONDS * 1000} FROM schedules".format
        ticks_due = cluster.value(ticks_until(time.time_ns() // 10**6))
        await jobs_go_on(cluster, lambda: cluster.value(ticks_until("previous_at_ms")) >= ticks_due)
        stored = cluster.value("SELECT array_agg(number ORDER BY number) FROM events")
        await jobs_go_on(cluster, lambda: cluster.streamed[-1] >= stored[-1])
        reader.cancel()
        await asyncio.gather(*cluster.approvals)
    for server in cluster.servers:
        assert server.poll() is None
        server.terminate()
    assert [server.wait() for server in cluster.servers] == [0, 0, 0]
    assert cluster.streamed[: len(stored)] == stored
    counted = "SELECT count(*) FROM answers WHERE counts = 1"
    children = "SELECT count(*) FROM runs WHERE parent IS NOT NULL"
    assert [len(cluster.approvals), cluster.value(counted), cluster.value(children)] == [RUNS] * 3
    print(
        f"{RUNS} runs in {time.monotonic() - began:.0f} s; work moved within {max(cluster.takeovers):.1f} s"
    )
    for name, limit in ("desk", DESKS), ("child", CHILDREN):
        levels = Counter(cluster.value("SELECT array_agg(level) FROM witness.levels WHERE name = %s", name))
        print(f"{name}: at its limit in {levels[limit]} of {levels.total()} counts")
        assert max(levels) == limit
    assert cluster.value("SELECT count(*) FROM witness.levels WHERE name = 'meter'"), (
        "none waited for a token"
    )
    cluster.admin.close()

    logs = "".join(path.read_text() for path in project.folder.glob("server*.log"))
    assert "Traceback" not in logs, logs
    host = await open_host(own_postgres.url, folder="server0", role="visitor")
    wiring, session = host.wiring, host.operator()
    seen = [SeenCall(call["effect"], call["attempt"]) for call in calls(cluster)]
    assert broken_guarantees(wiring, seen) == []

    said = Counter(
        json.loads(event)["content"] for event in wiring.db.column("SELECT event FROM events WHERE kind = 9")
    )
    assert set(said.values()) == {1}
    assert {int(text[5:]) for text in said if text.startswith("done ")} == jobs.keys()
    ticks = sorted(int(text[5:]) for text in said if text.startswith("tick "))
    assert ticks == [ticks[0] + TICK_SECONDS * turn for turn in range(max(len(ticks), ticks_due))]

    for runs in [*crowds, *([jobs[key], jobs[key ^ 1]] for key in range(0, RUNS - 1, 2))]:
        views = [await session.runs.get(run) for run in runs]
        assert {view.status for view in views} == {"succeeded"}
        results = {step.output["call"] for view in views for step in view.steps if step.id == "keyed"}
        assert len(results) == 1, "the runs under one key share one call's result"
    for run in cluster.late:
        assert (await session.runs.get(run)).steps[0].output == {"by": "second"}
    assert max(cluster.takeovers) <= 15
