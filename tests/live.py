"""A listening server that can be restarted, and the clients of its relay and its streams."""

import json
import socket
import time
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import nostr_sdk
import pytest
from postgres import table_names
from serving import UNLIMITED, served
from waiting import until
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from threadwork.app.operator.workspaces import add_workspace

ECHO = """
name: echo
trigger: {on: message_posted}
steps:
  - {id: answer, action: send_message, text: "heard {{ trigger.text }}", reply_to: "{{ trigger.message_id }}"}
"""
GATE = """
name: gate
steps:
  - {id: gate, action: request_approval, from: cy, message: Ship it?}
"""


class Site:
    """`ana` is the owner's session on the data directory, and `general` the id of the first channel."""

    def __init__(self, folder, clients, http):
        self.folder, self.http, self._clients = folder, http, clients
        self._running = AsyncExitStack()

    async def start(self, **settings):
        await self.stop()
        server = await self._running.enter_async_context(served(self.folder, **UNLIMITED | settings))
        self.host, self.url, self.ana = server.host, server.url, server.operator
        self.socket_url = self.url.replace("http", "ws")
        self.general = (await self.ana.channels.all())[0].id

    async def stop(self):
        await self._running.aclose()

    async def token(self, name="ana", **details):
        return (await self.ana.tokens.create(name, **details)).token

    async def member_with_key(self, name, **details):
        keys = nostr_sdk.Keys.generate()
        await self.ana.members.add(name, pubkey=keys.public_key().to_hex(), **details)
        return keys

    async def other_workspace(self):
        """Returns the session of its owner, olga."""
        await add_workspace(self.host, "other", "olga")
        return self.host.operator(workspace="other")

    async def post(self, text, channel="general"):
        return await self.ana.channels.post(channel, text)

    async def texts(self, channel="general"):
        return [event.content for event in (await self.ana.channels.timeline(channel, kinds=[9])).items]

    def rows(self):
        """All that is stored, but for the workers' leases, which are renewed as time passes."""
        db = self.host.wiring.db
        tables = table_names(db) - {"workers", "rate_buckets", "clock_mark"}
        return {table: db.all(f"SELECT * FROM {table}") for table in tables}

    async def socket(self, path, token=None, headers=(), **options):
        headers = bearer(token) | dict(headers)
        opened = await connect(
            self.socket_url + path, additional_headers=headers, proxy=None, max_size=None, **options
        )
        self._clients.callback(opened.transport.abort)
        return opened

    async def get(self, path, token=None, headers=(), **options):
        request = self.http.get(self.url + path, headers=bearer(token) | dict(headers), **options)
        return await self._clients.enter_async_context(request)

    async def relay(self, keys=None, path="/", token=None):
        """With keys, it is signed in."""
        peer = Peer(await self.socket(path, token), self.socket_url, keys)
        if token is None:
            verb, peer.challenge = await peer.receive()
            assert verb == "AUTH"
        if keys and token is None:
            assert (await peer.authenticate())[0]
        return peer

    def narrow_socket(self):
        """A connected socket that takes in little, until it is read."""
        narrow = self._clients.enter_context(socket.socket())
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        narrow.connect(("127.0.0.1", int(self.url.rpartition(":")[2])))
        return narrow

    def listeners(self):
        """Nothing tells a client that does not read what the server has done, so this looks inside."""
        return self.host.feed._listeners.total()

    async def until_listeners(self, count):
        await until(lambda: self.listeners() == count)


@asynccontextmanager
async def open_site(folder):
    async with aiohttp.ClientSession() as http, AsyncExitStack() as clients:
        site = Site(folder, clients, http)
        await site.start()
        try:
            yield site
        finally:
            await clients.aclose()
            await site.stop()


class Peer:
    """Speaks NIP-01 frame by frame. nostr-sdk signs for it."""

    def __init__(self, socket, url, keys):
        self.socket, self.url, self.keys = socket, url, keys

    async def send(self, *message):
        await self.socket.send(json.dumps(message))

    async def receive(self):
        return json.loads(await self.socket.recv())

    async def verdict(self, verb, event):
        await self.send(verb, event)
        answer = await self.receive()
        assert answer[:2] == ["OK", event["id"]]
        return tuple(answer[2:])

    async def authenticate(self, *, url=None, challenge=None, kind=22242, age_seconds=0):
        tags = ["relay", url or self.url], ["challenge", challenge or self.challenge]
        return await self.verdict("AUTH", signed(self.keys, kind, "", *tags, age_seconds=age_seconds))

    async def publish(self, kind, content, *tags, **options):
        return await self.verdict("EVENT", signed(self.keys, kind, content, *tags, **options))

    async def subscribe(self, *filters, name="s"):
        """The stored events, or why it was refused."""
        await self.send("REQ", name, *filters)
        stored = []
        while (message := await self.receive())[0] == "EVENT":
            stored.append(message[2])
        assert message[1] == name
        return stored if message[0] == "EOSE" else message[2]

    async def stored(self, *filters):
        found = await self.subscribe(*filters, name="once")
        await self.send("CLOSE", "once")
        return found

    async def event(self):
        verb, _, event = await self.receive()
        assert verb == "EVENT" and nostr_sdk.Event.from_json(json.dumps(event)).verify()
        return event


def signed(keys, kind, content, *tags, age_seconds=0):
    builder = nostr_sdk.EventBuilder(nostr_sdk.Kind(kind), content).tags([*map(nostr_sdk.Tag.parse, tags)])
    dated = builder.custom_created_at(nostr_sdk.Timestamp.from_secs(int(time.time()) - age_seconds))
    return json.loads(dated.finalize(keys).as_json())


def bearer(token):
    return {} if token is None else {"Authorization": f"Bearer {token}"}


def contents(events):
    return [event["content"] for event in events]


async def close_code(socket):
    """The next thing to come must be the end."""
    with pytest.raises(ConnectionClosed) as closed:
        await socket.recv()
    return closed.value.rcvd and closed.value.rcvd.code
