"""What was said while no event could reach the server is read from the platform's history."""

from features.bridges.discord.fake import FAKE as DISCORD
from features.bridges.discord.fake import OTHER_BOT
from features.bridges.fakes import until
from features.bridges.rig import sees
from features.bridges.test_contract import ECHO

from threadwork.app.operator.restores import mark_restored, resume
from threadwork.features.bridges.parcels import Parcel
from threadwork.features.bridges.platforms.fallbacks import REPEAT_MARK
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.text import Span
from threadwork.schemas import events


async def heard(rig, last):
    async def said():
        found = (await rig.ana.channels.timeline("general", kinds=[events.MESSAGE], limit=200)).items
        texts = [each.content for each in found]
        return last in texts and texts

    return await until(said)


async def reactions(rig):
    found = (await rig.ana.channels.timeline("general", kinds=[events.REACTION])).items
    return [each.content for each in found]


def end_session(fake):
    """Nothing is dispatched until the next one."""
    fake.gateway.session, fake.gateway.intents = None, 0


async def test_discord_is_caught_up_in_order_with_its_threads_and_reactions(rig):
    fake = await rig.connect("discord")
    root = await fake.say(fake.bo, "before")
    await fake.react(fake.bo, root, "👀")
    await heard(rig, "before")
    end_session(fake)
    many = [*map(str, range(101))]
    for text in many:
        last = await fake.say(fake.bo, text)
    await fake.say(fake.bo, "in a thread", channel=fake.start_thread(root))
    await fake.say(fake.bo, "archived", channel=fake.start_thread(last))
    fake.channels[last]["thread_metadata"]["archived"] = True
    await fake.say(fake.bo, "private", channel=fake.start_thread("6000", private=True))
    await fake.react(fake.ana, root, "👍")
    await fake.hang_up()
    await until(lambda: fake.gateway.session)
    await fake.say(fake.bo, "after")

    assert await heard(rig, "after") == ["before", *many, "in a thread", "archived", "after"]

    async def both():
        return len(found := await reactions(rig)) > 1 and found

    assert await until(both) == ["👀", "👍"]


async def catch_up(rig, fake):
    """Returns once the new session's history has been read, since what follows it waits for that."""
    await fake.hang_up()
    await until(lambda: fake.gateway.session)
    session = fake.gateway.session
    for text in ("after", "last"):
        await fake.say(fake.bo, text)
        await heard(rig, text)
    assert fake.gateway.session == session


async def test_another_bots_reaction_on_discord_is_not_a_guests(rig):
    fake = await rig.connect("discord")
    await rig.ana.members.add("visitors")
    await rig.ana.bridges.link(fake.name, fake.group, "general", guests="visitors")
    root = await fake.say(fake.bo, "before")
    await fake.react(OTHER_BOT, root, "👀")
    await fake.say(fake.bo, "later")
    await heard(rig, "later")
    end_session(fake)
    await fake.react(OTHER_BOT, root, "🎉")
    await fake.react(fake.eve, root, "👍")
    await catch_up(rig, fake)
    assert await reactions(rig) == ["👍"]


async def test_what_discord_held_before_the_link_starts_nothing(rig):
    fake = await rig.connect("discord")
    await fake.say(fake.bo, "first")
    await heard(rig, "first")
    await rig.ana.workflows.publish(ECHO)
    await rig.ana.bridges.unlink(fake.name, DISCORD.group)
    end_session(fake)
    await fake.say(fake.bo, "old")
    rig.clock.skip(1000)
    await rig.ana.bridges.link(fake.name, DISCORD.group, "general")
    await fake.say(fake.bo, "new")
    await fake.hang_up()
    await sees(fake, fake.bo, "Heard new")
    assert await rig.said() == ["first", "new", "Heard new"]


async def test_discord_opens_a_direct_message_later_if_it_was_asked_too_fast(rig):
    fake = await rig.connect("discord")
    fake.hasty_openings = 1
    await rig.ana.bridges.link(fake.name, f"@{fake.bo}", "general")
    await rig.ana.channels.post("general", "hello")
    await rig.rest()
    assert {each.conversation for each in fake.posted} == {fake.group, f"@{fake.bo}"}
    assert not fake.hasty_openings


async def test_slack_is_caught_up_with_its_threads(rig, monkeypatch):
    async def given_up(event):
        pass

    fake = await rig.connect("slack")
    rig.clock.skip(2000)
    root = await fake.say(fake.bo, "before")
    monkeypatch.setattr(fake, "happen", given_up)
    await fake.say(fake.bo, "missed")
    await fake.say(fake.bo, "in a thread", reply_to=root)
    await fake.hang_up()
    assert await heard(rig, "in a thread") == ["before", "missed", "in a thread"]


async def test_a_restored_store_reads_no_history_and_marks_the_posts_that_wait(rig):
    fake = await rig.connect("discord")
    root = await fake.say(fake.bo, "before")
    await heard(rig, "before")
    end_session(fake)
    await fake.say(fake.bo, "the original acted on this")
    await fake.react(fake.bo, root, "👍")
    rig.clock.skip(1000)
    await mark_restored(rig.wiring.storage)
    (record,) = rig.wiring.workspaces.chat.directory.all()
    (link,) = rig.wiring.workspaces.chat.directory.links_of(record.id)

    def start_with_a_post_that_waits():
        parcel = Parcel(conversation=link.conversation, message=Outgoing([Span("waited")]))
        rig.wiring.workspaces.chat.sender.post(record, parcel)
        resume(rig.wiring.storage, rig.wiring.hooks, rig.wiring.announcer, is_service=True)

    await rig.wiring.commits.submit(start_with_a_post_that_waits)
    await fake.say(fake.bo, "missed")
    await catch_up(rig, fake)
    assert (await rig.said(), await reactions(rig)) == (["before", "missed", "after", "last"], [])
    assert (await sees(fake, fake.bo, "waited")).text == f"{REPEAT_MARK}waited"
