"""What the project calls: receivers, a service that answers later, and WhatsApp."""

from collections import defaultdict

from aiohttp import web
from aiohttp.test_utils import TestServer


class Outside:
    def __init__(self):
        self.is_down = True
        self.heard = defaultdict(list)
        """By the last part of the path, the headers of each request that was taken."""
        app = web.Application()
        app.add_routes([web.get("/heard", self._report), web.post("/{path:.*}", self._take)])
        self.server = TestServer(app)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server.port}"

    async def _report(self, _):
        return web.json_response(self.heard)

    async def _take(self, request):
        path = f"/{request.url.name}"
        if self.is_down and path in ("/down", "/refusing"):
            return web.Response(status=503 if path == "/down" else 400)
        self.heard[path].append({name.lower(): value for name, value in request.headers.items()})
        sent = {"messages": [{"id": f"out-{len(self.heard[path])}"}]}
        return web.json_response(sent, status=202 if path == "/later" else 200)
