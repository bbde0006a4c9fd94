"""What commits without the exclusive lock, what does not, and what goes on while a commit waits."""

import asyncio
import json
from collections import Counter
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from postgres import connect
from waiting import until

from threadwork import Context, Engine, skill
from threadwork.app.host import Host, Options
from threadwork.errors import UnauthenticatedError
from threadwork.service.runs.search import Wanted, run_numbers
from threadwork.skills.python.function import as_skill
from threadwork.store.postgres import statements
from threadwork.testing.guarantees import SeenCall, broken_guarantees

WORK = {"action": "run_skill", "skill": "work"}
CHAIN = json.dumps({"name": "chain", "steps": [{"id": name, **WORK} for name in "abc"]})
WAITERS = """
    SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database
    WHERE NOT granted AND datname = current_database()
"""


class Work:
    def __init__(self):
        self.calls, self.entered, self.go = [], asyncio.Event(), asyncio.Event()

        @skill("work")
        async def work(ctx: Context):
            self.calls.append(SeenCall(ctx.effect_id, ctx.attempt))
            self.entered.set()
            await self.go.wait()
            return {}

        self.skill = work


@contextmanager
def holding(url, lock):
    """Yields a function that says how many wait for a lock."""
    with connect(url) as holder, holder.transaction():
        holder.execute(lock)
        yield lambda: holder.execute(WAITERS).fetchone()[0]


@pytest.fixture
async def unaware(postgres_url, tmp_path):
    """Opens servers that never poll, and so learn of each other only as they commit."""
    async with AsyncExitStack() as stack:

        async def open_host(*skills):
            skills = tuple(map(as_skill, skills))
            options = Options(
                folder=tmp_path, database=postgres_url, role="all_runs", skills=skills, alone=True
            )
            host = await Host.open(options)
            stack.callback(host.wiring.lifecycle.abort)
            return host

        yield open_host


async def test_runs_start_go_on_and_end_while_another_server_is_committing(postgres_url, tmp_path):
    (work := Work()).go.set()
    async with Engine.open(tmp_path, database=postgres_url, skills=[work.skill]) as engine:
        await engine.publish(CHAIN)

        async def run():
            return (await (await engine.start("chain")).result()).status

        await run()
        with holding(postgres_url, statements.LOCK_SHARED):
            async with asyncio.timeout(20):
                assert await asyncio.gather(*(run() for _ in range(50))) == ["succeeded"] * 50
        timeline = await engine.channels.timeline("general", limit=200)
    assert len(timeline.items) == 102


@pytest.mark.parametrize("how", ["defer", "write", "execute"])
async def test_a_write_of_any_other_kind_waits_for_the_exclusive_lock_and_ends_the_epoch(
    unaware, postgres_url, how
):
    one, other = (await unaware()).wiring, (await unaware()).wiring
    other.commits.look_for_foreign_commits()
    epoch, write = other.commits.epoch, getattr(one.db, how)
    with holding(postgres_url, statements.LOCK_SHARED) as waiters:
        job = one.commits.submit(
            lambda: write("INSERT INTO removed_runs (id) VALUES (?)", ("a",)), seldom_fails=True
        )
        written = asyncio.ensure_future(job)
        await until(waiters)
    await written
    other.commits.look_for_foreign_commits()
    assert other.commits.epoch > epoch


async def test_reads_are_answered_while_a_commit_waits_and_show_nothing_of_it(unaware, postgres_url):
    work = Work()
    session = (await unaware(work.skill)).operator()
    await session.workflows.publish(json.dumps({"name": "one", "steps": [{"id": "a", **WORK}]}))
    run = (await session.runs.start("one")).id
    await work.entered.wait()
    with holding(postgres_url, "LOCK journal IN SHARE MODE") as waiters:
        work.go.set()
        await until(waiters)
        assert (await session.runs.get(run)).status == "running"
        assert [each.status for each in (await session.runs.find()).items] == ["running"]
    assert (await session.runs.get(run, wait=20)).status == "succeeded"


@pytest.mark.parametrize("act", ["send", "cancel"])
async def test_a_result_meets_what_another_server_did_to_its_run(unaware, act):
    work = Work()
    host, other = await unaware(work.skill), (await unaware()).operator()
    session = host.operator()
    steps = [{"id": "a", **WORK}, {"id": "b", "needs": [], "action": "wait_for_event", "event": "go"}]
    await session.workflows.publish(json.dumps({"name": "both", "steps": steps}))
    run = (await session.runs.start("both")).id
    await work.entered.wait()
    await (other.runs.send(run, "go") if act == "send" else other.runs.cancel(run))
    work.go.set()
    await until(lambda: not host.wiring.db.all("SELECT 1 FROM claims"), seconds=15)
    assert (await other.runs.get(run)).status == ("succeeded" if act == "send" else "cancelled")
    assert broken_guarantees(host.wiring, work.calls) == []


@pytest.mark.parametrize("is_locked", [True, False], ids=["as it is", "without the timeline's lock"])
async def test_no_event_shows_before_one_with_a_lower_number(unaware, postgres_url, monkeypatch, is_locked):
    works = Work(), Work()
    hosts, runs = [await unaware(work.skill) for work in works], []
    await hosts[0].operator().workflows.publish(json.dumps({"name": "one", "steps": [{"id": "a", **WORK}]}))
    for slot, (host, work) in enumerate(zip(hosts, works, strict=True)):
        host.wiring.db.writer.slot = slot
        await host.wiring.commits.submit(lambda: None)
        runs.append((await host.operator().runs.start("one")).id)
        await work.entered.wait()
    if not is_locked:
        monkeypatch.setattr(statements, "LOCK_TIMELINE", "SELECT 1")
    with connect(postgres_url) as admin:
        admin.execute(
            "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS"
            " $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;"
            f" CREATE TRIGGER stall AFTER INSERT ON events FOR EACH ROW WHEN (new.run = '{runs[0]}')"
            " EXECUTE FUNCTION stall()"
        )
        for host in hosts:  # Or both would write the clock's mark.
            host.wiring.hooks.before_batch.clear()

        def ended():
            return admin.execute("SELECT count(ended_at_ms) FROM runs").fetchone()[0]

        with holding(postgres_url, "SELECT pg_advisory_xact_lock(1)") as waiters:
            works[0].go.set()
            await until(waiters)
            works[1].go.set()
            await until(lambda: waiters() == 2 or ended())
            assert ended() == (0 if is_locked else 1)
        await until(lambda: ended() == 2)


async def publish_hook(operator):
    steps = [{"id": "a", "action": "wait_for_event", "event": "go"}]
    source = {"name": "hooked", "trigger": {"on": "webhook"}, "steps": steps}
    return (await operator.workflows.publish(json.dumps(source))).hook


async def send_hook(host, hook, secret, key):
    async def body():
        yield b"{}"

    headers = {"content-type": "application/json", "idempotency-key": key}
    query = f"secret={secret}".encode()
    return await host.wiring.hooks.hook_receiver.receive(hook.path[7:], headers, query, body(), "sender")


async def test_a_hook_follows_at_once_a_secret_that_another_server_rotated(unaware):
    host, other = await unaware(), (await unaware()).operator()
    hook = await publish_hook(other)
    deliver = partial(send_hook, host, hook)
    await deliver(hook.secret, "first")
    statements_run = []
    host.wiring.db.on_statement = lambda sql, rows: rows is None or statements_run.append(sql)
    await asyncio.gather(*(deliver(hook.secret, str(key)) for key in [*range(20), 0, 1]))
    but_timers = [sql for sql in statements_run if not sql.startswith("SELECT MIN(")]
    assert len(but_timers) <= 5, "the deliveries of a batch share their round trips"
    await other.hooks.rotate("hooked", secret="s" * 32, overlap_ms=0)
    with pytest.raises(UnauthenticatedError):
        await deliver(hook.secret, "c")
    await other.hooks.rotate("hooked", secret="t" * 32, overlap_ms=0)
    await deliver("t" * 32, "d")
    assert len((await other.runs.find()).items) == 22


async def test_rows_that_were_sent_ahead_are_taken_back_with_their_batch(unaware):
    host = await unaware()
    wiring, hook = host.wiring, await publish_hook(host.operator())
    wiring.commits.tuning = replace(wiring.commits.tuning, batch_seconds=60, background_jobs=1000)
    unsent = []

    async def deliver(key):
        return (await send_hook(host, hook, hook.secret, key)).json["run_id"]

    def fail():
        unsent.append(wiring.db.transaction_in_hand.count_appended())
        raise ZeroDivisionError

    await deliver("0")  # The rest then read nothing before their jobs, and join one batch.
    *runs, failure = await asyncio.gather(
        *(deliver(str(key)) for key in range(1, 61)),
        wiring.commits.submit(fail, seldom_fails=True),
        return_exceptions=True,
    )
    assert isinstance(failure, ZeroDivisionError)
    assert unsent[0] < 60
    assert wiring.db.column("SELECT id FROM runs ORDER BY number")[1:] == runs


async def test_the_wait_for_the_lock_does_not_cut_a_batch_short(unaware, postgres_url):
    wiring = (await unaware()).wiring

    def job():
        wiring.db.lock()
        return wiring.commits.batch.number

    with holding(postgres_url, statements.LOCK_SHARED) as waiters:
        wiring.commits.tuning = replace(wiring.commits.tuning, batch_seconds=0.2)
        batches = asyncio.gather(*(wiring.commits.submit(job, seldom_fails=True) for _ in range(5)))
        await until(waiters, pause_seconds=0.21)
    assert len({*await batches}) == 1


async def test_rounds_of_timers_do_not_pile_up_while_the_lock_is_busy(unaware, postgres_url):
    wiring, fired = (await unaware()).wiring, []
    await until(lambda: wiring.commits.idle)
    wiring.hooks.timers.append(SimpleNamespace(next_at=lambda: None, fire=lambda: fired.append(True)))
    with holding(postgres_url, statements.LOCK) as waiters:
        for _ in range(5):
            wiring.timers.expect(0)
            await until(lambda: wiring.timers._alarm is None and waiters())
    await until(lambda: wiring.commits.idle)
    assert fired == [True]


async def test_a_read_during_the_wait_for_the_lock_is_not_kept_past_the_change(unaware, postgres_url):
    wiring, kept = (await unaware()).wiring, {}
    commits, db = wiring.commits, wiring.db

    def cached_count():
        return kept.setdefault(commits.epoch, db.value("SELECT count(*) FROM removed_runs"))

    def job():
        commits.invalidate()
        db.execute("INSERT INTO removed_runs (id) VALUES ('a')")

    await commits.submit(lambda: None)
    await until(lambda: commits.idle)
    with holding(postgres_url, statements.LOCK_SHARED) as waiters:
        written = asyncio.ensure_future(commits.submit(job, seldom_fails=True))
        await until(waiters)
        assert cached_count() == 0
    await written
    assert cached_count() == 1


async def test_runs_are_found_by_their_time_when_servers_have_numbered_them_out_of_order(
    unaware, postgres_url
):
    session = (await unaware()).operator()
    steps = [{"id": "a", "action": "wait_for_event", "event": "go"}]
    await session.workflows.publish(json.dumps({"name": "one", "steps": steps}))
    with connect(postgres_url) as admin:
        for at_ms in (200, 0, 210, 10, 220, 20):
            run = (await session.runs.start("one")).id
            admin.execute("UPDATE runs SET created_at_ms = %s WHERE id = %s", (at_ms, run))

    def times(wanted):
        numbers = access.read(lambda: run_numbers(access, wanted, 50, None))
        return [access.read(partial(access.storage.runs.load, each)).row.created_at_ms for each in numbers]

    access = session.access
    assert times(Wanted(from_ms=100)) == [220, 210, 200]
    assert times(Wanted(until_ms=100)) == [20, 10, 0]


async def test_steady_work_settles_into_two_batches_that_take_turns(unaware):
    commits, batches = (await unaware()).wiring.storage.commits, Counter()
    commits.tuning = replace(commits.tuning, batch_seconds=60)

    async def lane(more=0):
        for turn in range(20):
            batches[await commits.submit(lambda: commits.batch.number, seldom_fails=True)] += 1
            if turn == 3 and more:
                await asyncio.gather(*(lane() for _ in range(more)))

    await asyncio.gather(lane(more=160), *(lane() for _ in range(96)))
    assert sum(size >= 100 for size in batches.values()) >= 20, batches
