import asyncio
import json
from contextlib import AsyncExitStack

import pytest
from fleet import ThreadWorker, fleet

from threadwork import skill
from threadwork.app.config import Config
from threadwork.app.host import Host, Options
from threadwork.errors import StoreError
from threadwork.skills.python.function import as_skill

LARGE = "x" * 300_000
MAKE = as_skill(skill("make")(lambda: LARGE))


@pytest.fixture
async def open_store(tmp_path):
    async def open_store(role="visitor", name="data", **settings):
        options = Options(folder=tmp_path / name, role=role, skills=(MAKE,), config=Config(**settings))
        host = await Host.open(options)
        stack.push_async_callback(host.close)
        return host

    async with AsyncExitStack() as stack:
        yield open_store


async def make(host):
    session, steps = host.operator(), [{"id": "make", "action": "run_skill", "skill": "make"}]
    await session.workflows.publish(json.dumps({"name": "flow", "steps": steps}))
    run = await session.runs.get((await session.runs.start("flow")).id, wait=50)
    assert run.status == "succeeded"
    return run.id


async def output(host, run):
    return (await host.operator().runs.get(run)).steps[0].output


async def test_a_process_with_no_configuration_reads_and_prunes_the_bucket(open_store, bucket, tmp_path):
    before = await make(await open_store("own_runs"))
    after = await make(await open_store("own_runs", blobs=bucket.location))
    assert {key.rpartition("/")[0] for key in bucket.objects()} == {f"team/blobs/{after}"}
    assert [path.name for path in (tmp_path / "data" / "blobs").iterdir()] == [before]

    visitor = await open_store()
    assert [await output(visitor, run) for run in (before, after)] == [{"value": LARGE}] * 2
    await visitor.operator().workflows.prune(0)
    assert (bucket.objects(), list((tmp_path / "data" / "blobs").iterdir())) == ([], [])


async def test_erasing_says_so_while_the_bucket_keeps_the_values(open_store, bucket, monkeypatch):
    host = await open_store("own_runs", blobs=bucket.location)
    run, spared = await make(host), await make(host)

    def refuse(run_id):
        raise StoreError("access denied")

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="could not be deleted"):
        patch.setattr(host.wiring.blobs, "delete", refuse)
        await host.operator().audit.erase(run)
    await host.operator().audit.erase(run)
    assert (host.wiring.blobs.holds(run), host.wiring.blobs.holds(spared)) == (False, True)


async def test_a_result_is_kept_until_the_bucket_takes_it(open_store, bucket):
    host = await open_store("own_runs", blobs=bucket.location)
    bucket.client.delete_bucket(Bucket=bucket.name)
    session, steps = host.operator(), [{"id": "make", "action": "run_skill", "skill": "make"}]
    await session.workflows.publish(json.dumps({"name": "flow", "steps": steps}))
    run = (await session.runs.start("flow")).id
    with pytest.raises(StoreError, match=f"cannot write s3://{bucket.name}/"):
        await session.runs.get(run, wait=50)
    bucket.client.create_bucket(Bucket=bucket.name)
    step = (await session.runs.get(run, wait=50)).steps[0]
    assert (step.attempts, step.output) == (1, {"value": LARGE})


async def test_a_backup_holds_the_buckets_blobs(open_store, bucket, tmp_path):
    host = await open_store("own_runs", blobs=bucket.location)
    run = await make(host)
    assert (await host.back_up(tmp_path / "copy", with_keys=True)).blobs == len(bucket.objects())
    await host.operator().workflows.prune(0)
    assert await output(await open_store(name="copy"), run) == {"value": LARGE}


async def test_pruning_a_backup_leaves_the_originals_bucket_alone(open_store, bucket, tmp_path):
    host = await open_store("own_runs", blobs=bucket.location)
    run = await make(host)
    await host.back_up(tmp_path / "copy", with_keys=True)
    objects = bucket.objects()
    assert (await (await open_store(name="copy")).operator().workflows.prune(0)).runs == 1
    assert bucket.objects() == objects and await output(host, run) == {"value": LARGE}


async def test_a_worker_shares_only_the_bucket(open_store, bucket, tmp_path):
    worker = await asyncio.to_thread(ThreadWorker, "bucket", bucket.location.open(tmp_path / "worker"))
    try:
        worker.skills["make"] = MAKE
        host = await open_store("own_runs", blobs=bucket.location, executor=fleet(task_queue="bucket"))
        assert await output(host, await make(host)) == {"value": LARGE}
    finally:
        await asyncio.to_thread(worker.stop)
    assert any("/parcel-" in key for key in bucket.objects())
    await host.operator().workflows.prune(0)
    assert bucket.objects() == []
