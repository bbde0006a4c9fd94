"""An event that cannot be decoded holds up no other."""

import json

import pytest
from features.bridges.whatsapp.fake import change, notification

from threadwork.workspace.timeline.timeline import Timeline

NOT_YET_INVENTED = {"forward_origin": {"type": "not_yet_invented"}, "poll": {"id": "1"}}


@pytest.mark.parametrize("mode", ["polling", "webhook"])
async def test_telegram_skips_an_update_and_reads_one_with_parts_that_it_does_not_know(rig, mode, caplog):
    fake = await rig.connect("telegram", {"mode": mode})
    await fake.deliver(unchecked=True, message={"text": "private words"})
    await fake.say(fake.bo, "one", unchecked=True, **NOT_YET_INVENTED)
    await fake.say(fake.bo, "\ud83d", unchecked=True)
    await fake.say(fake.bo, "two")
    assert await rig.said() == ["one", "two"]
    assert "cannot be read" in caplog.text and "private words" not in caplog.text


async def test_telegram_posts_once_if_its_answer_has_parts_that_are_not_known(rig):
    fake = await rig.connect("telegram")
    fake.faults = [NOT_YET_INVENTED]
    await rig.ana.channels.post("general", "hello")
    await rig.rest()
    assert [each.text for each in fake.posted] == ["ana: hello"]


async def test_line_takes_the_rest_of_a_batch(rig):
    fake = await rig.connect("line")
    broken = fake.text(fake.bo, "broken", fake.group)
    batch = [7, {}, broken | {"message": 1}, broken | {"source": {}}, fake.text(fake.bo, "fine", fake.group)]
    assert await fake.post(json.dumps({"events": batch}).encode()) == 200
    assert await rig.said() == ["fine"]


async def test_whatsapp_takes_the_rest_of_a_batch(rig):
    fake = await rig.connect("whatsapp")
    fine = {"id": "wamid.fine", "timestamp": "1", "type": "text", "from_user_id": fake.bo}
    messages = [fine | {"id": "wamid.broken", "text": []}, fine | {"text": {"body": "fine"}}]
    mixed = change(messages=messages, statuses=[{}], contacts=[1])
    assert await fake.post(notification({"field": "messages", "value": 1}, mixed)) == 200
    assert (await rig.said())[-1] == "fine"


async def test_an_event_that_the_engine_fails_at_is_skipped(rig, monkeypatch):
    fake = await rig.connect("telegram")
    with monkeypatch.context() as patch:
        patch.setattr(Timeline, "post", None)
        await fake.say(fake.bo, "one")
    await fake.say(fake.bo, "two")
    assert await rig.said() == ["two"]
