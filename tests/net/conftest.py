"""Receivers: a real one on a loopback port, and a scripted one under the virtual clock."""

import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from aiohttp import web
from certificates import certificate

from threadwork.app.config import Config, Egress
from threadwork.app.host import Host, Options
from threadwork.net.transport import Answer
from threadwork.runtime.seams import Seams
from threadwork.testing.clock import START_MS, VirtualClock
from threadwork.testing.world import World

__all__ = ["certificate"]


class Receiver:
    """`answer` is given each request, whose body has been read, and returns the response."""

    def __init__(self):
        self.requests = []
        self.answer = self._ok

    async def handle(self, request):
        body = await request.text()
        seen = SimpleNamespace(
            method=request.method, target=request.raw_path, headers=request.headers, body=body
        )
        self.requests.append(seen)
        return await self.answer(request)

    async def _ok(self, _):
        return web.json_response({"ok": True})


@pytest.fixture
async def receiver():
    receiver = Receiver()
    runner = web.ServerRunner(web.Server(receiver.handle, access_log=None), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    receiver.port = runner.addresses[0][1]
    receiver.place = f"127.0.0.1:{receiver.port}"
    receiver.url = f"http://{receiver.place}"
    yield receiver
    await runner.cleanup()


@pytest.fixture
async def open_host(tmp_path, receiver):
    """Each call is one more process on the same store, which may reach the receiver."""
    async with AsyncExitStack() as stack:

        async def open_host(**options):
            config = Config(egress=Egress((receiver.place,)))
            defaults = {
                "folder": tmp_path / "data",
                "role": "service",
                "first_owner": "ana",
                "config": config,
            }
            host = await Host.open(Options(**defaults | options))
            stack.push_async_callback(host.close)
            return host

        yield open_host


class Stage:
    """A world whose transport is `answer`: a status, an `Answer`, an error, "hang", or a function."""

    def __init__(self):
        self.clock = VirtualClock()
        self.requests, self.seconds = [], []
        self.answer = 200

    async def send(self, request):
        self.requests.append(request)
        self.seconds.append((self.clock.now() - START_MS) / 1000)
        answer = self.answer(request) if callable(self.answer) else self.answer
        if answer == "hang":
            await self.clock.sleep(10**12)
        if isinstance(answer, Exception):
            raise answer
        return Answer(answer) if isinstance(answer, int) else answer

    async def close(self):
        pass

    @property
    def session(self):
        return self.world.session()

    async def publish(self, *steps, name="flow", **keys):
        await self.session.workflows.publish(json.dumps({"name": name, "steps": steps, **keys}))

    async def start(self, workflow="flow", **input):
        run = await self.session.runs.start(workflow, input)
        await self.world.settle()
        return run.id

    async def call(self, input=None, **keys):
        """Starts a workflow of one call, whose id is `call`."""
        step = {"id": "call", "action": "call_webhook", "url": "https://api.test/hook", **keys}
        await self.publish(step, input=dict.fromkeys(input or (), "any"))
        return await self.start(**input or {})

    async def step(self, run):
        return (await self.session.runs.get(run)).steps[0]

    async def advance(self, seconds):
        await self.world.advance(round(seconds * 1000))

    async def letters(self):
        return (await self.session.dead_letters.find(limit=1000)).items

    def notices(self):
        rows = self.world.wiring.db.column("SELECT event FROM events WHERE event LIKE '%threadwork:notice%'")
        return [json.loads(row)["content"] for row in rows]


@pytest.fixture
async def stage(tuning):
    stage = Stage()
    async with World.open(clock=stage.clock, transport=stage, seams=Seams(tuning=tuning)) as stage.world:
        yield stage
