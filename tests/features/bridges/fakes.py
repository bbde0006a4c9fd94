"""What the contract suite needs of a platform's fake. `PLATFORM/fake.py` exports one as `FAKE`."""

from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
import waiting
from aiohttp import web

UPLOAD = web.RequestKey("upload", object)


@dataclass
class Posted:
    """A message of the bot's, as people would see it once the platform has read its markup."""

    id: str
    conversation: str
    """As `Conversation.key`."""
    text: str
    buttons: dict = field(default_factory=dict)
    """The data of each, by its label."""
    reply_to: str | None = None
    """The message that it quotes, or the first of its thread."""
    pings: list = field(default_factory=list)
    """Each account that would be notified, and anything like `@everyone`."""
    marked: list = field(default_factory=list)
    """Each stretch of text that is bold, italic, struck, code or a labelled link."""
    file: tuple | None = None
    """The name and the bytes of what is attached."""


class Fake:
    """A server on a loopback port, which the real SDK calls, and which delivers to ours."""

    modes = ({},)
    """The settings for each way that events come in. Each is tried."""
    suite_modes = 1
    """On how many of them, from the first, the whole suite runs."""
    accounts = None
    """The accounts of `ana`, `bo` and `eve`."""
    group = None
    """The linked conversation. Where there are no groups, override `home`."""
    takes_any_file = True
    """Whether, with `max_file_bytes`, the bot can put a file of any kind at `home`."""
    secrets = None
    """By the setting's name. After `renew` the platform takes only what this then holds."""

    def __init__(self, clock, settings):
        self.clock, self.settings = clock, settings
        self.posted = []
        """In the order of arrival. An edit changes its `Posted`, and a deletion removes it."""
        self.notices = defaultdict(list)
        """By account: what only they were shown."""
        self.violations = []
        """Each request that broke a documented limit, rate or schema. Any fails the test."""
        self.faults = []
        """What the next sends meet, in turn: None, "throttle", or "drop" (it hangs up, and posts nothing)."""
        self.stored, self.downloads = {}, []
        """The bytes of files, by key, and what the next downloads meet: a status, or an `Event` to await."""
        self.revoked = False
        self.url = self.webhook_url = self.http = None

    def home(self, account):
        """The linked conversation in which this account writes."""
        return self.group

    def routes(self):
        """For aiohttp."""
        raise NotImplementedError

    def is_ready(self):
        """Whether the bridge has connected or registered, so that an event would reach it."""
        return True

    async def say(self, account, text, *, reply_to=None):
        """Delivers a message at `home`, and returns its id. `/name ...` goes as a command does."""
        raise NotImplementedError

    async def attach(self, account, name, content):
        """Delivers a file at `home`, with no text. Its download goes through `serve`."""
        raise NotImplementedError

    async def press(self, account, card, label):
        """Delivers a press, even if this account was never shown the card."""
        raise NotImplementedError

    async def submit(self, account, values):
        """With `forms`: waits for the form that this account's press opened, and fills it in."""
        raise NotImplementedError

    async def repeat(self):
        """Delivers the last event again, and in each other shape that it may come in, our echoes too."""
        raise NotImplementedError

    async def forge(self, account, text):
        """Sends a message to our webhook with a wrong signature, and returns the status."""
        raise NotImplementedError

    async def hang_up(self):
        """Drops the socket or the poll that is open, if any."""

    def renew(self):
        """Ends `revoked`, with a new token in `secrets`."""
        raise NotImplementedError

    def next_fault(self):
        return self.faults.pop(0) if self.faults else None

    def store(self, content):
        """Returns its key."""
        self.stored[key := str(7000 + len(self.stored))] = content
        return key

    async def obstacle(self):
        """The response that a download meets in place of its file, if any."""
        fault = self.downloads.pop(0) if self.downloads else None
        if isinstance(fault, int):
            return web.Response(status=fault)
        if fault is not None:
            await fault.wait()
        return None

    async def serve(self, request, token=None):
        """For a route with `{key}`. The request must bear this token, and no other."""
        if request.headers.get("Authorization") != (token and f"Bearer {token}"):
            self.violations.append("a download with the wrong credentials")
        obstacle = await self.obstacle()
        return web.Response(body=self.stored[request.match_info["key"]]) if obstacle is None else obstacle

    def forget(self, message):
        self.posted[:] = [each for each in self.posted if each.id != message]

    @asynccontextmanager
    async def running(self):
        app = web.Application(client_max_size=16 << 20)
        app.add_routes(self.routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            async with aiohttp.ClientSession() as self.http:
                yield self
        finally:
            await runner.cleanup()


async def until(holds):
    """Returns what `holds` gives, once that is true. The SDKs and their sockets give no signal to wait on."""
    return await waiting.until(holds, seconds=20, pause_seconds=0.005)
