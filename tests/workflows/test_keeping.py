"""Retention and backups."""

import asyncio
import shutil

import msgspec
import pytest
from driving import undo, work
from workflows.teams import DAY, GATE, HOUR, ON_WEBHOOK, say

from threadwork.app.config import Config, Retention, load_config
from threadwork.app.host import Host
from threadwork.errors import ConfigError, ConflictError, InvalidError, NotFoundError, StoreError
from threadwork.runtime.seams import Tuning
from threadwork.store import backup
from threadwork.testing.world import World

LARGE = {"large": "x" * 300_000}


def blob_folders(team):
    return {path.name for path in team.world.wiring.blobs.folder.iterdir()}


async def restored(team, folder):
    host = await Host.open(msgspec.structs.replace(team.world.host.options, folder=folder))
    return World(host, team.world.clock)


async def test_a_service_removes_a_run_and_its_blobs_once_its_end_is_old_enough(open_team):
    team = await open_team(config=Config(retention=Retention("7d")))
    await team.publish({**GATE, "timeout": "30d"}, trigger=ON_WEBHOOK)
    ended, waiting = [(await team.deliver(LARGE)).run_id for _ in range(2)]
    await team.advance(DAY)
    await team.approve(ended, "gate")
    await team.advance(7 * DAY - 1)
    assert blob_folders(team) == {ended, waiting}
    await team.advance(HOUR)
    assert blob_folders(team) == {run.id for run in await team.runs()} == {waiting}
    with pytest.raises(NotFoundError):
        await team.show(ended)


@pytest.mark.parametrize("tuning", [Tuning(scans_per_prune=3, removals_per_job=2)])
async def test_pruning_goes_through_many_jobs_and_past_runs_that_stay(team, tuning):
    assert team.world.wiring.commits.tuning == tuning
    await team.publish(say("x"))
    await team.publish(say("x"), name="other")
    for name in ["other"] * 4 + ["flow"] * 7:
        await team.start(name)
    await team.advance(60)
    young = await team.start()
    assert (await team.workflows.prune(60_001)).runs == 0
    assert (await team.workflows.prune(60_000, dry_run=True)).runs == 11
    assert (await team.workflows.prune(60_000, workflow="flow")).runs == 7
    assert (await team.workflows.prune(60_000)).runs == 4
    assert [run.id for run in await team.runs()] == [young]


async def test_a_child_leaves_with_its_parent_and_not_before(team):
    await team.publish(say("x"), name="child")
    run = await team.run({"id": "sub", "action": "run_workflow", "workflow": "child"}, GATE)
    assert (await team.workflows.prune(0)).runs == 0
    await team.approve(run, "gate")
    assert (await team.workflows.prune(0)).runs == 2


async def test_a_key_outlives_its_run_and_one_that_is_held_keeps_it(team):
    await team.run(work("charge", idempotency_key="order-1"))
    await team.run(
        work("hold", idempotency_key="k", undo=undo("free", fails=True)), work("b", fails=True), name="stuck"
    )
    pruned = await team.workflows.prune(0)
    assert (pruned.runs, pruned.held) == (1, 1)
    assert await team.status(await team.start()) == "succeeded"
    assert team.script.calls.count("charge") == 1


async def test_a_retry_goes_on_after_the_run_that_it_repeats_is_gone(team):
    team.script.failing = {"b"}
    failed = await team.run(work("a"), work("b", takes=5), work("c"))
    await team.advance(5)
    team.script.failing = set()
    retry = await team.retry(failed)
    assert (await team.workflows.prune(0)).runs == 1
    await team.advance(5)
    assert (await team.status(retry), team.script.calls) == ("succeeded", ["a", "b", "b", "c"])


async def test_pruning_stays_inside_the_workspace(team):
    await team.run(say("x"))
    wiring = team.world.wiring
    await wiring.commits.submit(lambda: wiring.workspaces.create("other", "zed", wiring.commits.now))
    assert (await team.world.host.operator(workspace="other").workflows.prune(0)).runs == 0


@pytest.mark.parametrize(
    ("value", "error"), [("30", "has no unit"), ("soon", "not a duration"), ("", "not a duration")]
)
def test_a_retention_that_could_be_misread_is_refused(tmp_path, value, error):
    (path := tmp_path / "threadwork.toml").write_text(f'[retention]\nruns = "{value}"\n')
    with pytest.raises(ConfigError, match=f":2: retention.runs: .*{error}"):
        load_config(path)


async def test_a_restored_backup_carries_on_a_call_and_an_approval_with_their_blobs(team, tmp_path):
    await team.publish(work("a", takes=5), GATE, say("{{ size(trigger.large) }}"), trigger=ON_WEBHOOK)
    run = (await team.deliver(LARGE, "d1")).run_id
    made = await team.world.host.back_up(tmp_path / "copy")
    assert (made.runs, made.blobs, made.includes_keys) == (1, 1, False)
    assert not (tmp_path / "copy" / "keys").exists()
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0

    shutil.copytree(made.keys, tmp_path / "copy" / "keys")
    await team.world.host.close()
    team.world = await restored(team, tmp_path / "copy")
    await team.advance(5)
    await team.approve(run, "gate")
    assert await team.said() == ["300000"]
    assert (await team.deliver(LARGE, "d1")).outcome == "replayed"
    assert team.world.wiring.db.value("PRAGMA journal_mode") == "wal"
    await team.world.host.close()


async def test_runs_that_start_and_are_pruned_during_a_backup_leave_it_whole(team, tmp_path, monkeypatch):
    await team.publish(say("x"), trigger=ON_WEBHOOK)
    run = (await team.deliver(LARGE)).run_id
    loop, blobs = asyncio.get_running_loop(), team.world.wiring.blobs
    copy_to = blobs.copy_to

    async def meanwhile():
        await team.deliver(LARGE)
        assert (await team.workflows.prune(0)).runs == 2

    def wait_then_copy(folder):
        """The database has been copied by now."""
        asyncio.run_coroutine_threadsafe(meanwhile(), loop).result()
        copy_to(folder)

    monkeypatch.setattr(blobs, "copy_to", wait_then_copy)
    await team.world.host.back_up(tmp_path / "copy", with_keys=True)
    assert blob_folders(team) == set()
    wiring = (world := await restored(team, tmp_path / "copy")).wiring
    with wiring.reading():
        assert wiring.journal.verifies(wiring.runs.find(run).chain)
    await world.host.close()


async def test_a_backup_overwrites_nothing_and_one_that_fails_leaves_nothing(team, tmp_path, monkeypatch):
    (tmp_path / "notes").write_text("mine")
    for target, error in (
        (tmp_path, ConflictError),
        (tmp_path / "notes", ConflictError),
        (tmp_path / "notes" / "in", StoreError),
        (team.world.wiring.folder / "in", InvalidError),
    ):
        with pytest.raises(error):
            await team.world.host.back_up(target)

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(backup.shutil, "copytree", full)
    with pytest.raises(StoreError, match="No space left"):
        await team.world.host.back_up(tmp_path / "copy", with_keys=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]
