"""An agent on every bridge: its tools' approvals, and its answer while it is written."""

import asyncio
import json
import re

import pytest
from features.bridges.fakes import until
from features.bridges.rig import card_for, sees, shown
from features.bridges.test_contract import visible
from tool_use.puppets import agent, calls

from threadwork import skill
from threadwork.app.config import Agent
from threadwork.features.bridges.platforms.fallbacks import REPEAT_MARK
from threadwork.skills.base import PermanentError, SkillError
from threadwork.skills.models.base import Model
from threadwork.skills.models.turns import Reply
from threadwork.skills.python.function import as_skill

HELPER = {
    "name": "helper",
    "input": {"text": "string"},
    "steps": [agent({"refund": {"skill": "refund", "approval": {"from": "ana"}}}, prompt="{{ input.text }}")],
    "output": {"text": "{{ steps.help.output.text }}"},
}


class Dictated(Model):
    """It writes each piece that it is given, until it is given its reply. An error fails the attempt."""

    name = "main"

    def __init__(self):
        self.given = asyncio.Queue()

    def dictate(self, *pieces):
        for piece in pieces:
            self.given.put_nowait(piece)

    async def reply(self, request, context, on_text=None):
        while not isinstance(piece := await self.given.get(), Reply):
            if isinstance(piece, Exception):
                raise piece
            on_text(piece)
        return piece


@pytest.fixture
def model():
    return Dictated()


@pytest.fixture
def refunded():
    return []


@pytest.fixture
def skills(refunded):
    @skill
    async def refund(amount: int, reason: str = "") -> dict:
        refunded.append(amount)
        return {}

    return [as_skill(refund)]


@pytest.fixture
def settings(model):
    return {"models": {"main": model}, "agents": {"helper": Agent(workflow="helper")}}


async def ask(rig, fake, model, *pieces):
    await rig.ana.workflows.publish(json.dumps(HELPER))
    model.dictate(*pieces)
    return await fake.say(fake.bo, "@helper refund me")


def answers(fake):
    return [visible(each.text) for each in shown(fake, fake.bo, "helper:")]


async def grows_to(rig, fake, text):
    rig.clock.skip(fake.can.draft_interval_ms)

    def has_grown():
        rig.wiring.changes.announce_all()
        return f"helper: {text}" in [each.removesuffix(" …") for each in answers(fake)]

    await until(has_grown)


async def finished(rig):
    run = await rig.ended((await rig.runs())[0])
    await until(lambda: not rig.wiring.db.one("SELECT 1 FROM bridge_answers"))
    return run


async def test_an_answer_grows_in_one_message_and_a_tool_waits_for_its_approval(
    rig, each_fake, model, refunded
):
    fake = each_fake
    question = await ask(rig, fake, model, "Let me look")
    if fake.can.edits:
        await grows_to(rig, fake, "Let me look")
    model.dictate(calls(("refund", {"amount": 50})))
    card = await card_for(fake, fake.ana)
    assert "refund" in card.text and "50" in card.text and not refunded
    await until(lambda: not answers(fake))
    await fake.press(fake.ana, card, "Approve")
    for piece, so_far in (("Sent to", "Sent to"), (" <!channel> @here.", "Sent to <!channel> @here.")):
        model.dictate(piece)
        if fake.can.edits:
            await grows_to(rig, fake, so_far)
            assert shown(fake, fake.bo, "helper:")[0].pings == []
    growing = [each.id for each in shown(fake, fake.bo, "helper:")]
    model.dictate(Reply("Sent to you."))
    assert (await finished(rig)).status == "succeeded" and refunded == [50]
    (answer,) = shown(fake, fake.bo, "helper:")
    assert visible(answer.text).partition("\n")[0] == "helper: Sent to you." and answer.reply_to == question
    assert growing == [answer.id] * fake.can.edits
    await fake.say(fake.bo, "thanks", reply_to=answer.id)  # It is in the agent's thread, and so wakes it.

    async def is_woken():
        return len(await rig.runs()) == 2

    await until(is_woken)
    model.dictate(Reply("Welcome."))
    await rig.ended((await rig.runs())[1])


@pytest.mark.parametrize("platform", ["slack", "discord", "telegram"])
async def test_a_lost_beginning_and_a_new_start_leave_no_half_answer(rig, model, platform):
    fake = await rig.connect(platform)
    fake.faults = ["lost" if platform == "discord" else "lose"]
    await ask(rig, fake, model, "First try")
    await grows_to(rig, fake, "First try")
    # As after a crash: the bridge remembers nothing, and the model is asked again.
    rig.wiring.workspaces.chat.connections.drop(rig.wiring.workspaces.chat.directory.all()[0].id)
    model.dictate(SkillError("the stream broke"), "Second.")
    await grows_to(rig, fake, "Second.")
    words = [f"word{number}" for number in range(fake.can.max_text // 5)]
    model.dictate(Reply(" ".join(words)))
    await finished(rig)
    texts = [visible(each.text) for each in fake.posted]
    if platform == "telegram":  # It cannot say whether the first message arrived.
        assert texts.pop(0) == "helper: …"
    assert len(texts) > 1 and " ".join(texts).split()[: len(words) + 1] == ["helper:", *words]
    assert REPEAT_MARK not in "".join(texts) and not getattr(fake, "streaming", None)


@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_an_answer_that_a_dead_process_finished_shows_once(rig, model, monkeypatch, platform):
    fake, wiring = await rig.connect(platform), rig.wiring
    await ask(rig, fake, model, "Half,")
    await grows_to(rig, fake, "Half,")
    await rig.rest()
    chat, real = wiring.workspaces.chat, wiring.workspaces.chat.sender.send

    async def die(delivery, attempt):
        sent = await real(delivery, attempt)
        if delivery.payload["answer"]["deed"] != "end":
            return sent
        monkeypatch.undo()
        raise asyncio.CancelledError

    def take_over():
        wiring.db.execute("UPDATE deliveries SET worker = NULL")
        wiring.timers.rearm()

    monkeypatch.setattr(chat.sender, "send", die)
    model.dictate(Reply("Half, and the rest."))
    await until(lambda: chat.sender.send == real and not wiring.outbox)
    chat.connections.drop(chat.directory.all()[0].id)
    await wiring.commits.submit(take_over)
    await finished(rig)
    assert [each.text.partition("\n")[0] for each in fake.posted] == ["helper: Half, and the rest."]


async def test_a_cancelled_answer_is_deleted(rig, model):
    fake = await rig.connect("slack")
    await ask(rig, fake, model, "Half")
    await grows_to(rig, fake, "Half")
    await rig.ana.runs.cancel((await rig.runs())[0].id)
    await finished(rig)
    assert not shown(fake, fake.bo, "Half") and not fake.streaming


@pytest.mark.parametrize("fault", [None, "channel_type_not_supported", "throttle"])
async def test_slack_appends_to_a_stream_and_edits_where_it_has_none(rig, model, fault):
    fake = await rig.connect("slack")
    fake.faults = [fault]
    await ask(rig, fake, model, "Ready,")
    await grows_to(rig, fake, "Ready,")
    assert ("chat.update" in fake.calls, "chat.appendStream" in fake.calls) == (bool(fault), not fault)
    fake.streaming.clear()  # Slack ends a stream that has lasted too long.
    model.dictate(" set,")
    await grows_to(rig, fake, "Ready, set,")
    model.dictate(Reply("Ready, set, go."))
    await finished(rig)
    assert [each.partition("\n")[0] for each in answers(fake)] == ["helper: Ready, set, go."]


async def test_slack_suggests_prompts_that_work_in_an_assistant_thread(rig):
    fake = await rig.connect("slack", {"mode": "socket", "assistant": "on"})
    channel = fake.channel_of(f"@{fake.bo}")
    fake.history.append((channel, {"ts": (thread := fake.timestamp())}))
    prompts = [each["message"] for each in fake.manifest["features"]["agent_view"]["suggested_prompts"]]
    for prompt, words in zip(prompts, ("Start a workflow.", "Which workflow"), strict=True):
        await fake.message(fake.bo, prompt, channel, thread_ts=thread)
        assert (await sees(fake, fake.bo, words)).reply_to == thread


@pytest.mark.parametrize("platform", ["slack", "discord", "telegram", "matrix"])
async def test_an_answer_whose_message_a_moderator_deleted_shows_once_and_whole(rig, model, platform):
    fake = await rig.connect(platform)
    await ask(rig, fake, model, "One,")
    await grows_to(rig, fake, "One,")
    await rig.rest()
    await fake.moderate(shown(fake, fake.bo, "helper:")[0])
    model.dictate(" two,")
    sender, extensions = rig.wiring.workspaces.chat.sender, []
    real, sender.delivered = sender.delivered, lambda *done: (extensions.append(done), real(*done))

    def has_tried():
        rig.clock.skip(100)
        rig.wiring.changes.announce_all()
        return extensions

    await until(has_tried)
    model.dictate(Reply("One, two, three."))
    await finished(rig)
    assert [each.partition("\n")[0] for each in answers(fake)] == ["helper: One, two, three."]


async def test_an_answer_that_comes_anew_says_when_it_may_be_a_repeat(rig, model):
    fake = await rig.connect("telegram")
    await ask(rig, fake, model, "One,")
    await grows_to(rig, fake, "One,")
    await rig.rest()
    await fake.moderate(shown(fake, fake.bo, "helper:")[0])
    fake.faults = ["lose"]
    model.dictate(Reply("One, two."))
    await finished(rig)
    first, again = answers(fake)
    assert first.startswith("helper: One, two.") and again == REPEAT_MARK + first


async def test_a_turn_that_fails_leaves_no_half_answer(rig, each_fake, model):
    fake = each_fake
    await ask(rig, fake, model, "Halfway")
    if fake.can.edits:
        await grows_to(rig, fake, "Halfway")
    model.dictate(PermanentError("the model is gone"))
    assert (await finished(rig)).status == "failed"
    await rig.rest()
    assert not shown(fake, fake.bo, "Halfway") and not getattr(fake, "streaming", None)


async def ask_with_reason(rig, fake, model):
    """It is longer than a card on any platform. Returns it."""
    words = (f"{number}*_~<b>&amp;\\[a](https://a.test/_b_)@room```é" for number in range(300))
    await ask(rig, fake, model, calls(("refund", {"amount": 5, "reason": (reason := "|".join(words))})))
    return reason


async def test_a_card_shows_long_arguments_exactly(rig, each_fake, model):
    fake = each_fake
    reason = await ask_with_reason(rig, fake, model)
    card = await card_for(fake, fake.ana)
    parts = [each for each in fake.posted if each.conversation == card.conversation]
    text = "".join(visible(each.text).strip() for each in parts)
    assert (
        len(parts) > 1
        and parts[-1] is card
        and {*(ping for each in parts for ping in each.pings)} <= {fake.ana}
    )
    written = re.search(r'"reason":\s*("[^"]*")', text)[1]
    assert json.loads(written) == reason


async def test_a_card_of_which_a_part_was_refused_has_no_buttons(rig, model):
    fake = await rig.connect("discord")
    fake.faults = [None, "refuse", "refuse"]
    await ask_with_reason(rig, fake, model)
    await sees(fake, fake.ana, "A part of this request was refused here")
    assert not any(each.buttons for each in fake.posted)
