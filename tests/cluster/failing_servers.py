"""Real servers on one PostgreSQL, their clients, and what befalls them.

Each server has a data directory of its own, as on three machines, so only its lease tells of its death.
"""

import asyncio
import itertools
import json
import os
import random
import shutil
import signal
import time
from contextlib import suppress

import aiohttp
import psycopg
from serving import serve


async def until(condition, pause_seconds=0.05):
    while not (found := condition()):
        await asyncio.sleep(pause_seconds)
    return found


class Cluster:
    def __init__(self, project, postgres, http, seed):
        self.project, self.postgres, self.url, self.http = project, postgres, postgres.url, http
        self.admin = psycopg.connect(self.url, autocommit=True)
        self.streamed, self.approvals, self._approvers = [], [], asyncio.Semaphore(32)
        self.random, self.names, self.servers = random.Random(seed), itertools.count(), []
        self.token, self.takeovers, self.late = None, [], []

    async def add_server(self, *arguments):
        name = f"server{next(self.names)}"
        if self.servers:
            shutil.copytree(self.project.folder / "server0/keys", self.project.folder / name / "keys")
        places = ("--data", name, "--database", f"{self.url}?application_name={name}")
        with (self.project.folder / f"{name}.log").open("w") as log:
            server = await asyncio.to_thread(
                serve, self.project, *places, *arguments, stderr=log, start_new_session=True
            )
        server.name, server.shunned_until, self.token = name, 0, self.token or server.token
        self.servers.append(server)

    async def start(self, workflow, key, input, server=None):
        return (await self._post(f"workflows/{workflow}/runs", key, {"input": input}, server))["id"]

    async def follow_and_approve(self):
        """Reads the stream from any server that answers, and knows of approvals only through it."""
        headers, timeout = {"Authorization": f"Bearer {self.token}"}, aiohttp.ClientTimeout(sock_read=2)
        while True:
            url = f"{self.random.choice(self.servers).url}/api/v1/events?after={[0, *self.streamed][-1]}"
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self.http.get(url, headers=headers, timeout=timeout) as response:
                    async for line in response.content:
                        if line.startswith(b"data: ") and line.endswith(b"\n"):
                            self._hear(json.loads(line[6:]))
            await asyncio.sleep(0.05)

    def _hear(self, event):
        self.streamed.append(int(event["id"]))
        if event["type"] == "threadwork.approval.requested":
            self.approvals.append(asyncio.create_task(self._approve(event["data"]["task"])))

    async def _approve(self, task):
        async with self._approvers:  # Or the faults' own requests would wait behind thousands of these.
            await self._post(f"approvals/{task}", task, {"decision": "approve"})

    async def crash_postgres(self):
        await asyncio.to_thread(self.postgres, "restart", "-m", "immediate")
        self.admin.close()
        self.admin = psycopg.connect(self.url, autocommit=True)

    async def _post(self, path, key, body, server=None):
        """As a client would: the same request to one server after another, until one acknowledges it."""
        headers = {"Authorization": f"Bearer {self.token}", "Idempotency-Key": key}
        patience = 3
        while True:
            answering = [each for each in self.servers if each.shunned_until < time.monotonic()]
            chosen = server or self.random.choice(answering or self.servers)
            url = f"{chosen.url}/api/v1/{path}"
            with suppress(aiohttp.ClientError, TimeoutError):
                timeout = aiohttp.ClientTimeout(sock_connect=3, sock_read=patience)
                async with self.http.post(url, json=body, headers=headers, timeout=timeout) as response:
                    if response.ok:
                        return await response.json()
                    assert response.status == 503, await response.text()
                    await asyncio.sleep(0.05)
                    continue
            chosen.shunned_until = time.monotonic() + 5
            patience = min(60, 2 * patience)  # Or on a slow machine the repeats crowd out all other work.
            await asyncio.sleep(0.05)

    def value(self, sql, *parameters):
        return self.admin.execute(sql, parameters or None).fetchone()[0]

    async def cut_connections(self):
        for _ in range(5):
            self.admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND starts_with(application_name, 'server')"
            )
            await asyncio.sleep(self.random.uniform(0.05, 0.4))

    async def kill_one_and_freeze_another(self):
        killed, frozen = self.random.sample(self.servers, 2)
        runs = [await self._lingering_on(server) for server in (killed, frozen)]
        await self._freeze_while_it_writes(frozen)
        killed.kill()
        began = time.time()
        self.servers.remove(killed)
        await self.add_server()
        for run in runs:
            await until((second := self.project.folder / f"{run}.second").exists)
            self.takeovers.append(second.stat().st_mtime - began)
        frozen.send_signal(signal.SIGCONT)
        self.late.append(runs[1])
        noted = (
            "SELECT count(*) FROM journal JOIN runs ON number = run"
            " WHERE id = %s AND position('late_result' IN records) > 0"
        )
        await until(lambda: self.value(noted, runs[1]))
        for run in runs:
            (self.project.folder / f"{run}.go").touch()

    async def _lingering_on(self, server):
        while True:
            run = await self.start("slow", os.urandom(8).hex(), {}, server)
            first = self.project.folder / f"{run}.first"
            if await until(lambda first=first: first.exists() and first.read_text()) == str(server.pid):
                return run
            first.with_suffix(".second").touch()

    async def _freeze_while_it_writes(self, server):
        holds_lock = (
            "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory'"
            " AND granted AND datname = current_database() AND application_name = %s"
        )
        while True:
            server.send_signal(signal.SIGSTOP)
            if self.value(holds_lock, server.name):
                return
            server.send_signal(signal.SIGCONT)
            await asyncio.sleep(self.random.uniform(0.001, 0.01))
