"""A real server with bridges to fakes. ana owns it, bo is a member, and eve has only an account."""

import asyncio
import time
from importlib import import_module

from features.bridges.fakes import until

from threadwork.features.bridges.platforms import platforms
from threadwork.schemas import events
from threadwork.skills.extras import preload

PLATFORMS = sorted(platforms())


def fake_of(platform):
    return import_module(f"features.bridges.{platform}.fake").FAKE


def mode_id(platform, mode):
    return "-".join(["bridge", platform, *filter(None, [mode.get("mode")])])


class HastyClock:
    """Real time that jumps over every short wait: those of rates, retries and reconnections."""

    def __init__(self):
        self._ahead_ms = 0

    def now(self):
        return time.time_ns() // 1_000_000 + self._ahead_ms

    def skip(self, duration_ms):
        self._ahead_ms += max(duration_ms, 0)

    def call_at(self, at_ms, callback):
        def jump():
            self.skip(at_ms - self.now())
            callback()

        loop, wait_ms = asyncio.get_running_loop(), at_ms - self.now()
        return (
            loop.call_later(min(wait_ms, 5) / 1000, jump)
            if wait_ms <= 20_000
            else loop.call_later(1, callback)
        )


class Rig:
    def __init__(self, server, clock, stack):
        self.server, self.clock, self.ana, self._stack = server, clock, server.operator, stack
        self.wiring = server.host.wiring
        self.fakes = []

    async def connect(self, platform, settings=None, *, name=None):
        """Adds a bridge, links `general` and the accounts of ana and bo, and returns the fake."""
        await preload(
            f"threadwork.features.bridges.platforms.{platform}.bridge"
        )  # It may outlast any bounded wait.
        kind = fake_of(platform)
        fake = await self._stack.enter_async_context(kind(self.clock, settings or kind.modes[0]).running())
        bridges, fake.name, fake.can = self.ana.bridges, name or platform, platforms()[platform].capabilities
        addresses = {"public_url": self.server.url, "api_url": fake.url}
        added = await bridges.add(platform, name=fake.name, settings=fake.settings, **addresses)
        fake.webhook_url = self.server.url + added.bridge.path
        fake.ana, fake.bo, fake.eve = (fake.accounts[each] for each in ("ana", "bo", "eve"))
        for member in ("ana", "bo"):
            await bridges.link_account(fake.name, member, fake.accounts[member])
            await bridges.link(fake.name, fake.home(fake.accounts[member]), "general")
        await self.set_secrets(fake)
        await until(fake.is_ready)
        self.fakes.append(fake)
        if fake.can.window_ms is not None:
            for account in (fake.ana, fake.bo):
                await fake.say(account, "Hello")
            await self.rest()
            fake.posted.clear()
        return fake

    async def set_secrets(self, fake):
        for setting, value in fake.secrets.items():
            await self.ana.secrets.set(f"{fake.name}_{setting}", value)
        self.wiring.changes.announce_all()  # Or the bridge would notice them within a second.

    async def rest(self):
        """Until the outbox is empty."""
        await until(lambda: self.wiring.commits.idle and not self.wiring.db.one("SELECT 1 FROM deliveries"))

    async def runs(self):
        return (await self.ana.runs.find()).items[::-1]

    async def ended(self, run):
        view = await self.ana.runs.get(run.id, wait=30)
        await self.rest()
        return view

    async def said(self, channel="general"):
        return [
            each.content for each in (await self.ana.channels.timeline(channel, kinds=[events.MESSAGE])).items
        ]

    async def woken(self, channel="general"):
        """By the last message."""
        event = (await self.ana.channels.timeline(channel, kinds=[events.MESSAGE])).items[-1]
        timeline = self.ana.access.workspace.timeline
        return [member.name for member in timeline.woken(timeline.get(event.id))]

    async def notices(self):
        return await self.said((await self.ana.channels.direct("ana")).id)


def shown(fake, account, words=""):
    """The bot's messages with these words that this account can read."""
    places = (fake.home(account), f"@{account}")
    return [each for each in fake.posted if each.conversation in places and words in each.text]


async def sees(fake, account, words):
    return (await until(lambda: shown(fake, account, words)))[-1]


async def card_for(fake, account):
    return (await until(lambda: [each for each in shown(fake, account) if each.buttons]))[-1]


def told_privately(fake, account):
    direct = (each.text for each in fake.posted if each.conversation == f"@{account}")
    return "\n".join([*fake.notices[account], *direct])
