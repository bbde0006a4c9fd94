"""What is Slack's own."""

import asyncio
import json

import pytest
from features.bridges.fakes import until
from features.bridges.rig import card_for, sees, told_privately
from features.bridges.slack import block_kit
from features.bridges.slack.fake import FORM
from features.bridges.slack.web_api import BOT_USER
from features.bridges.test_contract import DEPLOY, ECHO, ask_to_ship

from threadwork import Context, skill
from threadwork.features.bridges.platforms import platforms
from threadwork.features.bridges.platforms.outgoing import Outgoing, Question, Questions
from threadwork.features.bridges.platforms.slack.modals import modal
from threadwork.features.bridges.platforms.slack.payloads import read
from threadwork.features.bridges.platforms.slack.rendering import MAX_TEXT, content, size
from threadwork.features.bridges.platforms.text import Span, split
from threadwork.skills.python.function import as_skill

WEBHOOK = {"mode": "webhook"}
ASK = """
name: triage
trigger: {on: message_posted}
steps:
  - id: ask
    action: ask
    to: ana
    text: How bad?
    reply_to: "{{ trigger.message_id }}"
    output: {level: {type: enum, values: [low, high]}, hours: integer}
output: {level: "{{ steps.ask.output.level }}", hours: "{{ steps.ask.output.hours }}"}
"""
either_mode = pytest.mark.parametrize("mode", ["socket", "webhook"])


@pytest.fixture
def release():
    return asyncio.Event()


@pytest.fixture
def skills(release):
    @skill("think")
    async def think(ctx: Context):
        ctx.progress("reading <!channel>\n" + "and more " * 20)
        await release.wait()

    return [as_skill(think)]


async def faults_found(rig):
    return "\n".join(each.text for each in await rig.ana.bridges.check("slack") if not each.ok)


async def test_a_webhook_answers_the_handshake_and_takes_only_what_is_fresh_and_readable(rig):
    fake = await rig.connect("slack", WEBHOOK)
    challenge = json.dumps({"type": "url_verification", "token": "old", "challenge": "3eZbrw1a"})
    assert await fake.post(challenge, age_seconds=280) == (200, '{"challenge":"3eZbrw1a"}')
    for wrong in ({"age_seconds": 320}, {"age_seconds": -320}, {"secret": "another"}):
        assert (await fake.post(challenge, **wrong))[0] == 401
    assert await fake.post("ssl_check=1&token=old", secret="none", headers={"Content-Type": FORM}) == (
        200,
        "",
    )
    assert await fake.post('{"type": "app_rate_limited"}') == (200, "")
    for body in ("{", "[]", '{"type": "event_callback"}', '{"type": "view_submission", "view": 1}'):
        assert (await fake.post(body))[0] in (400, 422)
    assert "https address" in await faults_found(rig)


@either_mode
async def test_an_ask_opens_a_modal_that_stays_open_until_its_answer_fits(rig, mode):
    fake = await rig.connect("slack", {"mode": mode})
    await rig.ana.workflows.publish(ASK)
    root = await fake.say(fake.bo, "it is down")
    card = await card_for(fake, fake.ana)
    await fake.press(fake.ana, card, "Answer", in_time=False)
    await until(lambda: "Press the button again" in told_privately(fake, fake.ana))
    assert fake.threads_of_notices == [root]
    await fake.press(fake.ana, card, "Answer")
    errors = await fake.submit(fake.ana, {"level": "high", "hours": "soon"})
    assert [*errors] == ["hours"] and "integer" in errors["hours"]
    assert await fake.submit(fake.ana, {"level": "high", "hours": "2"}) == {}
    assert (await rig.ended((await rig.runs())[0])).output == {"level": "high", "hours": 2}
    assert "Answered by ana" in card.text and not card.buttons


async def test_commands_come_by_slash_by_mention_and_one_to_one(rig):
    fake = await rig.connect("slack", WEBHOOK)
    await rig.ana.workflows.publish(DEPLOY)
    await fake.command(fake.bo, "", f"D{fake.bo}")
    assert (await sees(fake, fake.bo, "/threadwork deploy")).conversation == f"@{fake.bo}"
    await fake.command(fake.bo, "deploy <http://api.example.com|api.example.com> 2")
    await sees(fake, fake.ana, "2 of api.example.com?")
    root = await fake.say(fake.bo, "and the other?")
    await fake.message(fake.bo, f"<@{BOT_USER}> /deploy a&amp;b 3", thread_ts=root)
    await sees(fake, fake.ana, "3 of a&b?")


@pytest.mark.parametrize("fault", ["lose", "internal_error"])
async def test_a_post_whose_answer_was_lost_is_found_and_not_repeated(rig, fault):
    fake = await rig.connect("slack")
    fake.faults = [fault, fault]
    run, card = await ask_to_ship(rig, fake)
    await fake.press(fake.ana, card, "Approve")
    await rig.ended(run)
    assert [each.text.split()[0] for each in fake.posted] == ["Asked", "May", "Shipped"]
    assert "Approved by ana" in card.text and not fake.faults


async def test_a_socket_is_replaced_without_a_gap_and_skips_what_it_cannot_read(rig):
    fake = await rig.connect("slack")
    await rig.ana.workflows.publish(ECHO)
    ((old, _),) = fake.sockets
    await old.send_json({"type": "disconnect", "reason": "warning"})
    await old.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await until(lambda: len(fake.sockets) == 2)
    assert await fake.send(old, "events_api", {"type": "event_callback"}) is None
    await old.close()
    await fake.say(fake.bo, "still here")
    await sees(fake, fake.bo, "Heard still here")
    assert fake.calls.count("apps.connections.open") == 2
    await fake.sockets[-1][0].send_json({"type": "disconnect", "reason": "link_disabled"})
    assert "Socket Mode is switched off" in (await until(rig.notices))[0]


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_progress_shows_in_the_thread_and_reactions_cross_by_name(rig, release):
    fake = await rig.connect("slack")
    await rig.ana.workflows.publish("""
      name: react
      trigger: {on: reaction_added, emoji: "👍"}
      steps:
        - {id: think, action: run_skill, skill: think}
        - {id: unknown, action: add_reaction, emoji: "🧲"}
        - {id: second_name, action: add_reaction, emoji: "🤔"}
        - {id: hyphen, action: add_reaction, emoji: "🤩"}
    """)
    root = await fake.say(fake.bo, "look")
    await fake.react(fake.bo, root, "+1::skin-tone-3")
    ((thread, text),) = await until(lambda: fake.statuses)
    assert thread == root and text.startswith("reading \u2039!channel\u203a and more")
    release.set()
    await rig.ended((await rig.runs())[0])
    await until(lambda: fake.statuses[-1] == (root, ""))
    assert fake.reactions == [(root, "thinking_face"), (root, "star-struck")]
    assert (await rig.ana.dead_letters.find()).items == []


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_an_agent_shows_as_working_until_it_answers(rig):
    fake = await rig.connect("slack")
    await rig.ana.members.add("bot", kind="agent")
    await rig.ana.workflows.publish("""
      name: consult
      trigger: {on: message_posted, filter: "trigger.text == 'why'"}
      steps:
        - {id: ask, action: ask, to: bot, text: "Why?"}
        - {id: rest, action: delay, duration: 1h}
    """)
    root = await fake.say(fake.bo, "why")
    assert await until(lambda: fake.statuses) == [(root, "bot is working on it")]
    (run,) = await rig.runs()
    task = await rig.ana.tasks.of_step(run.id, "ask")
    await rig.server.host.operator("bot").tasks.reply(task, "k", output={"text": "Because"})
    await until(lambda: fake.statuses[-1] == (root, ""))


async def test_the_mention_of_a_linked_account_wakes_its_member(rig):
    fake = await rig.connect("slack")
    await fake.message(fake.bo, f"<@{fake.ana}> and <@{fake.eve}>, look")
    assert await rig.said() == [f"@ana and @{fake.eve}, look"] and await rig.woken() == ["ana"]


async def test_check_names_each_missing_scope_and_the_token_at_fault(rig):
    fake = await rig.connect("slack")
    fake.scopes = [scope for scope in fake.scopes if scope not in ("commands", "im:write")]
    await rig.ana.secrets.set("slack_app_token", "xapp-1-wrong")
    first, second, third = (await faults_found(rig)).splitlines()
    assert "scope commands is missing" in first and "scope im:write is missing" in second
    assert third == "Slack refuses the app-level token (invalid_auth)"
    await rig.ana.secrets.set("slack_bot_token", "xapp-1-first")
    assert await faults_found(rig) == "bot_token is not of the form xoxb-..."


async def test_a_channel_without_the_bot_makes_a_dead_letter_and_a_missing_scope_a_wait(rig):
    fake = await rig.connect("slack")
    fake.faults = ["not_in_channel"] * 2
    await rig.ana.channels.post("general", "unheard")
    await rig.rest()
    assert "/invite @Threadwork" in str((await rig.ana.dead_letters.find()).items)
    fake.scopes.remove("chat:write")
    await rig.ana.channels.post("general", "patience")

    async def told():
        return any("lacks the scope chat:write" in each for each in await rig.notices())

    await until(told)
    fake.scopes.append("chat:write")
    rig.clock.skip(600_000)
    await sees(fake, fake.bo, "patience")


def said(text="hi", **more):
    event = {"type": "message", "channel": "C1", "user": "U1", "ts": "1.2", "text": text} | more
    bot = {"user_id": BOT_USER, "is_bot": True}
    return read({"type": "event_callback", "event_id": "Ev1", "event": event, "authorizations": [bot]})


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("a &lt;b&gt; &amp;lt; &quot;", "a <b> &lt; &quot;"),
        ("<!here> <@U2> <#C2|ops> <!subteam^S1|@crew>", "@here @U2 #ops @crew"),
        (
            "<https://example.com/?a&amp;b> <mailto:a@example.com|a@example.com>",
            "https://example.com/?a&b a@example.com",
        ),
        ("<https://example.com|the docs>", "the docs (https://example.com)"),
    ],
)
def test_text_comes_in_as_it_was_typed(written, typed):
    assert said(written).event.text == typed


def test_only_what_a_person_says_is_heard():
    assert said(subtype="thread_broadcast", thread_ts="1.1").event.reply_to == "1.1"
    assert said(subtype="channel_join") is said(user="USLACKBOT") is said(bot_id="B2") is said("") is None
    assert said(type="reaction_added", user=BOT_USER) is None


def test_looks_become_rich_text():
    spans = [Span("see "), Span("it", link="https://example.com"), Span("\n"), Span("a\n*b*", block=True)]
    seen = block_kit.read(content(Outgoing([*spans, Span("\n"), Span("@bo", mention="U2")])))
    assert seen == {"text": "see it\na\n*b*\n@U2", "buttons": {}, "pings": ["U2"], "marked": ["it", "a\n*b*"]}


def test_a_message_of_many_short_spans_stays_below_the_total_for_blocks():
    spans = [Span("x", bold=True, italic=True, strike=True), Span("y", block=True)] * 500
    for part in split(spans, MAX_TEXT, size):
        assert len(json.dumps(content(Outgoing(part))["blocks"], separators=",:")) < 13_000


@pytest.mark.parametrize(
    ("choices", "kind"),
    [
        ([*map(str, range(100))], "static_select"),
        ([*map(str, range(101))], "plain_text_input"),
        (["x" * 75], "static_select"),
        (["x" * 76], "plain_text_input"),
    ],
)
def test_a_modal_fits_whatever_is_asked(choices, kind):
    questions = [
        Question("a", "hint " * 500, True, (*choices,), choices[0]),
        Question("b", "", True, (), "x" * 3001),
    ]
    view = modal(Questions("A title of more than 24 characters", "answer:1", questions), "{}")
    block_kit.check_view(view)
    assert view["blocks"][0]["element"]["type"] == kind and view["blocks"][1]["optional"]


@either_mode
def test_the_manifest_names_the_webhook_only_where_it_is_used(mode):
    manifest = platforms()["slack"].setup({"mode": mode}, "https://example.com/hook").manifest
    assert manifest.count("https://example.com/hook") == (3 if mode == "webhook" else 0)
    assert json.loads(manifest)["settings"]["socket_mode_enabled"] == (mode == "socket")


async def test_neither_an_external_file_nor_a_sign_in_page_is_taken_for_a_file(rig):
    fake = await rig.connect("slack")
    fake.file_details, fake.downloads = {"is_external": True}, [404]
    await fake.attach(fake.bo, "remote.pdf", b"1")
    await sees(fake, fake.bo, "'remote.pdf' was not taken: Slack does not keep it")
    fake.file_details, fake.signed_out = {"mimetype": "application/pdf"}, True
    await fake.attach(fake.bo, "locked.pdf", b"1")
    await sees(fake, fake.bo, "'locked.pdf' was not taken: its host answered with a sign-in page")
    fake.file_details = {"mimetype": "text/html"}
    await fake.attach(fake.bo, "page.html", b"1")
    await rig.rest()
    assert await rig.said() == [""] and fake.downloads == [404]


async def test_a_reply_to_a_file_that_went_alone_is_not_lost(rig):
    fake = await rig.connect("slack")
    await rig.ana.workflows.publish("""
      name: hand
      input: {paper: file}
      steps:
        - {id: file, action: send_message, text: "", files: ["{{ input.paper }}"]}
        - {id: note, action: send_message, text: Read it, reply_to: "{{ steps.file.output.event_id }}"}
    """)
    paper = await rig.ana.files.upload(b"1", name="a.pdf")
    await rig.ended(await rig.ana.runs.start("hand", {"paper": paper}))
    assert [(each.text, each.file) for each in fake.posted] == [("", ("a.pdf", b"1")), ("Read it", None)]
