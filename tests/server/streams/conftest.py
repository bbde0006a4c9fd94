import json

import pytest
from live import open_site
from websockets.exceptions import ConnectionClosed, InvalidStatus

PATH = "/api/v1/events"


class Stream:
    cursor = None

    async def event(self):
        while (event := await self.event_or_heartbeat()) is None:
            pass
        return event

    async def texts(self, count):
        return [(await self.event())["data"]["text"] for _ in range(count)]


class ServerSent(Stream):
    async def open(self, site, path, token, headers):
        self.response = await site.get(path, token, headers, read_bufsize=2**20)
        if self.response.status != 200:
            return await self.response.json()
        assert self.response.content_type == "text/event-stream"
        return None

    async def event_or_heartbeat(self):
        frame = (await self.response.content.readuntil(b"\n\n")).decode()
        fields = dict(line.split(": ", 1) for line in frame.removesuffix("\n\n").split("\n"))
        self.cursor = fields["id"]
        return json.loads(fields["data"]) if "data" in fields else None

    async def ends(self, code):
        """A body that is cut short would raise."""
        assert b"data:" not in await self.response.read()


class OnSocket(Stream):
    async def open(self, site, path, token, headers):
        try:
            self.socket = await site.socket(path, token, headers, subprotocols=["cloudevents.json"])
        except InvalidStatus as refusal:
            return json.loads(refusal.response.body)
        assert self.socket.subprotocol == "cloudevents.json"
        return None

    async def event_or_heartbeat(self):
        event = json.loads(await self.socket.recv())
        self.cursor = event["id"]
        return None if event["type"] == "threadwork.heartbeat" else event

    async def ends(self, code):
        with pytest.raises(ConnectionClosed, match=f"received {code}"):
            while True:
                assert await self.event_or_heartbeat() is None


@pytest.fixture
async def site(tmp_path):
    async with open_site(tmp_path / "data") as site:
        yield site


@pytest.fixture(params=[ServerSent, OnSocket], ids=["sse", "websocket"])
def follow(request, site):
    """A stream that has had its first heartbeat, or else the problem. As ana; `token=None` sends none."""

    async def follow(query="", *, token="", last=None):
        stream, headers = request.param(), {} if last is None else {"Last-Event-ID": last}
        token = await site.token() if token == "" else token
        if problem := await stream.open(site, PATH + query, token, headers):
            return problem
        assert await stream.event_or_heartbeat() is None
        return stream

    return follow
