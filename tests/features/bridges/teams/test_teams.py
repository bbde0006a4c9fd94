"""What is particular to Teams: chats, threads, mentions, its errors, and files that need a consent."""

import json
import struct
import zlib

import pytest
from features.bridges.fakes import until
from features.bridges.rig import card_for, sees, shown
from features.bridges.teams.fake import BOT, CHAT, mention
from features.bridges.teams.schema import card_faults
from features.bridges.test_contract import DEPLOY, RELEASE

from threadwork.features.bridges.platforms.fallbacks import REPEAT_MARK

PAPER = b"%PDF" + bytes(100)


@pytest.fixture
async def fake(rig):
    return await rig.connect("teams")


def png(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes((width + 1) * height))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


async def send(rig, name, content):
    file = await rig.ana.files.upload(content, name=name)
    await rig.ana.channels.post("general", "", files=[file])
    await rig.rest()
    return file


async def in_personal_chat(rig, fake):
    await rig.ana.bridges.unlink("teams", fake.group)
    await rig.ana.bridges.link("teams", f"@{fake.ana}", "general")
    return f"@{fake.ana}"


async def offer(rig, fake):
    await in_personal_chat(rig, fake)
    await send(rig, "plan.pdf", PAPER)
    assert fake.posted[-1].text == "plan.pdf, 104 bytes"
    return fake.posted[-1]


def test_the_schema_refuses_a_wrong_card():
    card = {"type": "AdaptiveCard", "version": "1.5"}
    assert not card_faults(card | {"body": [{"type": "TextBlock", "text": "a"}]})
    for wrong in ({}, {"text": "a", "colour": "red"}, {"text": "a", "spacing": "huge"}):
        assert card_faults(card | {"body": [{"type": "TextBlock"} | wrong]})


@pytest.mark.parametrize("place", [CHAT, "@29:1ana"], ids=["group", "personal"])
async def test_a_chat_starts_a_run_and_decides_it_without_threads(rig, fake, place):
    await rig.ana.bridges.unlink("teams", fake.group)
    await rig.ana.bridges.link("teams", place, "general")
    await rig.ana.workflows.publish(RELEASE)
    await fake.say(fake.ana, "ship it", at=place)
    (card,) = await until(lambda: [each for each in fake.posted if each.buttons])
    assert card.pings == ([fake.ana] if place == CHAT else [])
    await fake.press(fake.ana, card, "Approve")
    assert (await rig.ended((await rig.runs())[0])).status == "succeeded"
    assert "Approved by ana" in card.text and not card.buttons
    assert {(each.conversation, each.reply_to) for each in fake.posted} == {(place, None)}


async def test_in_a_chat_an_argument_may_quote_its_question_or_not(rig, fake):
    here = await in_personal_chat(rig, fake)
    await rig.ana.workflows.publish(DEPLOY)
    lunch = await fake.say(fake.ana, "lunch?", at=here)
    await fake.say(fake.ana, "/deploy", at=here, reply_to=lunch)
    question = await sees(fake, fake.ana, "What is service")
    await rig.rest()
    await fake.say(fake.ana, "yes", at=here, reply_to=lunch)
    await fake.say(fake.ana, "api", at=here, reply_to=question.id)
    await sees(fake, fake.ana, "What is copies")
    await fake.say(fake.ana, "3", at=here)
    assert "3 of api?" in (await card_for(fake, fake.ana)).text
    first = next(
        each for each in (await rig.ana.channels.timeline("general")).items if each.content == "lunch?"
    )
    assert "yes" in [
        each.content for each in (await rig.ana.channels.timeline("general", thread=first.id)).items
    ]


async def test_a_command_in_a_thread_is_asked_and_answered_there(rig, fake):
    await rig.ana.workflows.publish(DEPLOY)
    root = await fake.say(fake.bo, "what now?")
    await fake.say(fake.bo, "/deploy api", reply_to=root)
    assert (await sees(fake, fake.bo, "What is copies")).reply_to == root
    await fake.say(fake.bo, "3", reply_to=root)
    assert "3 of api?" in (await card_for(fake, fake.ana)).text


async def test_mentions_cross_both_ways(rig, fake):
    entities = [
        mention(BOT, "Bot"),
        mention(fake.ana, "Ana"),
        mention(fake.ana, "Lee"),
        mention(fake.group, "All"),
    ]
    text = "<at>Bot</at> <at>Ana</at>&nbsp;<at>Lee</at>, <at>All</at>: 1 &lt; 2 https://a.test/?b&copy=1"
    await fake.say(fake.bo, "", text=text, entities=[*entities, {"type": "clientInfo"}, {"type": "new"}])
    assert await rig.said() == ["@ana, All: 1 < 2 https://a.test/?b&copy=1"]
    assert await rig.woken() == ["ana"]
    await rig.ana.channels.post("general", "@bo look, <at>bo</at>")
    assert (await sees(fake, fake.bo, "look, <at>bo</at>")).pings == [fake.bo]


async def test_a_form_still_shows_the_request_and_its_other_button(rig, fake):
    await rig.ana.workflows.publish(DEPLOY)
    await fake.say(fake.bo, "/deploy api 3")
    await fake.press(fake.ana, await card_for(fake, fake.ana), "Approve")
    card, form = await fake.form_of(fake.ana)
    assert form["body"][0]["inlines"][0]["text"] == "3 of api?"
    _, reject = form["actions"]
    assert (reject["title"], reject["associatedInputs"]) == ("Reject", "none")
    await fake.execute(fake.ana, card, reject["verb"], reject["data"])
    await sees(fake, fake.ana, "Rejected by ana")


async def test_a_card_over_the_size_limit_keeps_its_text_and_its_buttons(rig, fake):
    message = "```\n" + "x\n" * 1070 + "```"
    gate = {"id": "gate", "action": "request_approval", "from": "ana", "message": message}
    await rig.ana.workflows.publish(json.dumps({"name": "ask", "steps": [gate]}))
    await rig.ana.runs.start("ask")
    await card_for(fake, fake.ana)
    assert sum(each.text.split().count("x") for each in fake.posted) == 1070


async def test_calls_go_to_the_region_that_microsoft_signed_for_and_to_no_other_host(rig, fake):
    async def call():
        await rig.ana.channels.post("general", "hello")
        await rig.rest()

    await call()
    elsewhere = fake.url.replace("127.0.0.1", "localhost") + "/other/"
    assert (await fake.post(fake.event(fake.bo, "a", serviceUrl=elsewhere), fake.token()))[0] == 401
    signed = fake.token(serviceurl=elsewhere)
    assert (await fake.post(fake.event(fake.bo, "b", serviceUrl=elsewhere), signed))[0] == 200
    await call()
    await fake.say(fake.bo, "c")
    await call()
    assert fake.regions == ["teams", "teams", "emea"]


async def test_a_token_needs_an_expiry_a_service_and_a_key_for_teams(rig, fake):
    for token in (fake.token(signer="webchat", kid="webchat"), fake.token(exp=None)):
        assert (await fake.post(fake.event(fake.ana, "no"), token))[0] == 401
    assert (await fake.post(fake.event(fake.ana, "no", serviceUrl=None), fake.token(serviceurl=None)))[
        0
    ] == 401
    await fake.say(fake.ana, "no", conversation=7)
    assert await rig.said() == []


async def test_each_error_has_its_consequence(rig, fake):
    fake.faults = ["busy", None, "gateway", None, "unnamed", *["blocked"] * 3]
    for text in ("one", "two", "three", "four"):
        await rig.ana.channels.post("general", text)
    await rig.rest()
    assert [each.text for each in fake.posted] == ["ana: one", f"{REPEAT_MARK}ana: two", "ana: three"]
    (letter,) = (await rig.ana.dead_letters.find()).items
    assert "ConversationBlockedByUser" in str(await rig.ana.dead_letters.get(letter.id))


async def test_a_small_picture_shows_in_a_channel_and_a_large_one_is_linked(rig, fake):
    await send(rig, "chart.png", png(1024, 3))
    assert fake.posted[-1].file == ("chart.png", png(1024, 3))
    for content in (png(1025, 3), png(3, 3) + bytes(1_000_000), b"\x89PNG"):
        file = await send(rig, "wide.png", content)
        assert fake.posted[-1].text.endswith(f"/files/{file['id']}")


async def test_a_file_is_uploaded_once_when_its_reader_allows_it(rig, fake):
    card = await offer(rig, fake)
    assert not fake.uploads
    fake.upload_faults = [503]
    await fake.answer(fake.ana, card, "accept")
    await fake.deliver(fake.last)
    await rig.rest()
    assert [(each.text, each.file) for each in fake.posted if each.file] == [("", ("plan.pdf", PAPER))]
    assert card not in fake.posted
    await rig.ana.channels.remove("general", (await rig.ana.channels.timeline("general")).items[-1].id)
    await rig.rest()
    assert not any(each.file for each in fake.posted) and (await rig.ana.dead_letters.find()).items == []
    await fake.answer(fake.ana, card, "accept")
    await sees(fake, fake.ana, "no longer")


async def test_a_declined_file_is_not_uploaded(rig, fake):
    card = await offer(rig, fake)
    await fake.answer(fake.ana, card, "decline")
    await rig.rest()
    assert card not in fake.posted and not fake.uploads


async def test_a_consent_gets_only_the_offered_file_and_only_into_onedrive(rig, fake):
    card, other = await offer(rig, fake), await rig.ana.files.upload(b"private", name="other.pdf")
    await fake.answer(fake.ana, card, "accept", context={"file": other["id"]})
    await sees(fake, fake.ana, "no longer")
    await fake.answer(fake.bo, card, "accept")
    await sees(fake, fake.bo, "no longer")
    await fake.answer(fake.ana, card, "accept", url=fake.url.replace("127.0.0.1", "localhost") + "/upload/1")
    fake.upload_faults = [404]
    await fake.answer(fake.ana, card, "accept")
    await rig.rest()
    assert len(shown(fake, fake.ana, "plan.pdf (104 bytes) is in Threadwork")) == 2 and not fake.uploads


async def test_a_dead_letter_does_not_show_the_address_that_writes_to_onedrive(rig, fake):
    card = await offer(rig, fake)
    fake.upload_faults, fake.faults = [404], ["blocked"] * 3
    await fake.answer(fake.ana, card, "accept")
    await rig.rest()
    (letter,) = (await rig.ana.dead_letters.find()).items
    shown = str(await rig.ana.dead_letters.get(letter.id))
    assert "plan.pdf" in shown and "tempauth" not in shown


async def test_an_input_that_is_null_is_empty(rig, fake):
    fields = {"why": {"type": "string", "required": True}}
    gate = {"id": "gate", "action": "request_approval", "from": "ana", "message": "May we?", "fields": fields}
    await rig.ana.workflows.publish(json.dumps({"name": "ask", "steps": [gate]}))
    await rig.ana.runs.start("ask")
    await fake.press(fake.ana, await card_for(fake, fake.ana), "Approve")
    await fake.submit(fake.ana, {"why": None})
    assert "why" in fake.notices[fake.ana][-1] and "required" in fake.notices[fake.ana][-1]
