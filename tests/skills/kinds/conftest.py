"""Real engines on a data directory, and stand-ins for services on loopback ports."""

import asyncio
import json
import os
import textwrap
from contextlib import AsyncExitStack

import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from fleet import fleet, shared_worker

from threadwork.app.config import Config, load_config
from threadwork.app.host import Host, Options
from threadwork.skills.loader import Signatures


class Rig:
    """An engine whose skill `it` is what `open` is given."""

    def __init__(self, folder, stack, worker):
        self.folder, self._stack, self._worker = folder, stack, worker
        if worker is not None:
            stack.push_async_callback(worker.unload)

    def configure(self, settings):
        path = self.folder / "threadwork.toml"
        path.write_text(f"[skills.it]\n{textwrap.dedent(settings)}")
        self.config = load_config(path)
        if self._worker is not None:  # As in a process of its own, it shares no object with the engine.
            self._worker.load(load_config(path).load_skills(), self.folder / "data")
        return self.config

    async def open(self, settings=None, skills=()):
        config = self.config if settings is None else self.configure(settings)
        self.host = await self.another("service", skills=(*config.load_skills(), *skills))
        self.session = self.host.operator()
        return self

    async def another(self, role, **options):
        if self._worker is not None:
            others = [each for each in options.get("skills", ()) if each.name not in self._worker.skills]
            self._worker.load(others, self.folder / "data")
            options["config"] = msgspec.structs.replace(options.get("config", Config()), executor=fleet())
        host = await Host.open(Options(folder=self.folder / "data", role=role, first_owner="ana", **options))
        self._stack.push_async_callback(host.close)
        return host

    async def crash(self):
        self.host.wiring.lifecycle.abort()
        await self.host.wiring.calls.wait(30)
        await self.host.wiring.calls.close_skills()

    @staticmethod
    def step(arguments=None, id="call", attempts=1, **keys):
        retries = {"max_attempts": attempts, "initial_delay": "1ms"}
        call = {"id": id, "action": "run_skill", "skill": "it", "with": arguments or {}}
        return call | {"retries": retries} | keys

    async def publish(self, *steps, name="flow", check=False, **keys):
        skills = Signatures(self.host.options.skills) if check else None
        await self.session.workflows.publish(
            json.dumps({"name": name, "steps": steps, **keys}), skills=skills
        )

    async def start(self, arguments=None, **keys):
        await self.publish(self.step(arguments, **keys))
        return (await self.session.runs.start("flow")).id

    async def end(self, run):
        """The run's first step, once the run has ended."""
        view = await self.session.runs.get(run, wait=50)
        assert view.ended_at is not None
        return view.steps[0]

    async def call(self, arguments=None, **keys):
        return await self.end(await self.start(arguments, **keys))

    async def until(self, run, holds, host=None):
        host = host or self.host
        while not holds(step := (await host.operator().runs.get(run)).steps[0]):
            assert step.ended_at is None, step
            await host.wiring.changes.wait()
        return step


class Service:
    """Gives its `answers` in turn, and then repeats the last. One is JSON, or a handler."""

    def __init__(self):
        self.answers, self.requests, self.bodies = [], [], []
        self.arrivals = asyncio.Queue()

    @staticmethod
    def reply(status, text="", **headers):
        async def handler(request):
            return web.Response(status=status, text=text, headers=headers)

        return handler

    async def handle(self, request):
        self.bodies.append(await request.json())
        self.requests.append(request)
        self.arrivals.put_nowait(request)
        answer = self.answers.pop(0) if self.answers[1:] else self.answers[0]
        return await answer(request) if callable(answer) else web.json_response(answer)


@pytest.fixture
def executor():
    """With TEST_EXECUTOR=temporal, the skills of every test here run on a worker."""
    return os.environ.get("TEST_EXECUTOR", "local")


@pytest.fixture
async def rig(tmp_path, monkeypatch, executor):
    monkeypatch.setenv("THREADWORK_SECRET_KEY", "s3cret-value")
    async with AsyncExitStack() as stack:
        yield Rig(tmp_path, stack, shared_worker() if executor == "temporal" else None)


@pytest.fixture
async def service():
    service = Service()
    async with RawTestServer(service.handle) as server:
        service.url, service.stop = str(server.make_url("")), server.close
        yield service
