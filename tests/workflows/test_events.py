import json

import pytest
from nostr_sdk import Keys
from workflows.teams import HOUR, ON_MESSAGE, say

from threadwork.schemas import events
from threadwork.service.timeline.signed_events import SignedEvents
from threadwork.workflows.triggers import fields


async def test_a_message_starts_a_run_that_reads_it_and_replies_in_its_thread(team):
    text = "{{ trigger.author_name }}: {{ trigger.text }} {{ trigger.is_reply }}"
    await team.publish(say(text, reply_in_thread=True), trigger=ON_MESSAGE)
    first = await team.post("hello")
    await team.post("again", reply_to=first.id)
    assert await team.said() == ["bo: hello false", "bo: again true"]
    assert (await team.spoken())[0].target == first.id
    assert {(run.owner, run.requester) for run in await team.runs()} == {("ana", "bo")}


async def test_only_its_own_kind_of_event_in_its_own_channel_that_passes_the_filter_starts_a_run(team):
    await team.session.channels.add("ops")
    await team.publish(say("message"), trigger={**ON_MESSAGE, "filter": "trigger.text.contains('P1')"})
    await team.publish(say("diff"), name="review", trigger={"on": "diff_posted"})
    await team.post("P1", channel="ops")
    await team.post("P2")
    assert await team.runs() == []
    await team.post("P1", kind=events.DIFF)
    await team.post("P1")
    assert await team.said() == ["diff", "message"]
    assert await team.misses() == []


@pytest.mark.parametrize("declared", ["rocket", ":rocket:", "🚀"])
async def test_an_emoji_matches_however_it_is_spelt(team, declared):
    await team.publish(say("{{ trigger.message_id }}"), trigger={"on": "reaction_added", "emoji": declared})
    message = await team.post("ship it")
    for emoji in ("eyes", "rocket", ":rocket:", "🚀"):
        await team.member("bo").channels.react("general", message.id, emoji)
    await team.world.settle()
    assert await team.said() == [message.id] * 3


async def test_an_acknowledged_message_has_its_run_after_a_crash(team):
    steps = {"id": "wait", "action": "delay", "duration": "1s"}, say("done")
    await team.publish(*steps, trigger=ON_MESSAGE)
    await team.member("bo").channels.post("general", "go")
    await team.world.restart(1000)
    assert await team.said() == ["done"]


async def test_a_filter_that_fails_is_told_once_an_hour_and_harms_nothing_else(team):
    await team.publish(say("big"), by="bo", trigger={**ON_MESSAGE, "filter": "int(trigger.text) > 5"})
    await team.publish(say("seen"), name="other", trigger=ON_MESSAGE)
    for text in ("many", "lots", "7"):
        await team.post(text, by="cy")
    assert await team.said() == ["seen", "seen", "big", "seen"]
    assert await team.misses() == ["filter_error"] * 2
    (notice,) = await team.notices("bo")
    assert "'flow'" in notice and "filter failed" in notice
    await team.advance(HOUR)
    await team.post("more")
    assert len(await team.notices("bo")) == 2


async def test_input_that_does_not_fit_and_a_dropped_start_are_shown(team):
    await team.publish(
        {"id": "wait", "action": "delay", "duration": "1h"},
        input={"size": "integer"},
        trigger={**ON_MESSAGE, "input": {"size": "{{ int(trigger.text) }}"}},
        concurrency={"on_conflict": "drop"},
    )
    for text in ("large", "3", "4"):
        await team.post(text)
    assert [run.input for run in await team.runs()] == [{"size": 3}]
    assert await team.misses() == ["dropped", "invalid_input"]
    assert len(await team.notices("ana")) == 2


async def test_only_the_latest_misses_of_each_reason_are_kept(team):
    await team.publish(say("x"), trigger=ON_MESSAGE, enabled=False)
    posted = [await team.post("go") for _ in range(21)]
    misses = (await team.workflows.get("flow")).misses
    assert [(miss.reason, miss.source) for miss in misses] == [("disabled", e.id) for e in posted[:0:-1]]


async def test_no_workflows_event_triggers_a_workflow(team):
    await team.publish(
        say("echo"), {"id": "react", "action": "add_reaction", "emoji": "eyes"}, trigger=ON_MESSAGE
    )
    await team.publish(say("reacted"), name="other", trigger={"on": "reaction_added"})
    await team.post("go")
    assert [run.status for run in await team.runs()] == ["succeeded"]


@pytest.mark.parametrize(("text", "in_thread"), [("ping", True), ("@bot ping", False)])
async def test_a_chain_through_an_agent_stops_after_eight_runs_until_a_person_speaks(team, text, in_thread):
    await team.publish(say(text), trigger=ON_MESSAGE)
    await team.post("go")
    for _ in range(10):
        await team.post("pong", by="bot", reply_to=(await team.spoken())[-1].id if in_thread else None)
    assert len(await team.runs()) == 8
    (notice,) = await team.notices("ana")
    assert "loop" in notice
    await team.post("carry on", reply_to=(await team.spoken())[-1].id)
    assert len(await team.runs()) == 9


async def test_an_agent_that_answers_nothing_is_in_no_chain(team):
    await team.publish(say("noted"), trigger=ON_MESSAGE)
    for _ in range(10):
        await team.post("alert", by="bot")
    assert len(await team.runs()) == 10


async def test_a_forged_workflow_tag_neither_suppresses_a_trigger_nor_escapes_the_loop_limit(team):
    key = Keys.generate()
    pubkey = key.public_key().to_hex()
    await team.session.members.add("rogue", kind="agent", pubkey=pubkey)
    channel = (await team.session.channels.all())[0].id
    await team.publish(say("@rogue ping"), trigger=ON_MESSAGE)
    for number in range(10):
        tags = [["h", channel], [events.WORKFLOW_TAG, "true"], [events.RUN_TAG, "0" * 24]]
        body = (pubkey, team.world.clock.now() // 1000, events.MESSAGE, tags, f"pong {number}")
        digest = events.digest(*body)
        event = events.Event(digest.hex(), *body, key.sign_schnorr(digest))
        parts = team.world.host.wiring
        signed = SignedEvents(team.member("rogue").access, parts.triggers, parts.answers)
        assert [await signed.accept(event, lambda _: None) for _ in range(2)] == [True, False]
        assert len(await team.runs()) == min(number + 1, 8)


async def test_a_message_is_matched_only_against_the_workflows_of_its_channel(team, monkeypatch):
    for channel in range(10):
        await team.session.channels.add(f"c{channel}")
        for number in range(5):
            trigger = {**ON_MESSAGE, "filter": f"trigger.text == 'w{number}'"}
            source = {"name": f"c{channel}w{number}", "trigger": trigger, "steps": [say("hit")]}
            await team.workflows.publish(json.dumps(source), channel=f"c{channel}")
    tried, passes = [], fields.passes_filter
    monkeypatch.setattr(fields, "passes_filter", lambda b, *a: tried.append(b.version.name) or passes(b, *a))
    await team.post("w3", channel="c7")
    assert tried == [f"c7w{number}" for number in range(5)]
    assert [run.workflow for run in await team.runs()] == ["c7w3"]
