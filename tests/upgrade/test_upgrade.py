"""Each release fills a store, on each database, and is killed. Today's code then opens it."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import pytest
from postgres import postgres_database, postgres_url, table_names  # noqa: F401
from processes import COMMAND
from serving import served
from upgrade import project
from upgrade.outside import Outside
from waiting import until

from threadwork.app.config import load_config
from threadwork.errors import ForbiddenError, NotFoundError, UnauthenticatedError
from threadwork.runtime.clock import SystemClock
from threadwork.store.locations import open_database, parse_location
from threadwork.store.schema import migrate

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASES = [line for line in (HERE / "releases.txt").read_text().splitlines() if not line.startswith("#")]
PATIENCE_SECONDS = 30

HOLD_NO_USERS_DATA = {"blob_location", "queue_states", "rate_buckets", "removed_runs", "trace_cursor"}
REWRITTEN = {}
"""By table, the columns that a migration changes. A test of that migration shows that they mean the same."""


class TwoHoursLater(SystemClock):
    def now(self):
        return super().now() + 2 * 3_600_000


@pytest.fixture(scope="session", params=RELEASES)
def released(request, tmp_path_factory):
    """A release's `src`, from the history."""
    if not (ROOT / ".git").exists():
        pytest.skip("the released code comes from git's history, and this is no git checkout")
    if sys.version_info >= (3, 14):
        pytest.skip("the released code needs coincurve, which has no wheel for this Python")
    archive = subprocess.run(["git", "archive", request.param, "src"], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, (
        f"a shallow clone needs `git fetch --unshallow`: {archive.stderr.decode()}"
    )
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / "src"


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/.threadwork/threadwork.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
async def outside():
    outside = Outside()
    async with outside.server:
        yield outside


@pytest.fixture
async def left(released, database, outside, tmp_path, monkeypatch):
    """What the release says that it left."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(project.__file__, tmp_path)
    (tmp_path / "threadwork.toml").write_text(project.CONFIG.format(outside=outside.url))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("THREADWORK_")}
    environment |= {"PYTHONPATH": str(released), "LOGNAME": "ana", "THREADWORK_DATABASE": database}
    command = [sys.executable, HERE / "fill.py", outside.url]
    done = await asyncio.to_thread(subprocess.run, command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    left = json.loads(done.stdout)
    assert Path(left["code"]).is_relative_to(released)
    assert any(path.is_file() for path in (tmp_path / ".threadwork" / "blobs").rglob("*"))
    return left


def columns_of(db, table):
    if not db.spans_machines:
        return db.column("SELECT name FROM pragma_table_info(?)", (table,))
    return db.column(
        "SELECT column_name::text FROM information_schema.columns"
        " WHERE table_schema = current_schema() AND table_name = ?",
        (table,),
    )


def test_every_row_of_every_table_is_kept(left, database):
    with closing(open_database(parse_location(database))) as db:
        kept = {
            table: [name for name in columns_of(db, table) if name not in REWRITTEN.get(table, ())]
            for table in table_names(db)
        }

        def rows():
            return {table: {*db.all(f"SELECT {', '.join(kept[table])} FROM {table}")} for table in kept}

        before = rows()
        assert {table for table in kept if not before[table]} <= HOLD_NO_USERS_DATA, "fill.py must fill it"
        migrate(db)
        after = rows()
    assert {table: lost for table in kept if (lost := before[table] - after[table])} == {}


async def test_all_that_waited_goes_on(left, database, outside, tmp_path):
    config = load_config(tmp_path / "threadwork.toml")
    outside.is_down = False
    options = {"clock": TwoHoursLater(), "config": config, "database": parse_location(database)}
    async with served(tmp_path / ".threadwork", skills=config.load_skills(), options=options) as server:
        upgraded = Upgraded(server, left, outside)
        await upgraded.members_keep_their_credentials_and_channels()
        await upgraded.ended_runs_keep_their_ends_and_evidence(tmp_path)
        await upgraded.runs_and_messages_are_found()
        await upgraded.waiting_runs_finish()
        await upgraded.triggers_start_runs()
        await upgraded.deliveries_leave()
    calls = (tmp_path / "calls.txt").read_text().splitlines()
    assert [calls.count(each) for each in ("paid", "made the blob", "kept", "unpaused")] == [1, 1, 1, 1]


class Upgraded:
    def __init__(self, server, left, outside):
        self.server, self.left, self.outside, self.runs = server, left, outside, left["runs"]
        self.ana, self.bo, self.cy, self.coder = map(server.client, left["tokens"].values())

    async def runs_and_messages_are_found(self):
        ana, found = self.ana, 0
        for run in (await ana.runs.find(limit=100)).items:
            created = (await ana.runs.journal(run.id))[0].get("data") or {}
            texts = [each for each in created.get("input", {}).values() if isinstance(each, str | int)]
            if not run.workflow.startswith("@") and (text := " ".join([run.title, *map(str, texts)]).strip()):
                assert run.id in [each.id for each in (await ana.runs.find(search=text[:1000])).items]
                found += 1
        assert found
        said = (await ana.channels.timeline("general", kinds=[9])).items[0]
        assert said.id in [each.id for each in (await ana.channels.search(said.content)).items]

    async def ended(self, name):
        run = await self.ana.runs.get(self.runs.get(name, name), wait=PATIENCE_SECONDS)
        return run.status, run.code or run.output

    async def said(self, channel="general"):
        return [event.content for event in (await self.ana.channels.timeline(channel, kinds=[9])).items]

    async def members_keep_their_credentials_and_channels(self):
        assert (await self.bo.members.me()).name == "bo"
        with pytest.raises(UnauthenticatedError):
            await self.cy.members.me()
        page = await self.server.request("GET", "/app/inbox", token=None, cookies=self.left["cookies"])
        assert page.status == 200 and "Go on?" in await page.text()
        assert await self.ana.groups.all() == {"reviewers": ["ana", "bo"]}
        assert (await self.said("phone"))[:2] == ["among ourselves", "by phone"]
        with pytest.raises((ForbiddenError, NotFoundError)):
            await self.coder.channels.timeline("phone")

    async def ended_runs_keep_their_ends_and_evidence(self, folder):
        assert await self.ended("failed") == ("failed", "as_asked")
        exports = [self.left["evidence"]]
        for name in ("succeeded", "erased", "cancelled"):
            exports.append(await self.ana.audit.export(self.runs[name]))
        for export in exports:
            await self.verifies(export, folder)

    async def verifies(self, export, folder):
        (folder / "export.json").write_bytes(msgspec.json.encode(export))
        command = [COMMAND, "audit", "verify", "export.json"]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    async def waiting_runs_finish(self):
        ana, runs = self.ana, self.runs
        await ana.tasks.decide(await ana.tasks.of_step(runs["gated"], "gate"), True)
        assert await self.ended("gated") == ("succeeded", {"length": project.BLOB_LENGTH, "secret": True})
        await self.verifies(await ana.audit.export(runs["gated"]), Path())
        await ana.tasks.decide(await ana.tasks.of_step(runs["retry"], "gate"), True)
        await self.bo.tasks.decide(await ana.tasks.of_step(runs["bridged"], "gate"), True)
        for name in ("long", "paying", "behind the key", "exclusive", "behind the permit"):
            await ana.runs.send(runs[name], "go")
        await ana.workflows.unpause("paused")
        task = await self.coder.leases.take("another copy", 60)
        await self.coder.tasks.reply(task.id, "key", output={"answer": 3})
        callback = urlsplit(self.outside.heard["/later"][0]["threadwork-callback-url"]).path
        await self.server.request("POST", callback, {"output": {"answer": 4}}, token=None)

        assert await self.ended("long") == ("succeeded", {"rounds": 600})
        assert await self.ended("behind the key") == ("succeeded", {"receipt": "paid"})
        assert await self.ended("asking") == ("succeeded", {"answer": 3})
        assert await self.ended("deferred") == ("succeeded", {"answer": 4})
        for name in runs.keys() - {"failed", "cancelled", "refused", "retried"}:
            assert (await self.ended(name))[0] == "succeeded", name

    async def triggers_start_runs(self):
        path, secret = self.left["hook"].values()
        payload, headers = {"count": 1, "note": "by the hook"}, {"X-Webhook-Secret": secret}
        answer = await self.server.request("POST", path, payload, token=None, headers=headers)
        assert (await self.ended(answer.value["run_id"]))[0] == "succeeded"
        repeat = await self.ana.workflows.deliver("hooked", {"count": 1, "note": "once"}, delivery_id="1")
        assert repeat.run_id == self.runs["hooked"]
        await self.ana.channels.post("general", "@helper, and now?")

        async def is_all_said():
            said = await self.said()
            texts = ("once", "by the hook", "on schedule", "after the timer", "At your service")
            return [said.count(text) for text in texts] == [1, 1, 1, 2, 2]

        await until(is_all_said)

    async def deliveries_leave(self):
        heard = self.outside.heard
        await until(lambda: any("webhook-signature" in each for each in heard["/down"]))
        assert (await self.ana.dead_letters.replay(all=True)).items
        await until(lambda: heard["/refusing"])
        sent = len(heard["/messages"])
        await self.ana.channels.post("phone", "to the phone")
        await until(lambda: len(heard["/messages"]) > sent)
