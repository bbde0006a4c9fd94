"""A member's edit or removal reaches the copies of their message, as far as each platform allows."""

import asyncio

import pytest
from features.bridges.fakes import until
from features.bridges.rig import sees, shown
from features.bridges.test_contract import ask_to_ship

MODERATED = ["slack", "discord", "telegram", "matrix"]


async def test_an_edit_and_a_removal_reach_the_copy(rig, fake):
    channels = rig.ana.channels
    message = await channels.post("general", "pay 100")
    await channels.edit("general", message.id, "pay 200")
    await rig.rest()
    edited = [each.text for each in shown(fake, fake.ana, "pay")]
    assert "pay 200" in edited[-1]
    assert len(edited) == (1 if fake.can.edits else 2)

    await channels.remove("general", message.id)
    await rig.rest()
    assert [each.text for each in shown(fake, fake.ana, "pay")] == ([] if fake.can.edits else edited)
    assert len(shown(fake, fake.ana, "removed")) == (fake.can.edits and fake.name != "matrix")


async def test_every_part_of_a_long_message_is_replaced(rig):
    fake, channels = await rig.connect("telegram"), rig.ana.channels
    message = await channels.post("general", "first " * 1000)
    await channels.edit("general", message.id, "later " * 2000)
    await rig.rest()
    assert shown(fake, fake.ana, "first") == []
    assert sum(each.text.count("later") for each in shown(fake, fake.ana)) == 2000
    await channels.remove("general", message.id)
    await rig.rest()
    assert shown(fake, fake.ana, "later") == []


async def test_what_a_person_wrote_on_the_platform_is_left_as_it_is_there(rig):
    fake = await rig.connect("telegram")
    await fake.say(fake.ana, "from my phone")
    await rig.rest()
    message = (await rig.ana.channels.timeline("general")).items[-1]
    await rig.ana.channels.edit("general", message.id, "from my desk")
    await rig.rest()
    assert shown(fake, fake.ana) == []


async def test_a_copy_that_waits_is_not_sent_once_its_message_is_removed(rig):
    await rig.ana.bridges.add("telegram")  # It has no secret, so its messages wait.
    await rig.ana.bridges.link("telegram", "1001", "general")
    message = await rig.ana.channels.post("general", "hunter2")
    await rig.ana.channels.edit("general", message.id, "hunter3")
    assert "hunter" in str(rig.wiring.db.all("SELECT * FROM deliveries"))
    await rig.ana.channels.remove("general", message.id)
    assert "hunter" not in str(rig.wiring.db.all("SELECT * FROM deliveries"))


async def post_file(rig, text="secret"):
    file = await rig.ana.files.upload(b"secret", name="plan.pdf")
    return await rig.ana.channels.post("general", text, files=[file])


async def remove(rig, fake, message):
    """Returns the texts and files that stay."""
    await rig.ana.channels.remove("general", message.id)
    await rig.rest()
    return str([(each.text, each.file) for each in fake.posted])


@pytest.mark.parametrize("platform", [*MODERATED, "whatsapp"])
async def test_a_removed_message_takes_the_files_that_were_uploaded(rig, platform):
    fake = await rig.connect(platform)
    message = await post_file(rig)
    await rig.rest()
    assert any(each.file for each in fake.posted)
    left = await remove(rig, fake, message)
    assert "secret" not in (left if fake.can.edits else str(fake.stored))
    assert (await rig.ana.dead_letters.find()).items == []


async def test_a_file_that_was_on_its_way_when_its_message_was_removed_goes_too(rig):
    fake = await rig.connect("slack")
    fake.uploads = [may_arrive := asyncio.Event()]
    message = await post_file(rig)
    await until(lambda: not fake.uploads)
    await remove(rig, fake, message)
    may_arrive.set()
    await until(lambda: "files.delete" in fake.calls)
    assert [each.text for each in fake.posted] == ["(removed by its author)"]


async def test_telegram_replaces_a_file_that_is_too_old_to_delete(rig):
    fake = await rig.connect("telegram")
    message = await post_file(rig)
    await rig.rest()
    rig.clock.skip(49 * 3_600_000)
    assert "secret" not in await remove(rig, fake, message)


async def test_a_file_that_the_platform_will_not_delete_is_a_dead_letter(rig):
    fake = await rig.connect("slack")
    message = await post_file(rig, "words")
    await rig.rest()
    fake.faults = ["file_deleting_disabled"]
    assert "words" not in await remove(rig, fake, message)
    assert "file_deleting_disabled" in str((await rig.ana.dead_letters.find()).items)


async def test_in_an_archived_thread_an_edit_follows_and_a_removal_deletes_both(rig):
    fake = await rig.connect("discord")
    thread = fake.start_thread(await fake.say(fake.bo, "root"))
    await fake.say(fake.bo, "aside", channel=thread)

    async def aside():
        return [
            each for each in (await rig.ana.channels.timeline("general")).items if each.content == "aside"
        ]

    message = await rig.ana.channels.post("general", "secret", reply_to=(await until(aside))[0].id)
    await rig.rest()
    fake.channels[thread]["thread_metadata"]["archived"] = True
    await rig.ana.channels.edit("general", message.id, "another secret")
    await rig.rest()
    assert [each.conversation for each in fake.posted] == [thread] * 2
    assert await remove(rig, fake, message) == "[]"


@pytest.mark.parametrize("platform", MODERATED)
async def test_what_a_moderator_deleted_stays_deleted_but_a_decision_is_told(rig, platform):
    fake = await rig.connect(platform)
    run, card = await ask_to_ship(rig, fake)
    message = await rig.ana.channels.post("general", "rude")
    await rig.rest()
    for each in (card, await sees(fake, fake.bo, "rude")):
        await fake.moderate(each)
    await rig.ana.channels.edit("general", message.id, "ruder")
    await rig.ana.tasks.decide(await rig.ana.tasks.of_step(run.id, "gate"), True)
    await rig.ended(run)
    assert not shown(fake, fake.bo, "rude") and len(shown(fake, fake.bo, "Approved by ana")) == 1
    assert "removed" not in await remove(rig, fake, message)
    assert (await rig.ana.dead_letters.find()).items == []
