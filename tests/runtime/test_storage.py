import asyncio
from contextlib import closing

import pytest
from driving import work

from threadwork import Context, skill
from threadwork.errors import InvalidError, StoreError
from threadwork.runtime.seams import Tuning
from threadwork.store.locations import open_database


@skill
async def produce(size: int):
    return {"text": "x" * size}


@skill
async def measure(size: int, ctx: Context):
    return {"same": size == len(ctx.upstream["produce"]["text"])}


def producing(size):
    return (
        {"id": "produce", "action": "run_skill", "skill": "produce", "with": {"size": size}},
        {"id": "pause", "action": "delay", "duration": "1m"},
        {
            "id": "measure",
            "action": "run_skill",
            "skill": "measure",
            "with": {"size": "{{ size(steps.produce.output.text) }}"},
        },
    )


def outside(driver, sql, *parameters):
    with closing(open_database(driver.world.wiring.folder / "threadwork.db")) as db:
        return db.all(sql, parameters)


def blobs(driver):
    return [path for path in driver.world.wiring.blobs.folder.rglob("*") if path.is_file()]


def verifies(driver, run):
    wiring = driver.world.wiring
    with wiring.reading():
        return wiring.journal.verifies(wiring.runs.find(run).chain)


@pytest.mark.parametrize(("extra", "files"), [(0, 0), (1, 1)])
async def test_an_output_past_the_limit_is_stored_by_reference_and_read_back(open_driver, extra, files):
    driver = await open_driver(produce, measure)
    size = Tuning().inline_bytes - len('{"text":""}') + extra
    run = await driver.run(*producing(size))
    await driver.world.restart()
    await driver.advance(60)
    steps = await driver.steps(run)
    assert (steps["measure"].output, len(steps["produce"].output["text"])) == ({"same": True}, size)
    assert len(blobs(driver)) == files
    assert verifies(driver, run)


# A batch that never runs out of time takes the jobs that its own jobs post, among them the one that fails.
@pytest.mark.parametrize("tuning", [Tuning(batch_seconds=60)])
async def test_a_lost_blob_is_named_and_stops_no_other_run(open_driver):
    driver = await open_driver(produce, measure)
    broken = await driver.run(*producing(300_000))
    healthy = await driver.run({"id": "pause", "action": "delay", "duration": "1m"}, name="healthy")
    blobs(driver)[0].unlink()
    with pytest.raises(StoreError, match=r"cannot read .*blobs"):
        await driver.show(broken)
    with pytest.raises(StoreError, match=r"cannot read .*blobs"):
        await driver.advance(60)
    assert await driver.status(healthy) == "succeeded"


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE journal SET data = CAST(replace(CAST(data AS TEXT), '\"call\":1', '\"call\":7') AS BLOB)",
        "UPDATE journal SET records = CAST(replace(CAST(records AS TEXT), 'succeeded', 'skipped') AS BLOB)",
        "DELETE FROM journal WHERE position = (SELECT MIN(position) FROM journal WHERE position > 0)",
    ],
)
async def test_the_chain_shows_a_change(driver, change):
    run = await driver.run(work("a"), work("b"))
    assert verifies(driver, run)
    outside(driver, change)
    assert not verifies(driver, run)


async def test_the_end_announcement_signs_the_head_of_the_chain(driver):
    run = await driver.run(work("a"))
    started, ended = (await driver.session.channels.timeline("general")).items
    (head,) = outside(driver, "SELECT head FROM journal ORDER BY position DESC LIMIT 1")[0]
    length = len(await driver.session.runs.journal(run))
    assert (started.kind, ended.kind) == (46001, 46005)
    assert ["threadwork:head", head.hex(), str(length)] in ended.tags


@pytest.mark.parametrize(
    "change", ["SELECT 1", "DELETE FROM snapshots", "UPDATE snapshots SET shape = 'old'"]
)
async def test_a_long_run_wakes_the_same_with_or_without_its_snapshot(driver, change):
    each = work("each", name="{{ item }}", for_each=[str(n) for n in range(400)])
    run = await driver.run(each, {"id": "pause", "action": "delay", "duration": "1h"}, work("last"))
    before = await driver.show(run)
    assert outside(driver, "SELECT COUNT(*) FROM snapshots") == [(1,)]
    outside(driver, change)
    await driver.world.restart()
    assert await driver.show(run) == before
    await driver.advance(3600)
    assert (await driver.status(run), len(driver.script.calls)) == ("succeeded", 401)
    assert verifies(driver, run)


@pytest.mark.parametrize("tuning", [Tuning(cache_bytes=0, always_cached=0)])
async def test_runs_go_on_when_the_cache_holds_nothing(driver):
    await driver.publish(work("a", 1), work("b", 2, needs=[]), work("c", needs=["a", "b"]))
    started = [await driver.start() for _ in range(5)]
    await driver.advance(5)
    assert [await driver.status(run) for run in started] == ["succeeded"] * 5
    assert len(driver.script.calls) == 15


async def test_one_bad_input_in_a_batch_fails_alone(driver):
    await driver.publish(work("a"), input={"n": "integer"})
    starts = [driver.session.runs.start("flow", {"n": n}) for n in (1, "two", 3)]
    one, two, three = await asyncio.gather(*starts, return_exceptions=True)
    await driver.world.settle()
    assert isinstance(two, InvalidError)
    assert {run.id for run in (await driver.session.runs.find(status="succeeded")).items} == {
        one.id,
        three.id,
    }


async def test_a_full_store_refuses_a_start_whole_and_takes_it_once_there_is_room(driver):
    await driver.publish(work("a"), input={"text": "string"})
    db = driver.world.wiring.db
    db.all(f"PRAGMA max_page_count = {db.value('PRAGMA page_count')}")
    with pytest.raises(StoreError, match="disk is full"):
        await driver.start(text="x" * 100_000)
    assert (await driver.session.runs.find()).items == []
    assert (await driver.session.channels.timeline("general")).items == []
    db.all("PRAGMA max_page_count = 100000")
    assert await driver.status(await driver.start(text="x" * 100_000)) == "succeeded"
    assert driver.script.calls == ["a"]


async def test_a_result_that_meets_a_full_store_is_kept_and_the_call_is_not_repeated(open_driver):
    calls = []

    @skill
    async def fill():
        calls.append("fill")
        db.all(f"PRAGMA max_page_count = {db.value('PRAGMA page_count')}")
        return {"text": "x" * 100_000}

    driver = await open_driver(fill)
    db = driver.world.wiring.db
    await driver.publish({"id": "a", "action": "run_skill", "skill": "fill"})
    run = await driver.session.runs.start("flow")
    with pytest.raises(StoreError, match="disk is full"):
        await driver.session.runs.get(run.id, wait=60)
    db.all("PRAGMA max_page_count = 100000")
    assert ((await driver.session.runs.get(run.id, wait=60)).status, calls) == ("succeeded", ["fill"])


async def test_a_fan_out_wider_than_one_commit_takes_is_finished_in_order(driver):
    items = [str(n) for n in range(1200)]
    say = {
        "id": "say",
        "action": "send_message",
        "text": "{{ item }}",
        "for_each": items,
        "max_parallel": 2000,
    }
    run = await driver.run(say)
    first = await driver.session.channels.timeline("general", kinds=[9], limit=1000)
    rest = await driver.session.channels.timeline("general", kinds=[9], limit=1000, cursor=first.next)
    assert [event.content for event in first.items + rest.items] == items
    assert await driver.status(run) == "succeeded"
