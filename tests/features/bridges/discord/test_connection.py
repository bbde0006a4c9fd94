"""The bridge alone, with an inbox that a test can hold up or break."""

import asyncio
from itertools import count
from unittest.mock import AsyncMock

import pytest
from features.bridges.discord.fake import FAKE, SILENT
from features.bridges.fakes import until
from features.bridges.rig import HastyClock

from threadwork.errors import StoreError
from threadwork.features.bridges.platforms.base import Context
from threadwork.features.bridges.platforms.inbound import Message
from threadwork.features.bridges.platforms.outgoing import (
    Choice,
    Envelope,
    Outgoing,
    Question,
    Questions,
    Response,
    Status,
)
from threadwork.features.bridges.platforms.text import Span
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Conversation, Ref

Discord = pytest.importorskip("threadwork.features.bridges.platforms.discord.bridge").Discord
ANA, HOME = FAKE.accounts["ana"], Conversation(FAKE.group)


class Line:
    def __init__(self, fake):
        self.fake, self.events, self.response, self.broken = fake, [], Response(), False
        self.bridge = Discord(Context(fake.secrets, None, fake.url, fake.clock.now))
        self.open, self.listening, self._keys = asyncio.Event(), None, count()
        self.open.set()

    async def receive(self, event):
        if self.broken:
            raise StoreError("the disk is full")
        self.events.append(event)
        if isinstance(event, Message) or self.response.notice == "slow":
            await self.open.wait()
        return self.response

    def gaps(self):
        return {}

    async def heard(self, conversation, at_ms):
        pass

    def connected(self):
        self.is_connected = True

    async def listen(self):
        self.is_connected, self.listening = False, asyncio.create_task(self.bridge.listen(self))
        await until(lambda: self.listening.done() or (self.is_connected and self.fake.commands))

    async def send(self, *buttons, where=HOME, reply_to=None, silent=False):
        envelope = Envelope(where, f"{next(self._keys):032x}"[::-1], False, reply_to, reply_to)
        return await self.bridge.send(Outgoing([Span("Hello")], [*buttons], silent), envelope)

    async def press(self):
        await self.send(Choice("Go", "go", "primary"))
        return (await self.fake.press(ANA, self.fake.posted[-1], "Go"))["answer"]


@pytest.fixture
async def line():
    async with FAKE(HastyClock(), {}).running() as fake:
        line = Line(fake)
        await line.listen()
        yield line
        line.listening.cancel()
        await asyncio.gather(line.listening, return_exceptions=True)
        await line.bridge.close()
    assert fake.violations == []


async def failure(call):
    with pytest.raises(DeliveryError) as raised:
        await call
    return raised.value


async def test_an_event_that_was_not_stored_is_replayed_in_order(line):
    await line.fake.say(ANA, "one")
    await until(lambda: line.events)
    line.broken = True
    await line.fake.say(ANA, "two")
    with pytest.raises(StoreError):
        await line.listening
    line.broken = False
    await until(lambda: line.fake.gateway.socket is None)
    await line.fake.say(ANA, "three")
    await line.listen()
    assert [each.text for each in line.events] == ["one", "two", "three"]
    assert line.fake.gateway.greetings == ["identify", "resume at /resume"]


@pytest.mark.parametrize(
    ("end", "greeting"),
    [
        ({"op": 7, "d": None}, "resume at /resume"),
        ({"op": 9, "d": True}, "resume at /resume"),
        ({"op": 9, "d": False}, "identify"),
        (4000, "resume at /resume"),
        (4009, "identify"),
    ],
)
async def test_a_session_is_resumed_only_where_discord_allows(line, end, greeting):
    gateway = line.fake.gateway
    await (gateway.socket.close(code=end) if isinstance(end, int) else gateway.end_with(end))
    assert (await failure(line.listening)).reason == "unreachable"
    await line.listen()
    assert gateway.greetings == ["identify", greeting]
    assert line.fake.requests.count("POST /applications/4300/commands") == 1


async def test_an_event_that_cannot_be_read_is_skipped(line):
    await line.fake.gateway.dispatch("MESSAGE_CREATE", {"id": "1"})
    await line.fake.say(ANA, "next")
    assert (await until(lambda: line.events))[0].text == "next"


async def test_a_press_does_not_wait_behind_messages(line):
    line.open.clear()
    await line.fake.say(ANA, "held up")
    assert await line.press() == 6


async def test_a_slow_store_defers_the_answer(line):
    line.response = Response("slow")
    line.open.clear()
    assert await line.press() == 5
    line.open.set()
    assert await until(lambda: line.fake.notices[ANA]) == ["slow"]


async def test_a_press_that_was_not_stored_says_so(line):
    line.broken = True
    await line.press()
    assert line.fake.notices[ANA] == ["This could not be stored. Please try again."]


async def test_a_form_and_a_notice_are_kept_within_their_limits(line):
    many, most = (tuple(map(str, range(size))) for size in (26, 25))
    questions = [Question("a" * 46, "😀" * 51, True, many), Question("b", "", False, most, "3")]
    line.response = Response(form=Questions("t" * 46, "go", questions))
    assert await line.press() == 9
    assert [each["component"]["type"] for each in line.fake.modals[ANA][1]["components"]] == [4, 3]
    line.response = Response("*" * 3000)
    await line.press()
    assert line.fake.notices[ANA] == ["*" * 2000]


async def test_reactions_cross_both_ways_but_ours_do_not_come_back(line):
    sent = await line.send()
    for emoji in ("👀", ":ship:", "+"):
        await line.bridge.react(HOME, sent, emoji)
    await line.fake.react(ANA, sent.id, "ship", "12")
    await line.fake.react(ANA, sent.id, "👍")
    await until(lambda: len(line.events) > 1)
    assert [(each.target, each.emoji) for each in line.events] == [(sent.id, ":ship:"), (sent.id, "👍")]
    assert line.fake.reactions == [(sent.id, "👀")]


async def test_reactions_of_both_types_are_read_back(line):
    sent, since_ms = await line.send(), line.fake.clock.now() - 60_000
    await line.fake.react(ANA, sent.id, "👍")
    await line.fake.react(ANA, sent.id, "🎉", burst=True)
    await until(lambda: len(line.events) == 2)
    await line.fake.gateway.socket.close(code=4009)  # The session cannot be resumed.
    await failure(line.listening)
    caught_up = asyncio.Event()
    line.events, line.gaps, line.linked_ms = [], lambda: {HOME: since_ms}, lambda _: since_ms
    line.heard = AsyncMock(side_effect=lambda *_: caught_up.set())
    await line.listen()
    await caught_up.wait()
    assert [each.emoji for each in line.events] == ["👍", "🎉"]


async def test_silence_and_status_are_shown(line):
    sent = await line.send(silent=True)
    for text in ("thinking", ""):
        await line.bridge.show_status(HOME, sent, Status(text))
    assert line.fake.messages[sent.id]["flags"] & SILENT and line.fake.typing == [HOME.id]


async def test_a_reply_to_a_locked_thread_goes_to_its_channel(line):
    thread = line.fake.start_thread("6000")
    line.fake.channels[thread]["thread_metadata"]["locked"] = True
    assert (await line.send(reply_to=Ref("1", thread))).handle == HOME.id


@pytest.mark.parametrize(
    ("fault", "reason", "wait_ms"), [("throttle", "throttled", 6500), ("error", "unreachable", 0)]
)
async def test_the_sdk_sends_nothing_again(line, fault, reason, wait_ms):
    line.fake.faults = [fault]
    error = await failure(line.send())
    assert (error.reason, error.retry_after_ms) == (reason, wait_ms)
    assert line.fake.requests.count(f"POST /channels/{HOME.id}/messages") == 1


async def test_what_discord_refuses_for_good_names_its_cause(line):
    line.fake.forbidden.add(HOME.id)
    for where, words in ((HOME, "lacks a permission"), (Conversation("1"), "no channel has this id")):
        error = await failure(line.send(where=where))
        assert error.permanent and words in str(error)


async def test_a_refused_token_is_not_tried_again_for_a_while(line):
    line.fake.revoked, before = True, len(line.fake.requests)
    assert [(await failure(line.send())).reason for _ in range(3)] == ["revoked"] * 3
    assert len(line.fake.requests) == before + 1
    line.fake.revoked = False
    line.fake.clock.skip(300_000)
    assert (await line.send()).id == line.fake.posted[0].id


async def test_a_token_that_is_wrong_from_the_start_is_named(line):
    with pytest.raises(DeliveryError, match="without 'Bot '"):
        Discord(Context({"bot_token": "Bot abc"}, None, line.fake.url, line.fake.clock.now))
    stranger = Discord(Context({"bot_token": "abc"}, None, line.fake.url, line.fake.clock.now))
    assert (await failure(stranger.check())).reason == "revoked"
