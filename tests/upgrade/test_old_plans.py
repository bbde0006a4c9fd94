"""Plans that af358ca compiled keep their meaning, and their owners hear how to get today's."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from postgres import postgres_database, postgres_url  # noqa: F401
from upgrade import old_plans
from upgrade.test_upgrade import database, released  # noqa: F401

from threadwork.app.host import Host, Options
from threadwork.compiler.diagnostics import CheckError
from threadwork.net.transport import Answer
from threadwork.store.locations import parse_location
from threadwork.workspace.export_verifier import verify

OUTSIDE = "https://api.test"


class Receiver:
    def __init__(self):
        self.heard = []

    async def send(self, request):
        self.heard.append((request.url.removeprefix(OUTSIDE), request.body))
        return Answer(200)

    async def close(self):
        pass


@pytest.fixture
def left(released, database, tmp_path):  # noqa: F811
    """The ids of the waiting runs, and the release's evidence of one."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("THREADWORK_")}
    environment |= {"PYTHONPATH": str(released), "LOGNAME": "ana", "THREADWORK_DATABASE": database}

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    left = json.loads(run(old_plans.__file__, database, OUTSIDE))
    assert Path(left["code"]).is_relative_to(released)
    return left["runs"], run("-m", "threadwork.cli", "audit", "export", left["runs"]["missing"])


@pytest.mark.parametrize("released", ["af358ca"], indirect=True)
async def test_a_stored_plan_keeps_its_meaning_until_it_is_published_again(left, database, tmp_path, caplog):  # noqa: F811
    (runs, evidence), receiver = left, Receiver()
    options = Options(
        folder=tmp_path / ".threadwork", role="service", database=parse_location(database), transport=receiver
    )
    await (await Host.open(options)).close()
    host = await Host.open(options)
    try:
        session = host.operator()

        async def ended(run_id):
            while (run := await session.runs.get(run_id)).status != "waiting":
                await asyncio.sleep(0.01)
            for n in (1, 2) if run.workflow == "events" else ():
                await session.runs.send(run_id, "go", {"n": n})
            await session.tasks.decide(await session.tasks.of_step(run_id, "wait"), True)
            run = await session.runs.get(run_id, wait=30)
            return run.code or run.output or run.status

        with host.wiring.reading():
            events = host.wiring.db.column("SELECT event FROM events WHERE event LIKE '%outdated_version%'")
        notices = sorted(json.loads(event)["content"] for event in events)
        assert notices == sorted(caplog.messages)
        assert [
            re.match(r"Version 1 of '(\w+)' (.*) in this release", each).groups() for each in notices
        ] == [
            ("body", "would compile differently"),
            ("empty", "would compile differently"),
            ("events", "would compile differently"),
            ("join", "would compile differently"),
            ("missing", "would compile differently"),
            ("parent", "runs a child that would compile differently"),
            ("slash", "would compile differently"),
            ("unguarded", "would not pass `threadwork check`"),
        ]

        before = {name: await ended(run_id) for name, run_id in runs.items()}
        assert before == dict.fromkeys(runs, "succeeded") | {
            "events": {"taken": 2},
            "join": {"load": "skipped"},
            "missing": {"amount": None},
            "same": {"note": None},
        }
        assert receiver.heard == [("/", b"[1.10]"), ("/team/app", b""), ("/all/", b"")]
        assert verify(evidence).run == runs["missing"]
        for run_id in runs.values():
            assert verify(msgspec.json.encode(await session.audit.export(run_id))).status == "succeeded"

        with pytest.raises(CheckError, match="unguarded"):
            await session.workflows.publish(old_plans.source("unguarded", OUTSIDE))
        after = {}
        for name in ("events", "join", "missing", "body", "slash", "empty", "parent", "same"):
            published = await session.workflows.publish(old_plans.source(name, OUTSIDE))
            after[name] = published.version, await ended((await session.runs.start(name, old_plans.INPUT)).id)
        assert after == {
            "events": (2, {"taken": 1}),
            "join": (2, {"load": "succeeded"}),
            "missing": (2, "expression_error"),
            "body": (2, "succeeded"),
            "slash": (2, "delivery_failed"),
            "empty": (2, "delivery_failed"),
            "parent": (2, "succeeded"),
            "same": (1, {"note": None}),
        }
        assert receiver.heard[3:] == [("/", b'["1.10"]')]
    finally:
        await host.close()
