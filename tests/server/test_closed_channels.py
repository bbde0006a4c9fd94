"""No marked value reaches a member who may not read its channel, by any route that the application has.

The routes come from the application, so a new one is walked without a change here.
"""

import json
from collections import defaultdict
from itertools import product

import aiohttp
import pytest
from litestar import Litestar
from litestar.routes import WebSocketRoute
from server.marked import MARK, Marked
from serving import UNLIMITED
from surfing import Surfer, link_for

from threadwork.server import app

LAST_WORDS = "That is all."
BODIES = {"events": {"event": "unheard"}, "resolve": {"outcome": "fail"}}
MCP = {"Accept": "application/json, text/event-stream"}


class Walk:
    """`seen` holds each answer's text, by member and request."""

    def __init__(self, marked, routes):
        self.marked, self.server, self.routes = marked, marked.server, routes
        self.seen, self.answered = defaultdict(list), set()

    async def gather_names(self):
        db = self.server.host.wiring.db
        # Nothing is asked in a member's name that could take their rights away.
        await self.server.member("zed")
        last = await self.server.operator.channels.post("general", LAST_WORDS)
        workflows = db.column("SELECT name FROM workflows")
        self.names = {
            "run": db.column("SELECT id FROM runs"),
            "channel": db.column("SELECT id FROM channels"),
            "workflow": workflows,
            "name": workflows,
            "task": db.column("SELECT id FROM tasks"),
            "letter": db.column("SELECT number FROM dead_letters"),
            "step": ["question"],
            "version": [1],
            "member": ["zed"],
            "thread": [last.id],
            "event": [last.id],
        }

    def choices(self, parameters):
        """A parameter that is not known here is given one value of each kind."""
        anything = sorted({str(values[0]) for values in self.names.values()})
        for values in product(*(self.names.get(name, anything) for name in parameters)):
            yield dict(zip(parameters, values, strict=True))

    def requests(self, method):
        for route in self.routes:
            if isinstance(route, WebSocketRoute) or method not in route.methods:
                continue
            for values in self.choices([*route.path_parameters]):
                yield route.path_format, route.path_format.format(**values)

    async def read(self, name):
        """With their token and, in the web app, their cookie."""
        bearer = {"Authorization": f"Bearer {self.marked.tokens[name]}"}
        jar = aiohttp.CookieJar(unsafe=True)
        async with aiohttp.ClientSession(self.server.url, cookie_jar=jar) as http:
            await Surfer(http).sign_in(await link_for(self.server, name))
            for template, path in self.requests("GET"):
                headers = {} if path.startswith("/app") else bearer | {"Last-Event-ID": "0"}
                async with http.get(path, headers=headers) as response:
                    self.note(name, template, path, response.status, await _text_of(response))
            for route in self.routes:
                if isinstance(route, WebSocketRoute):
                    async with http.ws_connect(f"{route.path}?after=0", headers=bearer) as socket:
                        self.note(name, route.path, f"socket {route.path}", 200, await _frames_of(socket))
        await self.use_tools(name)

    async def use_tools(self, name):
        async def rpc(method, **params):
            body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            got = await self.server.request("POST", "/mcp", body, token=self.marked.tokens[name], headers=MCP)
            self.note(name, "/mcp", f"{method} {params}", got.status, await got.text())
            return got.value

        for tool in (await rpc("tools/list"))["result"]["tools"]:
            if tool.get("annotations", {}).get("readOnlyHint"):
                for arguments in self.choices(tool["inputSchema"].get("required", [])):
                    await rpc("tools/call", name=tool["name"], arguments=arguments)

    async def act(self, name):
        """What acts answer with, and what refusals say. None of these bodies gives anybody a right."""
        token = self.marked.tokens[name]
        for template, path in sorted(self.requests("POST"), key=lambda each: "cancel" in each[0]):
            if path.startswith("/api/"):
                body = BODIES.get(template.rpartition("/")[2], {})
                got = await self.server.request("POST", path, body, token=token)
                self.note(name, template, f"POST {path}", got.status, await got.text())

    def note(self, name, template, request, status, text):
        assert status < 500, (name, request, text)
        self.seen[name].append((request, text))
        if status == 200 and MARK.search(text):
            self.answered.add(template)

    def leaks(self):
        return sorted(
            {
                f"{name} got {found[0]} from {request}"
                for name, answers in self.seen.items()
                for request, text in answers
                for found in MARK.finditer(text)
                if not self.marked.may_know(name, *found.groups())
            }
        )


async def _text_of(response):
    if response.content_type != "text/event-stream":
        return (await response.read()).decode(errors="replace")
    text = ""
    # A stream with ids tells the past, up to the last message. Another only says that something changed.
    while LAST_WORDS not in text and ("id:" in text or "data:" not in text):
        text += (await response.content.readuntil(b"\n\n")).decode()
    return text


async def _frames_of(socket):
    await socket.send_json(["REQ", "all", {"limit": 500}])
    frames = []
    async for frame in socket:
        frames.append(frame.data)
        first = next(iter(json.loads(frame.data)))
        if first == "EOSE" or (first != "EVENT" and LAST_WORDS in frame.data):
            break
    return "\n".join(frames)


@pytest.mark.parametrize("seed", [1, 2])
async def test_no_value_reaches_one_who_may_not_read_its_channel(seed, start_server, monkeypatch):
    built = []
    monkeypatch.setattr(app, "Litestar", lambda *a, **k: built.append(Litestar(*a, **k)) or built[0])
    marked = Marked(seed)
    server = await start_server(
        **UNLIMITED, max_wait_seconds=0, skills=marked.skills(), options={"transport": marked}
    )
    walk = Walk(await marked.fill(server), built[0].routes)
    await walk.gather_names()
    for name, path, body, options in marked.repeats:
        got = await server.request("POST", path, body, **options)
        walk.note(name, path, f"a repeat of {path}", got.status, await got.text())
    outsiders = marked.outsider, marked.admin, marked.leaver
    for name in outsiders:
        await walk.read(name)
        walk.seen[name] += [("their subscription", text) for text in marked.sent[name]]
    assert not walk.leaks(), "\n".join(walk.leaks())
    await walk.act(marked.admin)
    assert not walk.leaks(), "\n".join(walk.leaks())

    # The walk does find values where they may be found.
    assert walk.answered >= {
        *("/", "/mcp", "/api/v1/events", "/api/v1/runs/{run}/export", "/api/v1/dead-letters/{letter}"),
        *("/app/runs/{run}", "/app/channels/{channel}"),
    }
