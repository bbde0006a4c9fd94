"""`threadwork agent`, as real processes."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from processes import finish, read_until, wait_for
from serving import serve

from threadwork.client import Client

FLOW = """
name: flow
input: {say: string}
steps:
  - {id: q, action: ask, to: bot, text: "{{ input.say }}", output: {count: integer}}
"""
# It does what the task's text says. Each call leaves a file named after its process.
COMMAND = """
import json, os, pathlib, subprocess, sys, time
task = json.load(sys.stdin)
task["env"] = [name for name in os.environ if name.startswith(("THREADWORK_", "PGPASSFILE"))]
task["child"] = task["text"] == "hold" and subprocess.Popen(["sleep", "600"]).pid
pathlib.Path(f"{os.getpid()}.part").write_text(json.dumps(task))
os.rename(f"{os.getpid()}.part", f"{os.getpid()}.call")
while task["text"] == "hold" and not os.path.exists("go"):
    time.sleep(0.02)
if task["text"] == "fail":
    sys.exit("out of ideas")
tries = {"learn": ["Sure!", '{"count": "two"}', '{"count": 2}'], "babble": ["[]"] * 3}
print(tries.get(task["text"], ['{"count": 1}'])[len(task["corrections"])])
"""


@pytest.fixture(autouse=True)
def files(project):
    project.write("flow.yaml", FLOW)
    project.write("command.py", COMMAND)


@pytest.fixture
async def team(server, project):
    await server.operator.workflows.publish(FLOW)
    return Team(project, server.operator, server.url, await server.member("bot", kind="agent"))


class Team:
    def __init__(self, project, ana, url, token):
        self.project, self.ana = project, ana
        self.env = {"THREADWORK_URL": url, "THREADWORK_TOKEN": token}

    async def copy(self, *options):
        process = self.project.start(
            "agent", "bot", *options, "--", sys.executable, "-S", "command.py", env=self.env
        )
        await self.hear(process, "Taking the tasks of bot")
        return process

    async def hear(self, process, text):
        await asyncio.to_thread(read_until, process.stderr, text)

    async def start(self, say):
        return (await self.ana.runs.start("flow", {"say": say})).id

    async def ended(self, run):
        return await self.ana.runs.get(run, wait=50)

    def calls(self):
        return {int(path.stem): json.loads(path.read_text()) for path in self.project.folder.glob("*.call")}

    async def called(self, count):
        await asyncio.to_thread(wait_for, lambda: len(self.calls()) >= count)
        return self.calls()


def lives(pid):
    try:
        os.kill(pid, 0)
        stat = Path(f"/proc/{pid}/stat")
        return not (stat.exists() and stat.read_text().rpartition(") ")[2].startswith("Z"))
    except (ProcessLookupError, FileNotFoundError):
        return False


async def test_answers_failures_corrections_and_cancellation(team):
    copy = await team.copy()
    run = await team.ended(await team.start("count"))
    assert (run.status, run.steps[0].output) == ("succeeded", {"count": 1})
    (task,) = team.calls().values()
    assert (task["run"], task["step"], task["text"], task["env"]) == (run.id, "q", "count", [])
    assert [*task["fields"]] == task["schema"]["required"] == ["count"]

    run = await team.ended(await team.start("fail"))
    assert (run.code, run.steps[0].reason) == ("agent_failed", "command_failed")
    assert "exited with status 1: out of ideas" in run.message

    assert (await team.ended(await team.start("learn"))).steps[0].output == {"count": 2}
    first, second = max((task["corrections"] for task in team.calls().values()), key=len)
    assert first["printed"] == "Sure!\n" and "one JSON object" in first["problem"]
    assert second["problem"] == 'output.count must be an integer, not "two"'

    run = await team.ended(await team.start("babble"))
    assert (run.code, run.steps[0].reason, len(team.calls())) == ("agent_failed", "invalid_output", 8)

    run = await team.start("hold")
    pid, task = next(each for each in (await team.called(9)).items() if each[1]["run"] == run)
    assert lives(pid) and lives(task["child"])
    await team.ana.runs.cancel(run)
    await team.hear(copy, "stopped")
    assert not lives(pid) and not lives(task["child"])
    assert (await team.ended(await team.start("count"))).status == "succeeded"


async def test_two_copies_share_tasks_and_a_dead_ones_is_offered_again(team, server):
    first = await team.copy("--lease", 4)
    held = await team.start("hold")
    (pid,) = await team.called(1)
    second = await team.copy("--lease", 4)
    assert (await team.ended(await team.start("count"))).status == "succeeded"
    # A third copy asks until the lease has been renewed well past its first end.
    third, clock = server.client(team.env["THREADWORK_TOKEN"]).leases, server.host.wiring.clock
    until = clock.now() + 4500
    while clock.now() < until:
        assert await third.take("third", 1, wait=1) is None
    assert len(team.calls()) == 2

    first.kill()
    await team.called(3)
    assert not lives(pid)
    second.terminate()
    await asyncio.to_thread(finish, second, 128 + signal.SIGTERM)
    assert (await third.take("third", 1)).run == held


async def test_it_rides_out_a_restart_and_gives_up_a_lease_that_it_cannot_renew(project):
    server = await asyncio.to_thread(serve, project)
    async with Client(server.url, server.token) as ana:
        await ana.workflows.publish(FLOW)
        team = Team(project, ana, server.url, (await ana.members.invite("bot", kind="agent")).token)
        patient = await team.copy("--once")
        runs = [await team.start("hold")]
        (kept,) = await team.called(1)
        hasty = await team.copy("--once", "--lease", 3)
        runs.append(await team.start("hold"))
        (lost,) = {*await team.called(2)} - {kept}
        server.kill()
        await team.hear(hasty, "could not be renewed")
        assert lives(kept) and not lives(lost)
        project.write("go", "")
        await asyncio.to_thread(serve, project, port=server.url.rpartition(":")[2])
        assert [(await team.ended(run)).status for run in runs] == ["succeeded"] * 2
        assert sorted(task["run"] for task in team.calls().values()) == sorted([*runs, runs[1]])
        for copy in (patient, hasty):
            await asyncio.to_thread(finish, copy)


async def test_on_the_data_folder(team, server, project):
    team.env = {"THREADWORK_DATA": str(server.host.options.folder), "PGPASSFILE": "passwords"}
    copy = await team.copy("--once")
    assert (await team.ended(await team.start("count"))).status == "succeeded"
    await asyncio.to_thread(finish, copy)
    [call] = project.folder.glob("*.call")
    assert json.loads(call.read_text())["env"] == []


async def test_a_wrong_name_or_program_is_refused(team, project):
    for arguments, complaint in [
        (("other", "--", "true"), "the token belongs to bot"),
        (("bot", "--", "no-such-program"), "cannot run no-such-program"),
    ]:
        refused = await asyncio.to_thread(project.run, "agent", *arguments, status=2, env=team.env)
        assert complaint in refused.stderr
