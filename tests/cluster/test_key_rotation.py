"""Keys are rotated on PostgreSQL while two real servers work, and dumps of it are restored."""

import asyncio
import secrets
import signal
import subprocess
import sys
from contextlib import AsyncExitStack
from hashlib import sha256

import aiohttp
import msgspec
import pytest
from serving import serve

from threadwork.client import Client
from threadwork.workspace.export_verifier import verify

SKILLS = """
    from hashlib import sha256
    from threadwork import Context, skill

    @skill("open")
    async def open_secret(ctx: Context):
        return {"digest": sha256(ctx.secret("token").encode()).hexdigest()}
"""
WORKFLOW = """
name: open
trigger: {on: webhook}
steps: [{id: open, action: run_skill, skill: open}, {id: say, action: send_message, text: Hello}]
"""
KILLED = """
import os, signal, sys
from threadwork.cli import main
from threadwork.store.postgres.driver import Postgres

when, commit = sys.argv.pop(1), Postgres.commit

def commit_and_die(db):
    if not db.one("SELECT 1 FROM admin_log WHERE action = 'keys.rotated'"):  # Every write has now been sent.
        return commit(db)
    if when == "after":
        commit(db)
    os.kill(os.getpid(), signal.SIGKILL)

Postgres.commit = commit_and_die
main()
"""
VALUE = "a value that is sealed"


@pytest.fixture
def master(project, monkeypatch):
    monkeypatch.setenv("THREADWORK_MASTER_KEY", key := secrets.token_hex(32))
    project.env["THREADWORK_MASTER_KEY"] = key


@pytest.mark.timeout(600)
async def test_rotations_that_are_killed_and_restores_lose_no_secret_or_evidence(
    project, own_postgres, master
):
    project.write("skills.py", SKILLS)
    project.env["THREADWORK_DATABASE"] = own_postgres.url
    stack = AsyncExitStack()

    async def start(folder):
        arguments = (
            "--skills",
            "skills.py",
            "--data",
            folder,
            "--database",
            project.env["THREADWORK_DATABASE"],
        )
        with (project.folder / "servers.log").open("a") as log:
            server = await asyncio.to_thread(serve, project, *arguments, stderr=log)
        server.client = await stack.enter_async_context(Client(server.url, server.token or first.token))
        return server

    async def run_on(server):
        """The hook's secret and the skill's are both sealed."""
        headers, digest = {"X-Webhook-Secret": hook.secret}, sha256(VALUE.encode()).hexdigest()
        async with http.post(server.url + hook.path, json={}, headers=headers) as sent:
            assert sent.ok, await sent.text()
            run = await server.client.runs.get((await sent.json())["run_id"], wait=60)
        assert (run.status, run.steps[0].output) == ("succeeded", {"digest": digest})
        return run.id

    async def signer_of(server, run):
        """As one learns it who knows only the first key."""
        return verify(msgspec.json.encode(await server.client.audit.export(run)), original).key

    async def keep_busy(server):
        while not stop.is_set():
            runs.append(await run_on(server))

    async def killed_rotation(when):
        command = sys.executable, "-c", KILLED, when, "keys", "rotate"
        ended = await asyncio.to_thread(subprocess.run, command, cwd=project.folder, env=project.env)
        assert ended.returncode == -signal.SIGKILL
        (signer,) = {await signer_of(server, await run_on(server)) for server in (first, second)}
        return signer

    async with stack:
        http, stop = await stack.enter_async_context(aiohttp.ClientSession()), asyncio.Event()
        first = await start("first")
        second = await start("second")
        await first.client.secrets.set("token", VALUE)
        hook = (await first.client.workflows.publish(WORKFLOW)).hook
        runs = [await run_on(first)]
        evidence = msgspec.json.encode(await first.client.audit.export(runs[0]))
        original = verify(evidence).key

        async with asyncio.TaskGroup() as tasks:
            for server in first, second:
                tasks.create_task(keep_busy(server))
            assert await killed_rotation("before") == original
            await asyncio.to_thread(own_postgres.run, "pg_dump", "-f", "before.sql", own_postgres.url)
            middle = await killed_rotation("after")
            last = (await asyncio.to_thread(project.json, "keys", "rotate", "--leaked"))["pubkey"]
            stop.set()
        own_postgres.run("pg_dump", "-f", "after.sql", own_postgres.url)
        assert [each["pubkey"] for each in project.json("keys", "list")] == [original, middle, last]
        assert {await signer_of(second, run) for run in runs} == {last}
        assert verify(evidence, original).key == original
        for server in first, second:
            server.terminate()
        assert [first.wait(), second.wait()] == [0, 0]

        for name, key in ("before", original), ("after", last):
            url = own_postgres.url.removesuffix("postgres") + name
            own_postgres.run("psql", "-c", f"CREATE DATABASE {name}", own_postgres.url)
            own_postgres.run("psql", "-v", "ON_ERROR_STOP=1", "-f", f"{name}.sql", url)
            project.env["THREADWORK_DATABASE"] = url
            project.run("restored")
            restored = await start(name)
            assert {await signer_of(restored, run) for run in (runs[0], await run_on(restored))} == {key}
    assert "ERROR" not in (logs := (project.folder / "servers.log").read_text()), logs
    assert not [*project.folder.glob("*/keys")]


def test_a_server_does_not_make_a_store_of_its_own_while_the_environment_names_one(project, postgres_url):
    refused = project.run(
        "serve", "--port", 0, "--data", "data", env={"THREADWORK_DATABASE": postgres_url}, status=2
    )
    assert "give --database too" in refused.stderr
    assert not (project.folder / "data").exists()
