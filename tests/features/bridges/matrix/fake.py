"""No fake: a real Synapse, with the client matrix-nio as each person.

The bridge reaches it through a proxy, which causes the faults that a test asks for. `posted` is what a
person's client reads back from the homeserver.
"""

import asyncio
import io
import json
import re
from contextlib import AsyncExitStack, asynccontextmanager
from html.parser import HTMLParser
from itertools import count

import aiohttp
from aiohttp import web
from features.bridges.fakes import Fake, Posted, until
from features.bridges.matrix.synapse import NAME, homeserver
from yarl import URL

RETRY_AFTER_MS = 7000
PASSWORD = "only for tests"
_NUMBERS = count(1)
_AGE = re.compile(rb'(?<="age":)\d+')
_SENT = re.compile(r"/rooms/([^/]+)/(send|redact)/([^/]+)/")


class Matrix(Fake):
    """More faults: "lose" (the homeserver takes it, and the proxy hangs up), or an `Event` to await then."""

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.people, self.polls, self.partners, self.contents = {}, [], {}, {}
        self.flowing = asyncio.Event()
        self.flowing.set()
        self._synced, self._rewound, self._free_at, self._seeded = [], False, 0, {}
        self._aged_ms = 0

    @asynccontextmanager
    async def running(self):
        self.homeserver, number = await asyncio.to_thread(homeserver), next(_NUMBERS)
        self.accounts = {name: f"{name}{number}:{NAME}" for name in ("ana", "bo", "eve")}
        self.bot = f"bot{number}:{NAME}"
        async with AsyncExitStack() as stack:
            for account in (*self.accounts.values(), self.bot):
                self.people[account] = await stack.enter_async_context(self._registered(account))
            bot = self.people[self.bot]
            self.secrets = {"access_token": bot.access_token}
            self._spare_token = (await bot.login(PASSWORD)).access_token
            self.group = await self.make_room(*self.people)
            yield await stack.enter_async_context(super().running())

    async def make_room(self, owner, *others, **options):
        from nio import RoomPreset

        made = await self.people[owner].room_create(preset=RoomPreset.public_chat, **options)
        for account in others:
            assert (await self.people[account].join(made.room_id)).room_id
        return made.room_id

    def routes(self):
        return [web.route("*", "/_matrix/{path:.+}", self._forward)]

    def is_ready(self):
        return bool(self.polls)

    def renew(self):
        self.revoked, self.secrets = False, {"access_token": self._spare_token}

    async def hang_up(self):
        (await until(lambda: self.polls))[-1].transport.abort()

    async def hold_syncs(self):
        """Until `flowing` is set."""
        self.flowing.clear()
        for poll in self.polls:
            poll.transport.abort()
        await until(lambda: not self.polls)

    def age_by(self, duration_ms):
        """Every event is then so much older, as it would be after a long outage."""
        self._aged_ms += duration_ms
        return duration_ms

    async def say(self, account, text, *, reply_to=None, room=None):
        content = {"msgtype": "m.text", "body": re.sub("^/", "!threadwork ", text)}
        if reply_to is not None:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to}}
        return await self.write(account, content, room)

    async def attach(self, account, name, content):
        stored, _ = await self.people[account].upload(
            io.BytesIO(content), filename=name, filesize=len(content)
        )
        await self.write(account, {"msgtype": "m.file", "body": name, "url": stored.content_uri})

    async def press(self, account, card, label):
        await self.react(account, card.id, card.buttons[label], self.room_of(card))

    async def react(self, account, message, key, room=None):
        relation = {"rel_type": "m.annotation", "event_id": message, "key": key}
        return await self.write(account, {"m.relates_to": relation}, room, "m.reaction")

    async def moderate(self, message):
        assert (await self.people[self.ana].room_redact(self.group, message.id)).event_id
        self.forget(message.id)

    async def history(self):
        """All that a person's client can still read."""
        page = await self.people[self.bo].room_messages(self.group, limit=200)
        return json.dumps([each.source for each in page.chunk])

    async def write(self, account, content, room=None, kind="m.room.message"):
        return (await self.people[account].room_send(room or self.group, kind, content)).event_id

    async def repeat(self):
        """The next sync gives all since the first again, and so our echoes too."""
        self._rewound = True
        await self.hang_up()
        await until(lambda: not self._rewound)

    async def forge(self, account, text):
        async with self.http.post(self.webhook_url, json={"sender": f"@{account}", "body": text}) as response:
            return response.status

    def room_of(self, message):
        return self.contents[message.id][0]

    @asynccontextmanager
    async def _registered(self, account):
        from nio import AsyncClient

        client = AsyncClient(self.homeserver, f"@{account}")
        try:
            assert (await client.register(account.partition(":")[0], PASSWORD)).access_token
            client.device_id = ""  # A second sign-in is another device.
            yield client
        finally:
            await client.close()

    async def _forward(self, request):
        body, path = await request.read(), request.path
        if "/download/" in path and (obstacle := await self.obstacle()) is not None:
            return obstacle
        is_post = "/send/m.room.message/" in path and b'"m.new_content"' not in body
        fault = self.next_fault() if is_post else None
        if is_post and self.clock.now() < self._free_at:
            self.violations.append("it did not wait")
        if fault == "drop":
            request.transport.abort()
            return web.Response()
        if fault == "throttle":
            self._free_at = self.clock.now() + RETRY_AFTER_MS
            return web.json_response(
                {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": RETRY_AFTER_MS}, status=429
            )
        if fault == "refuse":  # Synapse refuses a message that has no body.
            body = b"{}"
        response = await self._ask(request, body)
        if response.status == 200:
            await asyncio.shield(self._observe(path, body, response))
        elif response.status in (400, 413) and fault is None and b"DUPLICATE" not in response.body:
            self.violations.append(f"{path}: {response.body}")
        if fault == "lose":
            request.transport.abort()
        elif isinstance(fault, asyncio.Event):
            await fault.wait()
        return response

    async def _ask(self, request, body):
        url, is_poll = URL(self.homeserver + request.raw_path, encoded=True), "since" in request.query
        headers = {name: request.headers.get(name, "") for name in ("Authorization", "Content-Type")}
        if self.revoked:
            headers["Authorization"] += "-no-more"
        if is_poll:
            self._synced.append(request.query["since"])
            await self.flowing.wait()
            if self._rewound:
                url, self._rewound = url.update_query(since=self._synced[0]), False
            self.polls.append(request)
        try:
            async with self.http.request(request.method, url, data=body or None, headers=headers) as answer:
                read = await answer.read()
                if self._aged_ms:
                    read = _AGE.sub(lambda age: b"%d" % (int(age[0]) + self._aged_ms), read)
                return web.Response(status=answer.status, body=read, content_type=answer.content_type)
        except aiohttp.ClientError:  # The test has ended.
            return web.Response(status=502, body=b"")
        finally:
            if is_poll:
                self.polls.remove(request)

    async def _observe(self, path, body, response):
        if path.endswith("/createRoom"):
            room, (invited,) = json.loads(response.body)["room_id"], json.loads(body)["invite"]
            self.partners[room] = invited[1:]
            await self.people[invited[1:]].join(room)
        elif sent := _SENT.search(path):
            room, event_id = sent[1], json.loads(response.body)["event_id"]
            if event_id not in self.contents:
                reader = self.people[self.partners.get(room, self.accounts["ana"])]
                event = (await reader.room_get_event(room, event_id)).event.source
                self.contents[event_id] = (room, event["content"])
                await self._show(reader, room, event)

    async def _show(self, reader, room, event):
        content, by_id = event["content"], {each.id: each for each in self.posted}
        relation = content.get("m.relates_to", {})
        if event["type"] == "m.room.redaction":
            self.forget(gone := content.get("redacts") or event["redacts"])
            if card := by_id.get((target := self.contents[gone][1].get("m.relates_to", {})).get("event_id")):
                card.buttons = {label: key for label, key in card.buttons.items() if key != target.get("key")}
        elif event["type"] == "m.reaction":
            keys = self._seeded.setdefault(target := relation["event_id"], [])
            keys.append(relation["key"])
            if target in by_id and keys == [*self.contents[target][1].get("threadwork.buttons", ())]:
                by_id[target].buttons = {key.partition(" ")[2]: key for key in keys}
        elif relation.get("rel_type") == "m.replace":
            vars(by_id[relation["event_id"]]).update(_seen(content["m.new_content"]))
        else:
            where = f"@{self.partners[room]}" if room in self.partners else room
            parent = relation.get("event_id") or relation.get("m.in_reply_to", {}).get("event_id")
            message = Posted(event["event_id"], where, reply_to=parent, **_seen(content))
            if "url" in content:
                message.file = (content["filename"], (await reader.download(content["url"])).body)
                message.text = message.text.removesuffix(content["filename"])
            self.posted.append(message)


def _seen(content):
    """Without `m.mentions`, the push rules would look for names and `@room` in the text."""
    pings = [user[1:] for user in content["m.mentions"].get("user_ids", ())]
    if "formatted_body" not in content:
        return {"text": content["body"], "pings": pings, "marked": []}
    page = _Page()
    page.feed(content["formatted_body"])
    page.close()
    return {"text": page.text, "pings": pings, "marked": page.marked}


class _Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.text, self.marked, self._open = "", [], []

    def handle_starttag(self, tag, attributes):
        if tag == "br":
            self.text += "\n"
        else:
            self._open.append(tag)

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.text += data if "pre" in self._open else data.replace("\n", " ")
        self.marked += [data] if self._open else []


FAKE = Matrix
