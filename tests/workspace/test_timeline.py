import pytest

from threadwork.errors import ForbiddenError, InvalidError, NotFoundError
from threadwork.schemas.refusals import RefusedError
from threadwork.workspace.timeline.admission import MAX_TEXT_BYTES, MAX_TOPIC_BYTES
from threadwork.workspace.timeline.timeline import Speaker


def refusal(act, *arguments, **options):
    with pytest.raises(RefusedError) as raised:
        act(*arguments, **options)
    [family] = [
        kind for kind in (InvalidError, ForbiddenError, NotFoundError) if isinstance(raised.value, kind)
    ]
    assert raised.value.code == family.code
    return raised.value.code, raised.value.reason


def test_a_workflows_message_names_its_owner_run_and_effect(workspace, timeline, ana, bo, general):
    speaker = Speaker(ana, run="run-1", unique="effect-1", depth=3)
    entry = timeline.post(speaker, general, "hi", 12_999, mentions=[bo, bo], notify=False)
    assert (entry.event.kind, entry.event.pubkey, entry.event.created_at) == (9, workspace.pubkey, 12)
    assert entry.event.tags == [
        ["h", general.id],
        ["p", ana.pubkey, "", "owner"],
        ["buzz:workflow", "true"],
        ["threadwork:run", "run-1"],
        ["threadwork:unique", "effect-1"],
        ["p", bo.pubkey],
        ["buzz:workflow-notify", "false"],
    ]
    assert (entry.channel, entry.author, entry.run, entry.depth) == (general.id, ana.id, "run-1", 3)
    assert timeline.get(entry.event.id.upper()) == entry
    assert timeline.woken(entry) == [bo]


def test_a_members_message_is_attributed_to_them(timeline, bo, general):
    entry = timeline.post(Speaker(bo), general, "hi", 0)
    assert ["p", bo.pubkey, "", "author"] in entry.event.tags
    assert (entry.author, entry.run, entry.event.values("buzz:workflow")) == (bo.id, None, [])


@pytest.mark.parametrize("run", [None, "run-1"])
def test_the_speaker_is_woken_only_if_mentioned(timeline, ana, general, run):
    assert timeline.woken(timeline.post(Speaker(ana, run), general, "hi", 0)) == []
    assert timeline.woken(timeline.post(Speaker(ana, run), general, "hi", 0, mentions=[ana])) == [ana]


@pytest.mark.parametrize("run", [None, "run-1"])
def test_two_identical_messages_in_one_second_are_two_events(timeline, ana, general, run):
    entries = [timeline.post(Speaker(ana, run), general, "same", 0) for _ in range(2)]
    assert entries[0].event.id != entries[1].event.id
    assert timeline.read([general.id]) == entries


def test_a_reply_joins_the_thread_of_its_parent(timeline, ana, general):
    def post(parent):
        return timeline.post(Speaker(ana), general, "hi", 0, reply_to=parent and parent.event.id)

    first = post(None)
    direct = post(first)
    nested = post(direct)
    root = first.event.id
    assert [entry.root for entry in (first, direct, nested, post(nested))] == [None, root, root, root]
    assert [tag for tag in direct.event.tags if tag[0] == "e"] == [["e", root, "", "reply"]]
    assert nested.event.tags[-2:] == [["e", root, "", "root"], ["e", direct.event.id, "", "reply"]]


def test_a_reply_needs_a_parent_in_its_own_channel(timeline, ana, general, vault):
    elsewhere = timeline.post(Speaker(ana), vault, "hi", 0).event.id
    for parent in (elsewhere, "0" * 64, "", "\udc80"):
        refused = refusal(timeline.post, Speaker(ana), general, "hi", 0, reply_to=parent)
        assert refused == ("not_found", "unknown_event")


@pytest.mark.parametrize(
    ("text", "reason"), [("", "empty_text"), (" \r\n\u3000", "empty_text"), ("a\udc80", "invalid_text")]
)
def test_what_is_not_text_is_refused(timeline, ana, general, text, reason):
    assert refusal(timeline.post, Speaker(ana), general, text, 0) == ("invalid", reason)


def test_text_is_limited_in_bytes(timeline, ana, general):
    longest = "é" * (MAX_TEXT_BYTES // 2)
    assert timeline.post(Speaker(ana), general, longest, 0).event.content == longest
    assert refusal(timeline.post, Speaker(ana), general, longest + "!", 0) == ("invalid", "text_too_long")


@pytest.mark.parametrize("reason", ["channel_archived", "channel_closed", "member_removed"])
def test_every_write_checks_the_rights_that_hold_now(workspace, timeline, bo, vault, reason):
    workspace.channels.join(vault, bo)
    speaker = Speaker(bo, "run-1")
    entry = timeline.post(speaker, vault, "hi", 0)
    {
        "channel_archived": lambda: workspace.channels.archive(vault),
        "channel_closed": lambda: workspace.channels.leave(vault, bo),
        "member_removed": lambda: workspace.members.remove(bo),
    }[reason]()
    assert refusal(timeline.post, speaker, vault, "hi", 0) == ("forbidden", reason)
    assert refusal(timeline.react, speaker, entry.event.id, "eyes", 0) == ("forbidden", reason)
    assert refusal(timeline.set_topic, speaker, vault, "hi", 0) == ("forbidden", reason)
    assert timeline.read([vault.id]) == [entry]
    assert timeline.announce(speaker, vault.id, 46006, "", 0).number > entry.number


def test_a_channel_out_of_the_archive_takes_messages_again(workspace, timeline, ana, general):
    archived = workspace.channels.archive(general)
    workspace.channels.archive(general, archived=False)
    assert timeline.post(Speaker(ana), archived, "back", 0).channel == general.id


def test_a_reaction_holds_the_character_and_points_to_its_target(timeline, ana, general):
    target = timeline.post(Speaker(ana), general, "hi", 0).event.id
    for emoji, content in {"eyes": "👀", "👍🏽": "👍🏽", ":ShipIt:": ":ShipIt:", "+": "+"}.items():
        entry = timeline.react(Speaker(ana), target, emoji, 0)
        assert (entry.event.kind, entry.event.content, entry.event.target) == (7, content, target)
        assert (entry.channel, entry.root) == (general.id, None)
    assert refusal(timeline.react, Speaker(ana), target, "eyse", 0) == ("invalid", "unknown_emoji")
    assert refusal(timeline.react, Speaker(ana), "", "eyes", 0) == ("not_found", "unknown_event")


def test_a_topic_is_set_limited_and_cleared(workspace, timeline, ana, general):
    for topic in ("x" * MAX_TOPIC_BYTES, ""):
        event = timeline.set_topic(Speaker(ana), general, topic, 0).event
        assert (event.kind, event.values("topic")) == (9002, [topic])
        assert workspace.channels.get(general.id).topic == topic
    too_long = "x" * (MAX_TOPIC_BYTES + 1)
    assert refusal(timeline.set_topic, Speaker(ana), general, too_long, 0) == ("invalid", "text_too_long")


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({}, "123456"),
        ({"after": 2, "before": 5}, "34"),
        ({"limit": 2}, "12"),
        ({"limit": 2, "newest": True}, "56"),
        ({"limit": 2, "newest": True, "before": 5}, "34"),
        ({"kinds": [9], "limit": 3}, "124"),
        ({"kinds": []}, ""),
        ({"limit": 0}, ""),
    ],
)
def test_channels_are_read_in_pages_oldest_first(timeline, ana, general, vault, options, texts):
    for number in range(1, 7):
        channel = general if number % 2 else vault
        timeline.announce(Speaker(ana), channel.id, 9 if number % 3 else 46001, str(number), 0)
    assert "".join(entry.event.content for entry in timeline.read([general.id, vault.id], **options)) == texts
    assert {entry.channel for entry in timeline.read([vault.id], **options)} <= {vault.id}
    assert timeline.read([], **options) == []
