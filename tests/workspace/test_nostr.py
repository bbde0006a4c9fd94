"""The timeline against nostr-sdk, which shares no code with it."""

import msgspec
import nostr_sdk
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from threadwork.schemas.refusals import RefusedError
from threadwork.workspace.timeline.admission import MAX_SKEW_SECONDS, MAX_TAGS_BYTES, MAX_TEXT_BYTES
from threadwork.workspace.timeline.timeline import Event, Speaker

NOW_SECONDS = 1_900_000_000
NOW_MS = NOW_SECONDS * 1000
KEYS = nostr_sdk.Keys.parse("11" * 32)


def sign(kind, content, *tags, at=NOW_SECONDS):
    builder = nostr_sdk.EventBuilder(nostr_sdk.Kind(kind), content)
    builder = builder.tags([nostr_sdk.Tag.parse(tag) for tag in tags])
    event = builder.custom_created_at(nostr_sdk.Timestamp.from_secs(at)).finalize(KEYS)
    return msgspec.json.decode(event.as_json(), type=Event)


@pytest.fixture
def cy(workspace):
    return workspace.members.add("cy", pubkey=KEYS.public_key().to_hex(), now_ms=0)


@pytest.fixture
def here(general):
    return ["h", general.id]


@pytest.fixture
def reason(timeline, cy):
    def reason(event):
        with pytest.raises(RefusedError) as raised:
            timeline.accept(cy, event, NOW_MS)
        return raised.value.reason

    return reason


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text())
@example("支付 is down 👩\u200d🚒 \u2028\u2029\ufeff\uffff \\u0000 </script>")
@example("".join(map(chr, range(0xA1))))
def test_both_sides_agree_on_the_id_of_any_text(timeline, cy, general, here, text):
    ours = timeline.post(Speaker(cy, "run-1"), general, f"!{text}", NOW_MS, tags=[["alt", text]])
    read = nostr_sdk.Event.from_json(msgspec.json.encode(timeline.get(ours.event.id).event).decode())
    assert read.verify()
    assert read.content() == f"!{text}"

    theirs = sign(9, f"!{text}", here, ["alt", text])
    timeline.accept(cy, theirs, NOW_MS)
    assert timeline.get(theirs.id).event == theirs


def test_an_event_sent_again_is_stored_once_even_much_later(timeline, cy, general, here):
    event = sign(40008, "--- a\n+++ b", here)
    entry = timeline.accept(cy, event, NOW_MS)
    assert timeline.accept(cy, event, NOW_MS + 86_400_000) is None
    assert timeline.read([general.id]) == [entry]


def test_a_workflows_tags_do_not_make_an_event_a_workflows(timeline, ana, cy, here):
    tags = [["buzz:workflow", "true"], ["threadwork:run", "run-1"], ["p", ana.pubkey, "", "owner"]]
    entry = timeline.accept(cy, sign(9, "hi", here, *tags), NOW_MS)
    assert (entry.run, entry.author) == (None, cy.id)


def test_an_altered_event_is_refused(reason, ana, here):
    event = sign(9, "hi", here)
    assert reason(replace(event, content="bye")) == "invalid_id"
    assert reason(replace(event, pubkey=ana.pubkey)) == "wrong_key"
    assert reason(replace(event, tags=[["h", "\udc80"]])) == "invalid_text"
    for signature in (sign(9, "bye", here).sig, "", "z" * 128, event.sig.upper()):
        assert reason(replace(event, sig=signature)) == "invalid_signature"


@pytest.mark.parametrize("direction", [-1, 1])
def test_the_date_must_be_near(timeline, reason, cy, here, direction):
    edge = NOW_SECONDS + direction * MAX_SKEW_SECONDS
    assert timeline.accept(cy, sign(9, "hi", here, at=edge), NOW_MS)
    assert reason(sign(9, "hi", here, at=edge + direction)) == "clock_skew"


def test_tags_are_limited_in_bytes(timeline, reason, cy, here):
    room = MAX_TAGS_BYTES - len(msgspec.json.encode([here, ["alt", ""]]))
    assert timeline.accept(cy, sign(9, "hi", here, ["alt", "x" * room]), NOW_MS)
    assert reason(sign(9, "hi", here, ["alt", "x" * (room + 1)])) == "invalid_tags"


def test_a_signed_event_meets_the_same_rules_as_any_other(timeline, reason, ana, general, vault, here):
    hidden = timeline.post(Speaker(ana), vault, "hi", 0).event.id
    assert reason(sign(46011, "", here)) == "unsupported_kind"
    assert reason(sign(9, " ", here)) == "empty_text"
    assert reason(sign(9, "x" * (MAX_TEXT_BYTES + 1), here)) == "text_too_long"
    assert reason(sign(9, "hi", ["h"])) == "invalid_tags"
    assert reason(sign(9, "hi", here, ["h", vault.id])) == "invalid_tags"
    assert reason(sign(9, "hi", ["h", "nowhere"])) == "unknown_channel"
    assert reason(sign(9, "hi", ["h", vault.id])) == "channel_closed"
    assert reason(sign(9, "hi", here, ["e", hidden, "", "root"])) == "unknown_event"
    assert reason(sign(7, "+", here)) == "invalid_tags"
    assert reason(sign(7, "+", ["e", hidden])) == "channel_closed"
    assert reason(sign(7, "+", here, ["e", hidden])) == "unknown_event"
    assert reason(sign(9002, "", here, ["name", "mine"])) == "invalid_tags"
    assert timeline.read([general.id]) == []


@pytest.mark.parametrize("marker", [["", "root"], ["", "reply"], []])
def test_a_reply_is_read_in_each_convention(timeline, ana, cy, general, here, marker):
    root = timeline.post(Speaker(ana), general, "hi", 0).event.id
    assert timeline.accept(cy, sign(9, "hi", here, ["e", root, *marker]), NOW_MS).root == root


def test_a_reaction_goes_to_the_channel_of_its_last_target_and_wakes_nobody(
    timeline, reason, ana, cy, general
):
    target = timeline.post(Speaker(ana), general, "hi", 0).event.id
    entry = timeline.accept(cy, sign(7, "", ["e", "0" * 64], ["e", target], ["p", ana.pubkey]), NOW_MS)
    assert (entry.channel, entry.event.target, timeline.woken(entry)) == (general.id, target, [])
    assert reason(sign(7, "a whole sentence", ["e", target])) == "unknown_emoji"


def test_a_member_sets_the_topic(workspace, timeline, cy, general, here):
    timeline.accept(cy, sign(9002, "", here, ["topic", "Launch"]), NOW_MS)
    assert workspace.channels.get(general.id).topic == "Launch"


def test_a_signed_message_wakes_by_tag_or_name_within_its_channel(workspace, timeline, ana, bo, cy, vault):
    workspace.channels.join(vault, cy)
    event = sign(9, "@ana @bo @cy", ["h", vault.id], ["p", bo.pubkey], ["p", cy.pubkey], ["p"])
    assert timeline.woken(timeline.accept(cy, event, NOW_MS)) == [cy, ana]
