import asyncio

import pytest
from aiohttp import web
from driving import Driver, Script
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from serving import server, start_server

from threadwork.testing.world import World

__all__ = ["server", "start_server"]


class Receiver:
    """On loopback: an OTLP receiver that decodes with the official protocol files, and a service to call."""

    def __init__(self):
        self.spans, self.resources, self.headers = [], [], {}
        self.takes_traces, self.offered, self.changed = True, 0, asyncio.Condition()

    async def handle(self, request):
        if request.path == "/v1/traces":
            assert request.content_type == "application/x-protobuf"
            self.offered += 1
            sent = ExportTraceServiceRequest.FromString(await request.read())
            for each in sent.resource_spans if self.takes_traces else ():
                self.resources.append(each.resource)
                self.spans += [span for scope in each.scope_spans for span in scope.spans]
            answer = web.Response(status=200 if self.takes_traces else 401, content_type=request.content_type)
        else:
            self.headers[request.path] = request.headers
            answer = web.json_response({}, status=int(request.query.get("status", 200)))
        async with self.changed:
            self.changed.notify_all()
        return answer

    async def until(self, holds):
        async with asyncio.timeout(45), self.changed:
            await self.changed.wait_for(holds)


@pytest.fixture
async def receiver():
    receiver = Receiver()
    runner = web.ServerRunner(web.Server(receiver.handle, access_log=None), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    receiver.place = f"127.0.0.1:{runner.addresses[0][1]}"
    receiver.url = f"http://{receiver.place}"
    yield receiver
    await runner.cleanup()


@pytest.fixture
async def driver():
    script = Script()
    async with World.open(script.skills()) as world:
        script.clock = world.clock
        yield Driver(world, script)
