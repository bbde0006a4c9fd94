"""A real server, real workers and a real Temporal, each killed in the middle of a step."""

import asyncio
import json
import signal
from uuid import uuid4

import pytest
from fleet import temporal
from processes import Project, finish, read_until

from threadwork.app.config import Config

SKILLS = """
    import psutil, socket
    from threadwork import Context, skill

    @skill
    def work(port: int, ctx: Context):
        worker = psutil.Process().parent().ppid()  # Through its fork server.
        with socket.create_connection(("127.0.0.1", port)) as line:
            line.sendall(f"{worker} {ctx.effect_id} {ctx.attempt}\\n".encode())
            line.recv(1)
        return {"worker": worker, "input": ctx.input}
"""


class Cluster:
    """Each call of the skill connects to the test, and ends when the test hangs up."""

    def __init__(self, project, server):
        self.project, self.server, self.calls, self.workers = project, server, asyncio.Queue(), {}

    def configure(self, heartbeat_timeout_seconds):
        self.project.write("skills.py", SKILLS)
        self.project.write(
            "threadwork.toml",
            f"""
            skill_modules = ["skills.py"]
            server.drain_seconds = 0
            [executor]
            kind = "temporal"
            address = "{temporal().address}"
            task_queue = "{uuid4().hex}"
            heartbeat_timeout_seconds = {heartbeat_timeout_seconds}
            """,
        )

    async def launch(self, *commands):
        """Workers are given a data directory that does not exist."""
        await self.server.open(role="visitor", config=Config())
        arguments = {"serve": ("--port", 0, "--data", "data"), "worker": ("--data", "none")}
        started = [self.project.start(command, *arguments[command]) for command in commands]
        for process in started:
            await asyncio.to_thread(read_until, process.stdout, "ing on ")
        return started

    async def start(self, **keys):
        return await self.server.start({"skill": "work", "with": {"port": self.port}} | keys)

    async def next_call(self):
        """The worker's process id, the effect id and the attempt, and what ends the call."""
        reader, writer = await self.calls.get()
        pid, *names = (await reader.readline()).decode().split()
        return int(pid), names, writer.close

    async def expect_one_result(self, run, worker):
        step = await self.server.end(run)
        assert (step.output, step.attempts) == ({"worker": worker, "input": {}}, 1)
        assert await self.server.results(run) == 1


@pytest.fixture
async def cluster(tmp_path, server):
    with Project(tmp_path) as project:
        cluster = Cluster(project, server)
        listener = await asyncio.start_server(lambda *ends: cluster.calls.put_nowait(ends), "127.0.0.1", 0)
        cluster.port = listener.sockets[0].getsockname()[1]
        yield cluster
        listener.close()
    assert cluster.calls.empty()
    assert not (tmp_path / "none").exists()


async def test_a_killed_worker_loses_no_run_and_repeats_only_what_may_be_repeated(cluster, server, client):
    cluster.configure(3)
    _, first = await cluster.launch("serve", "worker")
    run, once = await cluster.start(), await cluster.start(repeatable=False)
    calls = [await cluster.next_call() for _ in range(2)]
    assert sorted(names for _, names, _ in calls) == sorted([[f"{run}-1", "1"], [f"{once}-1", "1"]])
    first.kill()

    (second,) = await cluster.launch("worker")
    pid, names, end = await cluster.next_call()
    assert (pid, names) == (second.pid, [f"{run}-1", "1"])
    end()
    await cluster.expect_one_result(run, second.pid)
    statuses = [(await client.get_activity_handle(f"{run}-1/1/{lost}").describe()).status for lost in (0, 1)]
    assert [status.name for status in statuses] == ["TIMED_OUT", "COMPLETED"]
    await server.until(once, lambda step: step.status == "uncertain")

    # A worker that is told to stop gives its calls up at once, and exits though a thread is stuck.
    once = await cluster.start(repeatable=False)
    _, _, end = await cluster.next_call()
    second.send_signal(signal.SIGTERM)
    await server.until(once, lambda step: step.status == "uncertain")
    assert "Stopping" in (await asyncio.to_thread(finish, second)).stderr
    status = (await client.get_activity_handle(f"{once}-1/1/0").describe()).status
    assert status.name == "COMPLETED"


async def test_a_killed_server_and_a_killed_temporal_lose_no_run_and_start_no_second_call(cluster, server):
    cluster.configure(120)
    first, worker = await cluster.launch("serve", "worker")
    run = await cluster.start()
    _, _, end = await cluster.next_call()
    first.kill()
    end()
    await cluster.launch("serve")
    await cluster.expect_one_result(run, worker.pid)

    under_way = await cluster.start()
    _, _, end = await cluster.next_call()
    temporal().kill()
    try:
        later = await cluster.start()
        await server.until(later, lambda step: "waiting for Temporal at" in (step.progress or ""))
    finally:
        await asyncio.to_thread(temporal().start)
    end()
    _, names, end = await cluster.next_call()
    assert names == [f"{later}-1", "1"]
    end()
    for run in (under_way, later):
        await cluster.expect_one_result(run, worker.pid)


async def test_a_worker_outlives_a_skill_that_crashes_and_loads_its_fix(cluster, server):
    cluster.configure(heartbeat_timeout_seconds=60)
    source = "import os\nfrom threadwork import skill\nwork = skill('work')(lambda port: {})"
    cluster.project.write("skills.py", source.format("os._exit(9)"))
    _, worker = await cluster.launch("serve", "worker")
    step = await server.until(await cluster.start(repeatable=False), lambda step: step.status == "uncertain")
    assert step.message.endswith("the process of the skill 'work' exited with status 9")

    cluster.project.write("skills.py", source.format("'fixed'"))
    await asyncio.to_thread(read_until, worker.stderr, "Loaded the skills")
    assert (await server.end(await cluster.start())).output == {"value": "fixed"}


def test_a_worker_says_what_it_lacks(tmp_path):
    with Project(tmp_path) as project:
        assert 'needs `kind = "temporal"`' in project.run("worker", status=2).stderr
        project.write("skills.py", SKILLS)
        settings = {"kind": "temporal", "address": temporal().address, "namespace": "absent"}
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        project.write("threadwork.toml", f'skill_modules = ["skills.py"]\n[executor]\n{table}')
        typo = project.run("worker", "--task-queue", "threadwrok", status=2)
        assert "did you mean 'threadwork'" in typo.stderr
        assert "Namespace absent is not found" in project.run("worker", status=None).stderr
