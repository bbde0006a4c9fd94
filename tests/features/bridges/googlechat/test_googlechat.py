"""What is particular to Google Chat. The contract suite has the rest."""

import asyncio
import json
import threading
import time

import pytest
from features.bridges.fakes import until
from features.bridges.googlechat.accounts import ADD_ON, MAX_AGE_SECONDS, PROJECT
from features.bridges.googlechat.api import Refusal
from features.bridges.googlechat.fake import FAKE, mention
from features.bridges.rig import card_for, mode_id, sees, shown
from features.bridges.test_contract import ECHO, visible
from joserfc.jwk import ECKey

from threadwork.errors import InvalidError
from threadwork.features.bridges.platforms.googlechat.markup import markup
from threadwork.features.bridges.platforms.text import Span

AUDIENCES = ("addon", "project_number", "endpoint_url")
"""Chat gives a token of the last kind to any app that names our address."""
SIZES = [f"size{number}" for number in range(101)]
FIELDS = {
    "days": {"type": "integer", "required": True},
    "why": {"type": "string"},
    "urgent": {"type": "boolean"},
    "size": {"type": "enum", "values": SIZES},
}
GATE = {"id": "gate", "action": "request_approval", "from": "ana", "message": "May we?", "fields": FIELDS}

in_each_mode = pytest.mark.parametrize("mode", FAKE.modes, ids=lambda mode: mode_id("googlechat", mode))


@pytest.fixture(params=["bridge-googlechat"])
async def fake(rig):
    return await rig.connect("googlechat")


async def status_with(fake, token):
    return (await fake.post(fake.shaped(fake.saying(fake.ana, "forged")), token))[0]


async def posts(rig, text):
    await rig.ana.channels.post("general", text)
    await rig.rest()


@in_each_mode
async def test_only_a_current_token_of_chat_for_this_app_counts(rig, mode):
    fake, now = await rig.connect("googlechat", mode), int(time.time())
    changes = [{"aud": "another"}, {"aud": None}, {"iss": "another"}, {"kid": "unknown"}, {"kid": "other"}]
    changes += [{"exp": now - 120}, {"exp": None}, {"iat": now + 3000}]
    changes += [{"mode": other} for other in AUDIENCES if other != mode.get("mode", "addon")]
    if mode.get("mode") != "project_number":
        changes += [{"email": ADD_ON.replace("123", "321")}, {"email": None}, {"email_verified": False}]
    for token in ("", "a.b.c", "é", *(fake.google.token(**each) for each in changes)):
        assert await status_with(fake, token) == 401
    assert (await fake.post([], fake.google.token()))[0] in (400, 422)
    assert (await fake.post({"chat": 1, "type": "MESSAGE"}, fake.google.token()))[0] == 200
    await fake.deliver(fake.event(fake.ana, "REMOVED_FROM_SPACE"))
    await fake.say(fake.ana, "real")
    assert await rig.said() == ["real"]


async def test_no_mode_takes_a_token_that_names_no_project(rig):
    with pytest.raises(InvalidError, match="mode is one of addon, project_number, not"):
        await rig.ana.bridges.add("googlechat", settings=FAKE.modes[0] | {"mode": "endpoint_url"})


async def test_without_a_public_address_no_audience_is_right(rig, fake):
    added = await rig.ana.bridges.add("googlechat", name="bare", settings=fake.settings, api_url=fake.url)
    await rig.ana.secrets.set("bare_service_account", fake.secrets["service_account"])
    fake.webhook_url = rig.server.url + added.bridge.path
    assert [await status_with(fake, fake.google.token(**each)) for each in ({}, {"aud": None})] == [401, 401]
    assert any("--public-url" in each.text for each in await rig.ana.bridges.check("bare"))


async def test_certificates_are_kept_for_their_life_and_follow_a_rollover(rig, fake):
    google, old = fake.google, fake.google.token()
    await asyncio.gather(fake.say(fake.ana, "one"), fake.say(fake.ana, "one"))
    rig.clock.skip(10_000)
    await fake.say(fake.ana, "two")
    assert google.fetches == 1
    google.signing_key = "second"
    await fake.say(fake.ana, "three")
    assert await status_with(fake, old) == 401 and google.fetches == 2
    google.is_down = True
    rig.clock.skip(MAX_AGE_SECONDS * 1000)
    assert await status_with(fake, google.token()) == 503  # Chat may try it again.
    google.is_down = False
    rig.clock.skip(10_000)
    await fake.say(fake.ana, "four")
    assert await rig.said() == ["one", "one", "two", "three", "four"]


@in_each_mode
async def test_a_dialog_keeps_what_was_typed_beside_its_error(rig, mode):
    fake = await rig.connect("googlechat", mode)
    flow = {"name": "ask", "steps": [GATE], "output": {"given": "{{ steps.gate.output.fields }}"}}
    await rig.ana.workflows.publish(json.dumps(flow))
    run, card = await rig.ana.runs.start("ask"), await card_for(fake, fake.ana)
    await fake.press(fake.bo, card, "Approve")
    await fake.submit(fake.bo, {})
    assert len(fake.notices[fake.bo]) == 1 and fake.bo not in fake.dialogs
    await fake.press(fake.ana, card, "Approve")
    await fake.click(fake.ana, "CANCEL_DIALOG", {"parameters": {"data": card.buttons["Reject"]}})
    await fake.press(fake.ana, card, "Approve")
    typed = {"days": "<b>7</b>", "why": "a & b", "urgent": "true", "size": "size100"}
    await fake.submit(fake.ana, typed)
    assert fake.inputs(fake.ana) == typed and "<b>7</b>" in fake.notices[fake.ana][-1]
    await fake.submit(fake.ana, {"days": "7"})
    assert (await rig.ended(run)).output == {"given": typed | {"days": 7, "urgent": True}}
    assert fake.ana not in fake.dialogs and not card.buttons


@in_each_mode
async def test_a_direct_message_and_a_slash_command(rig, mode):
    fake = await rig.connect("googlechat", mode)
    await fake.say(fake.eve, "/link", direct=True)
    answer = await sees(fake, fake.eve, f"This conversation is @{fake.eve}")
    assert (answer.conversation, answer.reply_to) == (f"@{fake.eve}", None)
    event = fake.saying(fake.bo, "", argumentText=" link", slashCommand={"commandId": "1"})
    event["message"]["text"] = "/threadwork link"
    for kind in ("MESSAGE_ACTION", "SLASH_COMMAND"):
        await rig.rest()
        assert not shown(fake, fake.bo)
        await fake.deliver(event | {"appCommandMetadata": {"appCommandId": 1, "appCommandType": kind}})
    await sees(fake, fake.bo, f"This conversation is {fake.group}")


async def test_someone_without_a_direct_message_gets_a_dead_letter(rig, fake):
    await rig.ana.bridges.link(fake.name, "@4040", "general")
    await posts(rig, "hello")
    (letter,) = (await rig.ana.dead_letters.find()).items
    assert "no direct message" in str(letter) and len(fake.posted) == 1


async def test_mentions_chips_and_quotes_come_in(rig, fake):
    people = [
        mention({"name": f"users/{each}", "displayName": "Sam", "type": "HUMAN"}) for each in (1001, 1003)
    ]
    chip = {"type": "RICH_LINK", "richLinkMetadata": {"uri": "https://docs.test/1"}}
    everyone = {"type": "USER_MENTION", "userMention": {"type": "MENTION"}}
    first = await fake.say(fake.bo, "😀 @Samuel @Sam, @Sam @all", annotations=[*people, everyone, chip])
    assert await rig.said() == ["😀 @Samuel @ana, @1003 @all\nhttps://docs.test/1"]
    assert await rig.woken() == ["ana"]
    await fake.say(fake.bo, "yes", quotedMessageMetadata={"name": f"spaces/{fake.group}/messages/{first}"})
    root = (await rig.ana.channels.timeline("general")).items[-2]
    assert len((await rig.ana.channels.timeline("general", thread=root.id)).items) == 2


async def test_a_group_chat_gets_its_replies_outside_threads(rig, fake):
    fake.space_type = "GROUP_CHAT"
    await rig.ana.workflows.publish(ECHO.replace('"}]', '", reply_in_thread: true}]'))
    await fake.say(fake.bo, "one")
    assert (await sees(fake, fake.bo, "Heard one")).reply_to is None


async def test_only_a_member_who_is_named_is_pinged(rig, fake):
    tags = '<users/all> <chat-user data-user="users/all">'
    await posts(rig, f"@bo {tags} `{tags}` https://a.test/~b<users/all>")
    (message,) = fake.posted
    assert message.pings == [fake.bo] and visible(message.text).count(tags) == 2
    assert "https://a.test/~b" in message.text


@pytest.mark.parametrize("tag", ["<users/all>", '<chat-user data-user="users/all">', "<https://a.test|b>"])
def test_a_tag_that_is_cut_between_two_spans_stays_text(tag):
    for at in range(len(tag)):
        assert tag not in markup(Span(tag[:at])) + markup(Span(tag[at:]))
    assert markup(Span("List<int> a_b </p>", code=True)) == "`List<int> a_b </p>`"


async def test_a_file_in_drive_is_named_and_an_upload_keeps_its_odd_name(rig, fake):
    fake.stored["Ck+a/b=="] = b"123"
    upload = {"contentName": "a.txt", "attachmentDataRef": {"resourceName": "Ck+a/b=="}}
    await fake.say(
        fake.bo, "", attachment=[{"contentName": "plan", "driveDataRef": {"driveFileId": "1"}}, upload]
    )
    await sees(fake, fake.bo, "it is in Google Drive")
    assert [each["size"] for each in (await rig.ana.channels.timeline("general")).items[-1].files] == [3]


async def test_what_passes_is_tried_again_and_shows_once(rig, fake):
    fake.google.is_down = True
    await rig.ana.channels.post("general", "one")
    fake.faults = [Refusal(503, "later"), Refusal(409, "aborted"), "lose"]
    await until(lambda: fake.google.grants)
    fake.google.is_down = False
    await rig.rest()
    assert [each.text for each in fake.posted] == ["ana: one"] and not fake.faults
    assert await rig.notices() == []


@pytest.mark.parametrize(
    ("refusal", "waits"),
    [
        ((403, "the API is off", "SERVICE_DISABLED"), True),
        ((404, "Google Chat app not found. Configure it."), True),
        ((403, "This Chat app is not a member of this space."), False),
    ],
    ids=["disabled", "no-app", "no-member"],
)
async def test_a_fault_of_the_project_holds_messages_and_one_of_a_space_does_not(rig, fake, refusal, waits):
    fake.faults = [Refusal(*refusal) for _ in range(1 if waits else 2)]
    await posts(rig, "one")
    letters = (await rig.ana.dead_letters.find()).items
    assert (len(fake.posted), len(letters)) == ((1, 0) if waits else (0, 1))
    assert refusal[1] in str(await until(rig.notices) if waits else letters)


async def test_a_call_that_hangs_holds_up_no_event_and_no_exit(rig, fake):
    fake.faults, before = [answered := asyncio.Event()], {*threading.enumerate()}
    await rig.ana.channels.post("general", "slow")
    await until(lambda: not fake.faults)
    await fake.say(fake.bo, "meanwhile")
    assert await rig.said() == ["slow", "meanwhile"] and not fake.posted
    callers = [each for each in {*threading.enumerate()} - before if "google" in each.name.lower()]
    answered.set()
    assert callers and all(each.daemon for each in callers)
    await sees(fake, fake.bo, "slow")


async def test_a_secret_that_is_no_key_is_named_and_not_shown(rig, fake):
    key = json.loads(fake.google.key_file())
    parts = ("hidden", key["private_key"][:900], ECKey.generate_key().as_pem(private=True).decode())
    for secret in ("hidden words", "{", *(json.dumps(key | {"private_key": each}) for each in parts)):
        await rig.ana.secrets.set("googlechat_service_account", secret)
        (finding,) = await rig.ana.bridges.check(fake.name)
        assert finding.text == (
            "the secret is not a service account's JSON key: send `threadwork secret set` the whole file"
            " on its standard input"
        )


async def test_a_key_and_a_number_from_files_written_on_windows_hold(rig, fake):
    text = json.dumps(json.loads(fake.google.key_file()), indent=2).replace("\n", "\r\n")
    await rig.ana.secrets.set("googlechat_service_account", f"\ufeff{text}\r\n")
    await rig.ana.bridges.add("googlechat", settings={"project_number": f"{PROJECT}\r"})
    failed = [each.text for each in await rig.ana.bridges.check(fake.name) if not each.ok]
    assert failed == ["the webhook needs an https address: give --public-url"]


async def test_the_fake_refuses_what_the_schema_does(fake):
    url, good = f"{fake.url}/v1/spaces/a/messages", {"text": "a", "markupSyntax": "MARKUP_SYNTAX_CHAT"}
    headers = {"Authorization": f"Bearer {fake.google.access_token}"}
    for method, rest, change, words in (
        ("POST", "?requestId=1", {"txet": "a"}, "txet"),
        ("POST", "?requestId=1", {"argumentText": "a"}, "argumentText"),
        ("POST", "?requestId=1", {"text": "a" * 32_000}, "too large"),
        ("POST", "?requestId=1&reply=1", {}, "unknown parameters"),
        ("PUT", "/b?updateMask=text,thread", {}, "can be updated"),
    ):
        async with fake.http.request(method, url + rest, json=good | change, headers=headers) as response:
            assert response.status == 400 and words in fake.violations.pop()
    with pytest.raises(AssertionError):
        fake.shaped(fake.saying(fake.ana, "a", thread_reply=True))
