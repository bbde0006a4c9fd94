"""What is LINE's own: batches, retry keys, quote tokens, mentions, the quota, and the checks."""

import json

import pytest
from features.bridges.fakes import until
from features.bridges.line.messages import read
from features.bridges.rig import sees, shown
from features.bridges.test_contract import ECHO, ask_to_ship, speak

from threadwork.features.bridges.platforms.line import PLATFORM
from threadwork.features.bridges.platforms.line.rendering import render
from threadwork.features.bridges.platforms.outgoing import Choice, Outgoing
from threadwork.features.bridges.platforms.text import Span, split


@pytest.fixture(params=["bridge-line"])
async def line(rig):
    return await rig.connect("line")


async def faults_found(rig):
    return [each.text for each in await rig.ana.bridges.check("line") if not each.ok]


async def test_the_signature_is_checked_before_the_body_is_read(rig, line):
    assert await line.post(b'{"destination": "U0", "events": []}') == 200  # The console's Verify button.
    for body in (b"", b"[]", b"{}", b'{"events": [1]}', b'{"events": [{}]}'):
        assert await line.post(body, secret="wrong") == 401
        assert await line.post(body) == 422
    assert await line.post(b"\xff", secret="wrong") == 401
    async with line.http.get(line.webhook_url) as unsigned:
        assert unsigned.status == 401


async def test_a_batch_is_taken_in_order_of_time_and_once(rig, line):
    one, two, three, quiet = (line.text(line.bo, text, line.group) for text in ("1", "2", "3", "quiet"))
    one["timestamp"] -= 5000
    place = {"type": "location", "id": "9", "latitude": 35.5, "longitude": 139.5}
    await line.deliver(
        two,
        line.event("join", None, line.group),
        line.event("message", line.bo, line.group, message=place),
        quiet | {"mode": "standby"},
        one,
    )
    await line.deliver(two | {"deliveryContext": {"isRedelivery": True}}, three)
    unknown = [
        line.event("notYetInvented", line.bo, line.group),
        line.event("message", line.bo, line.group, message={"type": "notYetInvented", "id": "8"}),
    ]
    batch = {"events": [*unknown, line.text(line.bo, "4", line.group)]}
    assert await line.post(json.dumps(batch).encode()) == 200
    assert await rig.said() == ["1", "2", "3", "4"]


async def test_a_lost_answer_doubles_nothing_and_the_message_can_still_be_quoted(rig, line):
    line.faults = ["lose", 502]
    assert await speak(rig, line, "one", "two") == ["Note one", "two"]
    assert len(line.pushes) == 4
    first = next(each for each in (await rig.ana.channels.timeline("general")).items if "one" in each.content)
    await rig.ana.channels.post("general", "indeed", reply_to=first.id)
    assert (await sees(line, line.bo, "indeed")).reply_to == line.posted[0].id


async def test_a_reply_whose_quote_token_fails_goes_without_it(rig, line):
    await line.say(line.bo, "anyone?")
    line.quotable.clear()
    (asked,) = (each for each in (await rig.ana.channels.timeline("general")).items if "?" in each.content)
    await rig.ana.channels.post("general", "here", reply_to=asked.id)
    assert (await sees(line, line.bo, "here")).reply_to is None


async def test_a_mention_pings_only_in_the_group_and_braces_stay_text(rig, line):
    await rig.ana.channels.post("general", "@bo {m0} {{x} }")
    pinging = await sees(line, line.bo, "{m0} {{x} }")
    assert pinging.pings == [line.bo]
    line.members.remove(line.bo)
    line.faults = [None, "lose"]
    await rig.ana.channels.post("general", "@bo {gone}")
    await rig.rest()
    (plain,) = shown(line, line.ana, "{gone}")
    assert plain.pings == [] and plain.text.endswith("\n@bo")


async def test_the_card_is_flex_and_a_press_without_a_name_decides_nothing(rig, line):
    run, card = await ask_to_ship(rig, line)
    await rig.rest()
    assert card.marked == ["ship it"]
    assert [each.buttons for each in shown(line, line.bo, "May we")] == [{}]
    await line.deliver(line.event("postback", None, line.group, postback={"data": card.buttons["Approve"]}))
    assert (await rig.ana.runs.get(run.id)).status == "waiting"
    await line.press(line.ana, card, "Approve")
    await rig.ended(run)
    await line.repeat()
    await rig.rest()
    assert not shown(line, line.ana, "already")
    await line.press(line.ana, card, "Reject")
    assert (await sees(line, line.ana, "already answered")).conversation == f"@{line.ana}"


async def test_a_command_is_the_bots_in_private_or_after_its_name(rig, line):
    await line.say(line.bo, "/nonsense")
    await rig.rest()
    assert line.posted == []
    mention = {"mentionees": [{"type": "user", "index": 0, "length": 7, "isSelf": True}]}
    await line.say(line.bo, "@Bot 🧵 /nonsense", mention=mention)
    await line.say(line.bo, "/nonsense", where=f"@{line.bo}")
    await line.say(None, "/link", where=(room := "R" + "2" * 32))
    await rig.rest()
    answers = {each.conversation: each.text for each in line.posted}
    assert "nonsense" in answers[line.group] and "nonsense" in answers[f"@{line.bo}"]
    assert answers[room] == f"This conversation is {room}, and your account is hidden."


async def test_the_mention_of_a_linked_account_wakes_its_member(rig, line):
    mention = {"mentionees": [{"type": "user", "index": 0, "length": 4, "userId": line.ana}]}
    await line.say(line.bo, "@Ann look", mention=mention)
    assert await rig.woken() == ["ana"]


async def test_a_spent_quota_is_told_and_messages_wait_for_more(rig, line):
    await rig.ana.workflows.publish(ECHO)
    line.quota = 3
    await line.say(line.bo, "one")
    await line.say(line.bo, "two")
    (notice,) = await until(rig.notices)
    assert "monthly quota" in notice and [each.text for each in line.posted] == ["Heard one"]
    assert "(3 of 3)" in (await faults_found(rig))[0]
    assert [each.last_failure for each in await rig.ana.endpoints.all()] == ["quota_spent"]
    line.quota = 5000
    rig.clock.skip(3_600_000)
    await sees(line, line.bo, "Heard two")
    await rig.rest()
    assert (await rig.ana.bridges.all())[0].trouble is None
    assert "6 of this month's 5,000" in str(await rig.ana.bridges.check("line"))


async def test_a_wrong_group_id_makes_a_dead_letter_with_the_cause(rig, line):
    await rig.ana.bridges.link("line", "our-group", "general")
    await rig.ana.channels.post("general", "hello")
    await rig.rest()
    (letter,) = (await rig.ana.dead_letters.find()).items
    assert "'to'" in str(letter.attempts) and len(letter.attempts) == 1
    assert shown(line, line.bo, "hello")


async def test_check_names_what_is_wrong_with_the_webhook(rig, line):
    for console, words in (
        (None, f"set the webhook URL to {line.webhook_url}"),
        ({"endpoint": "https://example.com/old"}, "set the webhook URL"),
        ({"active": False}, "turn on 'Use webhook'"),
    ):
        line.console = console
        (fault,) = await faults_found(rig)
        assert words in fault
    line.console, line.secrets["channel_secret"] = {}, "reissued"
    (fault,) = await faults_found(rig)
    assert "the channel secret is wrong" in fault


@pytest.mark.parametrize("width", [1, 25, 2500], ids=lambda width: f"bridge-line-{width}")
def test_the_fullest_card_fits_a_bubble(width):
    spans = [Span("語" * width, bold=True, italic=True, strike=True)] * 2500
    text = split(spans, PLATFORM.capabilities.max_card_text, PLATFORM.measure)[0]
    card = read(render(Outgoing(text, [Choice("語" * 20, "x" * 64, "primary")] * 3), ""))
    assert card["text"] == "語" * 2500


def test_bridge_line_counts_escapes_and_addresses_towards_the_limit():
    spans = [
        Span("{" * 3000),
        *[Span("docs", link="https://example.com/a")] * 300,
        Span("@b", mention="U1"),
        Span("}" * 3000),
    ]
    parts = [read(render(Outgoing(part), "")) for part in split(spans, 5000, PLATFORM.measure)]
    expected = "{" * 3000 + "docs (https://example.com/a)" * 300 + "@Someone" + "}" * 3000
    assert "".join(part["text"] for part in parts) == expected


def test_bridge_line_set_up_names_the_webhook_and_redelivery():
    steps = " ".join(PLATFORM.setup({}, "https://example.com/hook").steps)
    assert "https://example.com/hook" in steps and "Webhook redelivery" in steps
