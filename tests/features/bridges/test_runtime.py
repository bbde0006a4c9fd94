"""What is the same on every platform, shown on one. Its declarations are cut down to show each lack."""

import asyncio

import pytest
from features.bridges.fakes import until
from features.bridges.rig import card_for, sees, shown, told_privately
from features.bridges.test_contract import DEPLOY, ECHO, ask_to_ship
from msgspec.structs import replace
from processes import Project

from threadwork import Context, skill
from threadwork.app.host import Host
from threadwork.errors import ForbiddenError, InvalidError, NotFoundError
from threadwork.features.bridges.ledger import PAIRED_MS
from threadwork.features.bridges.platforms import platforms
from threadwork.features.bridges.platforms.inbound import Button, Form
from threadwork.schemas.bridges import Conversation
from threadwork.skills.python.function import as_skill

PLATFORM = "telegram"


@pytest.fixture
def release():
    return asyncio.Event()


@pytest.fixture
def skills(release):
    @skill("think")
    async def think(ctx: Context):
        ctx.progress("thinking")
        await release.wait()

    return [as_skill(think)]


@pytest.fixture
def connect(rig, monkeypatch):
    def connect(**changed):
        platform = platforms()[PLATFORM]
        lesser = replace(platform, capabilities=replace(platform.capabilities, **changed))
        monkeypatch.setitem(platforms(), PLATFORM, lesser)
        return rig.connect(PLATFORM)

    return connect


async def test_without_buttons_a_card_names_the_command(rig, connect):
    fake = await connect(buttons=False, replies="none")
    await rig.ana.workflows.publish(DEPLOY)
    await fake.say(fake.bo, "/deploy api 2")
    card = await sees(fake, fake.ana, "Send /approve")
    await fake.say(fake.ana, card.text.partition("Send ")[2].partition(" or ")[0] + " days=4")
    assert (await rig.ended((await rig.runs())[0])).output == {"days": 4}
    assert shown(fake, fake.ana, "Approved by ana") and not any(each.reply_to for each in fake.posted)


async def test_without_group_cards_edits_or_private_answers_all_goes_one_to_one(rig, connect):
    fake = await connect(group_cards=False, edits=False, private_answers=False)
    run, card = await ask_to_ship(rig, fake)
    await fake.press(fake.bo, card, "Approve")
    await fake.press(fake.ana, card, "Reject")
    await rig.ended(run)
    assert [each.conversation for each in fake.posted if each.buttons] == [f"@{fake.ana}"]
    assert (await sees(fake, fake.bo, "may not answer")).conversation == f"@{fake.bo}"
    follow_ups = {each.conversation for each in fake.posted if each.text == "Rejected by ana."}
    assert follow_ups == {fake.group, f"@{fake.ana}"}


async def test_escalation_brings_the_card_to_those_whom_it_adds(rig, connect):
    fake = await connect(group_cards=False)
    await rig.ana.workflows.publish("""
      name: slow
      steps:
        - {id: gate, action: request_approval, from: ana, message: "Go?", escalate: {after: 1h, to: bo}}
    """)
    run = await rig.ana.runs.start("slow")
    await rig.rest()
    rig.clock.skip(3_600_000)
    await fake.press(fake.bo, await card_for(fake, fake.bo), "Approve")
    await rig.ended(run)
    decided = {each.conversation for each in fake.posted if each.text == "Go?\n\nApproved by bo."}
    assert decided == {f"@{fake.ana}", f"@{fake.bo}"}


async def test_a_form_is_offered_and_checked(rig, connect):
    fake = await connect(forms=True)
    await rig.ana.workflows.publish(DEPLOY)
    run = await rig.ana.runs.start("deploy", {"service": "api", "copies": 1})
    source = {"conversation": Conversation(fake.group), "account": fake.ana}
    source["data"] = (await card_for(fake, fake.ana)).buttons["Approve"]
    receive = rig.server.host.chat.inbox(rig.wiring.workspaces.chat.directory.all()[0]).receive
    form = (await receive(Button(id="a", **source))).form
    assert [(each.name, each.required) for each in form.questions] == [("days", True)]
    for text in ("", "soon"):
        assert [*(await receive(Form(id=text, values={"days": text}, **source))).errors] == ["days"]
    assert not (await receive(Form(id="b", values={"days": "2"}, **source))).errors
    assert (await rig.ended(run)).output == {"days": 2}


@pytest.mark.parametrize("how", ["cancelled", "timed out"])
async def test_a_card_closes_with_its_run(rig, connect, how):
    fake = await connect()
    run, card = await ask_to_ship(rig, fake)
    data = card.buttons["Approve"]
    if how == "cancelled":
        await rig.ana.runs.cancel(run.id)
    else:
        await rig.rest()
        rig.clock.skip(86_400_000)
    await until(lambda: "Closed without an answer" in card.text and not card.buttons)
    await fake.press(fake.ana, card, "Approve", data)
    await fake.press(fake.ana, card, "Approve", "run:release")
    assert all(words in told_privately(fake, fake.ana) for words in ("too late", "not known"))


async def test_strangers_are_heard_only_as_guests_and_never_obeyed(rig, connect):
    fake = await connect()
    await rig.ana.workflows.publish(ECHO)
    await fake.say(fake.eve, "unheard")
    await rig.ana.members.add("guest")
    await rig.ana.bridges.link(fake.name, fake.group, "general", guests="guest")
    await fake.say(fake.eve, "/run echo")
    assert await rig.said() == ["/run echo", "Heard /run echo"]


async def test_reactions_direct_messages_and_progress_cross(rig, connect, release):
    fake = await connect()
    await rig.ana.workflows.publish("""
      name: react
      trigger: {on: reaction_added, emoji: "👍"}
      steps:
        - {id: think, action: run_skill, skill: think}
        - {id: odd, action: add_reaction, emoji: "🧲"}
        - {id: seen, action: add_reaction, emoji: eyes}
        - {id: tell, action: send_dm, to: bo, text: Done}
    """)
    message = await fake.say(fake.bo, "look")
    await fake.react(fake.bo, message, "👍")
    await until(lambda: fake.actions)
    release.set()
    await rig.ended((await rig.runs())[0])
    assert fake.reactions == [(message, "👀")]
    assert [(each.conversation, each.text) for each in fake.posted] == [(f"@{fake.bo}", "Done")]


async def test_a_mention_wakes_a_linked_member_only_where_they_read(rig, connect):
    fake = await connect()
    user = {"id": int(fake.bo), "is_bot": False, "first_name": "Bob"}
    entities = [{"type": "text_mention", "offset": 0, "length": 3, "user": user}]
    await fake.say(fake.ana, "Bob, look", entities=entities)
    assert await rig.woken() == ["bo"]
    await rig.ana.channels.add("board", open=False)
    await rig.ana.bridges.link(fake.name, fake.group, "board")
    await fake.say(fake.ana, "Bob, look", entities=entities)
    assert await rig.woken("board") == []


async def test_old_messages_are_forgotten_but_for_an_open_card(rig, connect):
    fake, db = await connect(), rig.wiring.db
    _, card = await ask_to_ship(rig, fake)
    await rig.rest()
    age = "UPDATE bridge_messages SET at_ms = at_ms - ?"
    await rig.wiring.commits.submit(lambda: db.execute(age, (PAIRED_MS + 1,)))
    recent = await fake.say(fake.bo, "still there?")
    assert sorted(db.column("SELECT message FROM bridge_messages")) == sorted([card.id, recent])


async def test_one_server_holds_the_socket_and_another_takes_over(rig, connect):
    fake = await connect()
    second = await Host.open(rig.server.host.options)
    try:
        await fake.say(fake.bo, "first")
        assert len(await until(lambda: fake.polls)) == 1
        rig.wiring.lifecycle.abort()
        await fake.say(fake.bo, "second")
        assert second.wiring.workspaces.chat.directory.all()[0].holder == second.wiring.workers.id
        page = await second.operator().channels.timeline("general")
        assert [event.content for event in page.items] == ["first", "second"]
    finally:
        await second.close()


async def test_managing_over_http_takes_an_admin(rig, connect):
    fake, ana = await connect(), rig.server.client().bridges
    bo = rig.server.client((await rig.ana.tokens.create("bo")).token).bridges
    cy = rig.server.client(await rig.server.member("cy", role="admin")).bridges
    for refused in (
        bo.all(),
        bo.link_account(PLATFORM, "bo", "7"),
        bo.unlink_account(PLATFORM, "ana"),
        cy.link_account(PLATFORM, "ana", "7"),
        cy.link(PLATFORM, fake.group, "general", guests="ana"),
        ana.add(PLATFORM, api_url=fake.url),
    ):
        with pytest.raises(ForbiddenError):
            await refused
    with pytest.raises(InvalidError, match="is a secret"):
        await ana.add(PLATFORM, settings={"bot_token": "x"})
    assert (await bo.code(PLATFORM)).command.startswith("/link ")
    await bo.unlink_account(PLATFORM, "bo")
    await ana.unlink(PLATFORM, fake.group)
    fake.privacy_mode = True
    privacy, links = [finding.text for finding in await ana.check(PLATFORM) if not finding.ok]
    assert "/setprivacy" in privacy and "no conversation" in links
    await ana.remove(PLATFORM)
    await until(lambda: not fake.polls)
    with pytest.raises(NotFoundError):
        await ana.check(PLATFORM)


def test_the_command_line_guides_the_set_up(tmp_path):
    with Project(tmp_path) as project:
        guide = project.run("bridge", "add", PLATFORM).stdout
        assert "@BotFather" in guide and "threadwork secret set telegram_bot_token" in guide
        project.run("bridge", "link", PLATFORM, "-100123", "general")
        assert "telegram_bot_token is not set" in project.run("bridge", "check", PLATFORM, status=1).stdout
        assert "-100123 to #general" in project.run("bridge", "list").stdout
