"""A large batch commits on a thread, and the next runs ahead of it."""

import asyncio
from concurrent.futures import Future
from contextlib import closing

import pytest

from threadwork import Context, Engine, skill
from threadwork.embedded.runs import RunHandle
from threadwork.errors import NotFoundError, StoreError
from threadwork.runtime.changes import Changes
from threadwork.runtime.clock import SystemClock
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.seams import Seams, Tuning
from threadwork.runtime.sqlite_commits import SqliteCommitLoop
from threadwork.skills.python.function import as_skill
from threadwork.store.sqlite import Sqlite
from threadwork.testing.world import World


class Rig:
    """Each commit stays in flight until the loop waits for it. `before_commit` may fail it."""

    def __init__(self, path):
        self.db, self.other = Sqlite(path), Sqlite(path)
        self.db.all("PRAGMA journal_mode = WAL; CREATE TABLE notes (number INTEGER PRIMARY KEY, text TEXT)")
        seams = Seams(tuning=Tuning(background_jobs=1), offload=self.offload)
        self.commits = SqliteCommitLoop(self.db, SystemClock(), Changes(), Hooks(), seams)
        self.log, self.flights = [], []
        self.before_commit = self.after_commit = lambda: None

    def offload(self, commit):
        rig = self

        class Flight(Future):
            def result(self):
                if not self.done():
                    try:
                        rig.before_commit()
                        self.set_result(commit())
                        rig.log.append("committed")
                        rig.after_commit()
                    except StoreError as error:
                        self.set_exception(error)
                return super().result()

        self.flights.append(Flight())
        return self.flights[-1]

    async def write(self, text):
        """Returns once its batch has run, with the task that waits for its commit."""

        def work():
            self.log.append(f"ran {text}")
            self.commits.after_commit(lambda: self.log.append(f"told {text}"))
            self.commits.on_rollback(lambda: self.log.append(f"undone {text}"))
            return self.db.append("notes", "text", (text,))

        task = asyncio.create_task(self.commits.submit(work, seldom_fails=True))
        for _ in range(3):
            await asyncio.sleep(0)
        return task

    async def finish(self):
        while not self.commits.idle:
            if not self.flights[-1].done():
                self.flights[-1].result()
            await asyncio.sleep(0)
        return self.other.all("SELECT number, text FROM notes")


@pytest.fixture
async def rig(tmp_path):
    rig = Rig(tmp_path / "store.db")
    with closing(rig.db), closing(rig.other), closing(rig.commits):
        yield rig


def fail_once(rig):
    def fail():
        rig.before_commit = lambda: None
        raise StoreError("the disk is full")

    rig.before_commit = fail


async def test_nothing_is_acknowledged_before_its_commit_and_the_next_batch_does_not_wait(rig):
    first = await rig.write("a")
    assert (first.done(), rig.log) == (False, ["ran a"])
    second = await rig.write("b")
    assert (second.done(), rig.log) == (False, ["ran a", "ran b", "committed", "told a"])
    assert await rig.finish() == [(await first, "a"), (await second, "b")]


async def test_a_batch_that_ran_ahead_of_a_failed_commit_is_undone_and_both_run_again_in_order(rig):
    fail_once(rig)
    first, second = await rig.write("a"), await rig.write("b")
    assert await rig.finish() == [(await first, "a"), (await second, "b")]
    assert rig.log == ["ran a", "ran b", "undone b", "undone a", "ran a", "ran b", "told a", "told b"]


async def test_a_batch_that_another_process_overtook_runs_again(rig):
    rig.after_commit = lambda: rig.other.write("INSERT INTO notes (text) VALUES ('theirs')")
    first, second = await rig.write("a"), await rig.write("b")
    assert await rig.finish() == [(await first, "a"), (2, "theirs"), (await second, "b")]
    assert rig.log == ["ran a", "ran b", "committed", "undone b", "told a", "ran b", "told b"]


@pytest.mark.parametrize(("fails", "seen"), [(False, ["a"]), (True, [])])
async def test_a_read_sees_a_batch_in_flight_only_if_it_commits(rig, fails, seen):
    if fails:
        fail_once(rig)
    task = await rig.write("a")
    with rig.db.reading():
        assert rig.db.column("SELECT text FROM notes") == seen
    assert ("undone a" in rig.log) == fails
    assert await rig.finish() == [(await task, "a")]


async def test_a_running_call_sees_a_parallel_output_only_once_it_is_committed():
    seen, flights, is_in_flight = [], [], asyncio.Event()

    def offload(commit):
        flights.append((commit, Future()))
        is_in_flight.set()
        return flights[-1][1]

    @skill
    async def quick():
        world.wiring.db.commits_in_background = True

    @skill
    async def watch(ctx: Context):
        await is_in_flight.wait()
        seen.append(dict(ctx.upstream))
        world.wiring.db.commits_in_background = False
        [(commit, outcome)] = flights
        outcome.set_result(commit())
        await world.wiring.commits.changes.wait()
        seen.append(dict(ctx.upstream))
        has_looked.set()

    steps = "[{id: a, action: run_skill, skill: quick}, {id: b, needs: [], action: run_skill, skill: watch}]"
    seams, has_looked = Seams(tuning=Tuning(background_jobs=1), offload=offload), asyncio.Event()
    async with World.open([as_skill(quick), as_skill(watch)], seams=seams) as world:
        owner = world.host.operator()
        await owner.workflows.publish(f"name: pair\nsteps: {steps}")
        await owner.runs.start("pair")
        await has_looked.wait()
    assert seen == [{}, {"a": {"value": None}}]


async def test_a_running_call_does_not_see_a_parallel_output_that_was_rolled_back():
    seen, has_failed, has_looked = [], asyncio.Event(), asyncio.Event()

    def fail():
        has_failed.set()
        raise StoreError("the disk is full")

    @skill
    async def quick(fills_disk: bool = False):
        if fills_disk:
            world.wiring.hooks.committing.append(fail)

    @skill
    async def watch(ctx: Context):
        await has_failed.wait()
        with pytest.raises(StoreError):
            await world.wiring.commits.submit(lambda: None)
        world.wiring.hooks.committing.remove(fail)
        await world.wiring.commits.submit(lambda: None)  # The result waits a second for its next try.
        seen.append([*ctx.upstream])
        has_looked.set()

    source = """
name: pair
steps:
  - {id: first, action: run_skill, skill: quick}
  - {id: a, needs: [first], action: run_skill, skill: quick, with: {fills_disk: true}}
  - {id: b, needs: [first], action: run_skill, skill: watch}
"""
    async with World.open([as_skill(quick), as_skill(watch)]) as world:
        owner = world.host.operator()
        await owner.workflows.publish(source)
        await owner.runs.start("pair")
        await has_looked.wait()
    assert seen == [["first"]]


async def test_a_burst_of_starts_meets_what_another_process_has_revoked(tmp_path):
    async def burst(*members):
        starts = (engine.as_member(member).start("wait") for member in members * 30)
        return [type(each) for each in await asyncio.gather(*starts, return_exceptions=True)]

    async with Engine.open(tmp_path) as engine, Engine.open(tmp_path) as other:
        for name in ("ana", "bo"):
            await engine.members.add(name)
        await engine.channels.add("ops", open=False, members=["ana", "bo"])
        source = "name: wait\nsteps: [{id: a, action: delay, duration: 1h}]"
        await engine.workflows.publish(source, channel="ops")
        assert await burst("ana", "bo") == [RunHandle] * 60
        await other.channels.leave("ops", "bo")
        assert await burst("ana", "bo") == [RunHandle, NotFoundError] * 30
        await other.workflows.deactivate("wait")
        assert await burst("ana") == [NotFoundError] * 30
        assert len((await other.runs.find(limit=200)).items) == 90


async def test_many_chains_on_the_real_thread_make_each_call_once_and_outlast_the_engine(tmp_path):
    calls = []

    @skill
    async def note(run: str, step: int):
        calls.append((run, step))

    steps = "".join(
        f"  - {{id: s{n}, action: run_skill, skill: note, with: {{run: '{{{{ run.id }}}}', step: {n}}}}}\n"
        for n in range(3)
    )
    async with Engine.open(tmp_path, skills=[note]) as engine:
        await engine.publish(f"name: chain\nsteps:\n{steps}")
        runs = await asyncio.gather(*(engine.start("chain") for _ in range(120)))
        await asyncio.gather(*(run.result() for run in runs))
    assert sorted(calls) == sorted((run.id, step) for run in runs for step in range(3))
    async with Engine.open(tmp_path) as engine:
        assert {(await (await engine.run(run.id)).result()).status for run in runs} == {"succeeded"}
