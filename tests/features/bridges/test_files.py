"""Files cross every bridge, as far as its platform takes them."""

import asyncio
import random

import pytest
from features.bridges.fakes import until
from features.bridges.rig import card_for, sees, shown
from serving import UNLIMITED

from threadwork.app.config import Server
from threadwork.features.bridges.platforms.fallbacks import REPEAT_MARK
from threadwork.schemas import events

NAME, CONTENT = "Übersicht März.pdf", random.Random(1).randbytes(1_200_000)
MAX_BYTES = 2_000_000
PAY = """
name: pay
trigger: {on: message_posted, filter: "size(trigger.files) > 0"}
steps:
  - id: gate
    action: request_approval
    from: ana
    message: "Pay {{ trigger.files[0].name }}?"
    files: "{{ trigger.files }}"
"""
FILE_IT = """
name: file-it
trigger: {on: command, name: keep}
input: {paper: {type: file, required: true}}
steps:
  - id: gate
    action: request_approval
    from: ana
    message: Is it paid?
    fields: {receipt: {type: file, required: true}}
output: {sizes: ["{{ input.paper.size }}", "{{ steps.gate.output.fields.receipt.size }}"]}
"""


@pytest.fixture
def settings():
    return {"server": Server(**UNLIMITED, max_file_bytes=MAX_BYTES)}


async def messages(rig, count):
    async def said():
        found = (await rig.ana.channels.timeline("general", kinds=[events.MESSAGE])).items
        found = [each for each in found if each.content != "Hello"]
        return len(found) >= count and found

    return await until(said)


async def send(rig, text="", name=NAME):
    file = await rig.ana.files.upload(CONTENT, name=name)
    await rig.ana.channels.post("general", text, files=[file])
    await rig.rest()
    return file


async def test_a_file_comes_in_before_what_follows_it_and_goes_out_with_its_request(rig, each_fake):
    fake, is_slow = each_fake, asyncio.Event()
    await rig.ana.workflows.publish(PAY)
    fake.downloads = [503, is_slow]
    await fake.attach(fake.bo, NAME, CONTENT)  # It is acknowledged, though its download hangs.
    await fake.say(fake.bo, "that is all")
    await until(lambda: not fake.downloads and rig.wiring.db.value("SELECT count(*) FROM deliveries") == 2)
    is_slow.set()
    card = await card_for(fake, fake.ana)
    await rig.rest()
    first, second, *_ = await messages(rig, 2)
    (file,) = first.files
    assert (first.content, file["name"], file["size"]) == ("", NAME, len(CONTENT))
    assert second.content == "that is all" and f"Pay {NAME}?" in card.text
    stored = rig.ana.access.workspace.files.for_reader(file["id"], None)
    assert b"".join([chunk async for chunk in await rig.wiring.files.read(stored)]) == CONTENT
    there = [each for each in fake.posted if each.conversation == card.conversation]
    if fake.can.max_file_bytes and fake.takes_any_file:
        assert there[there.index(card) + 1].file == (NAME, CONTENT)
    else:
        assert any(f"{NAME} (1,200,000 bytes)" in each.text for each in there)


async def test_a_file_that_cannot_be_had_is_told_and_a_strangers_is_not_fetched(rig, each_fake):
    fake = each_fake
    fake.downloads = [404, None, 404]
    await fake.attach(fake.eve, "stranger.pdf", b"1")
    await fake.attach(fake.bo, "gone.pdf", b"2")
    await fake.attach(fake.bo, "huge.pdf", bytes(MAX_BYTES + 1))
    await fake.say(fake.bo, "still here")
    await sees(fake, fake.bo, "'gone.pdf' was not taken: its host answered 404")
    await sees(fake, fake.bo, "'huge.pdf' was not taken: a file has at most 2,000,000 bytes")
    assert [each.content for each in await messages(rig, 1)] == ["still here"] and fake.downloads == [404]


async def test_a_file_goes_out_once_and_one_that_is_refused_is_named(rig, each_fake):
    fake = each_fake
    if not fake.can.group_cards:
        await rig.ana.bridges.unlink(fake.name, fake.home(fake.bo))
        await rig.ana.bridges.link(fake.name, f"@{fake.ana}", "general")
    if fake.can.max_file_bytes and fake.takes_any_file:
        fake.faults = [None, "drop"]
        await send(rig, "see this")
        mark = "" if fake.can.deduplicates_ms else REPEAT_MARK.strip()
        found = [(each.text, each.file) for each in shown(fake, fake.ana)]
        assert found == [("ana: see this", None), (mark, (NAME, CONTENT))]
        fake.faults = [None, "refuse"]
    file = await send(rig, name="odd.pdf")
    assert shown(fake, fake.ana)[-1].text.startswith("The file odd.pdf (1,200,000 bytes) is in Threadwork: ")
    assert shown(fake, fake.ana)[-1].text.endswith(f"{rig.server.url}/files/{file['id']}")
    assert (await rig.ana.dead_letters.find()).items == []


async def test_a_command_and_a_card_ask_for_their_files_in_the_conversation(rig):
    fake = await rig.connect("slack")
    await rig.ana.workflows.publish(FILE_IT)
    await fake.say(fake.bo, "/keep")
    await sees(fake, fake.bo, "paper")
    await fake.attach(fake.bo, "paper.pdf", b"123")
    await fake.press(fake.ana, await card_for(fake, fake.ana), "Approve")
    await sees(fake, fake.ana, "receipt")
    await fake.attach(fake.ana, "receipt.pdf", b"12345")
    assert (await rig.ended((await rig.runs())[0])).output == {"sizes": [3, 5]}


async def test_a_download_that_keeps_failing_frees_its_conversation(rig):
    fake = await rig.connect("telegram")
    fake.downloads = [503] * 100
    await fake.say(
        fake.bo,
        None,
        caption="the plan",
        photo=[{"file_id": fake.store(b"1"), "file_unique_id": "u", "width": 1, "height": 1}],
    )
    await fake.say(fake.bo, "next")

    def is_told():
        rig.clock.skip(1000)
        return shown(fake, fake.bo, "'photo.jpg' was not taken")

    await until(is_told)
    assert [(each.content, each.files) for each in await messages(rig, 2)] == [("the plan", []), ("next", [])]


async def test_slacks_token_goes_to_no_other_host(rig):
    fake = await rig.connect("slack")
    fake.elsewhere, fake.downloads = fake.url.replace("127.0.0.1", "localhost"), [404]
    await fake.attach(fake.bo, "remote.pdf", b"1")
    await sees(fake, fake.bo, "Slack does not keep it")
    assert fake.downloads == [404]


async def test_a_removed_message_takes_its_file_from_the_platform_and_an_edit_leaves_it(rig):
    fake = await rig.connect("telegram")
    await send(rig, "draft")
    (message,) = await messages(rig, 1)
    await rig.ana.channels.edit("general", message.id, "final")
    await rig.rest()
    assert [(each.text, bool(each.file)) for each in fake.posted] == [
        ("ana: final\n(edited)", False),
        ("", True),
    ]
    await rig.ana.channels.remove("general", message.id)
    await rig.rest()
    assert [each.text for each in fake.posted] == ["(removed by its author)"]
