import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nostr_sdk import Keys

from threadwork.workspace.members import Member
from threadwork.workspace.timeline.mentions import mentioned

NAMES = ["ana", "Ana Lee", "bo", "On Call", "小明", "José", "Groß", "राम", "C++", "bo@corp", "twin", "Twin"]
MEMBERS = [Member(f"id-{n}", name, "person", "member", f"{n:064x}") for n, name in enumerate(NAMES)]


def woken(*pieces):
    return [member.name for member in mentioned(pieces, MEMBERS)]


TEXTS = {
    "@bo, @ANA and @bo.": ["bo", "ana"],
    "@ana lee and @on call": ["Ana Lee", "On Call"],
    "@Ana Leeds": ["ana"],
    "@anabel @ana-bot @ana_bot @ana.smith @ana2 @On @ ana": [],
    "(@ana's) @bo...well": ["ana", "bo"],
    "@ana/@bo": ["ana", "bo"],
    "**@ana** _@bo_ __@On Call__ ~~@C++~~": ["ana", "bo", "On Call", "C++"],
    "me@ana me_@ana josé@ana 7@ana": [],
    "https://social.example/@ana, @bo": ["bo"],
    "@bo@corp": ["bo@corp"],
    "@twin": [],
    "请@小明看一下，@ana也看": ["小明", "ana"],
    "❤\ufe0f@ana": ["ana"],
    "@JOSE\u0301 @GROSS": ["José", "Groß"],
    "@रामा": [],
    "@राम": ["राम"],
    "`@ana` @bo": ["bo"],
    "``a ` @ana`` @bo": ["bo"],
    "```@ana``` @bo": ["bo"],
    "@an`x`a": [],
    "a lone ` and @ana": ["ana"],
    "a lone `\r\n\r\n@ana `": ["ana"],
    "```py\r\n@ana\r\n\r\n`\r\n```\r\n@bo": ["bo"],
    "~~~\n@ana\n~~~\n@bo": ["bo"],
    "````\n```\n@ana\n````\n@bo": ["bo"],
    "```\n@ana```\n@bo": ["bo"],
    "@bo\n```\n@ana": ["bo"],
    "@\x010\x00": [],
}


@pytest.mark.parametrize(("text", "names"), TEXTS.items())
def test_the_authors_text_wakes_by_full_name_outside_code(text, names):
    assert woken(["author", text]) == names


def test_a_workspace_wakes_the_same_members_as_a_list_of_them(workspace, general):
    for name in NAMES[1:]:
        workspace.members.add(name, pubkey=Keys.generate().public_key().to_hex(), now_ms=0)
    for text, names in TEXTS.items():
        shown, members = workspace.timeline.compose(general, [["author", text]])
        assert (shown, [member.name for member in members]) == (text, names)


@pytest.mark.parametrize(
    ("before", "value", "after", "names"),
    [
        ("", "@ana", "", []),
        ("@", "ana", "", []),
        ("", "@", "ana", []),
        ("@an", "", "a", []),
        ("@Ana ", "Lee", "", ["ana"]),
        ("", "`", " @ana `", ["ana"]),
        ("`", "`", " @ana`", []),
        ("", "\n```\n", "\n@ana", ["ana"]),
        ("", "ops", "@ana", []),
        ("", "hello ", "@ana", ["ana"]),
    ],
)
def test_a_value_neither_wakes_nor_changes_the_authors_markup(before, value, after, names):
    assert woken(["author", before], ["value", value], ["author", after]) == names


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["@", "bo", "Lee", "`", "```", "\n", " ", "\x00", "\x01", "https://"])))
def test_no_value_changes_who_is_woken(parts):
    value = ["value", "".join(parts)]
    pieces = [["author", "@ana "], value, ["author", " `@bo"], value, ["author", "` @On Call"], value]
    assert woken(*pieces) == ["ana", "On Call"]


@pytest.mark.parametrize("reference", ["bo", "@BO", "id-2", MEMBERS[2].pubkey])
def test_a_declared_member_is_woken_only_after_the_authors_at_sign(reference):
    member = ["member", reference]
    assert woken(["author", "hi @"], member, ["author", "!"]) == ["bo"]
    assert woken(["author", "hi "], member) == []
    assert woken(["value", "@"], member) == []
    assert woken(["author", "`@"], member, ["author", "`"]) == []


def test_a_namesake_is_woken_by_id_and_not_by_name():
    assert woken(["author", "@"], ["member", "twin"]) == []
    assert woken(["author", "@"], ["member", "id-11"]) == ["Twin"]


def test_a_declared_member_is_shown_by_name(workspace, timeline, general):
    key = Keys.generate().public_key()
    cy = workspace.members.add("Cy Young", pubkey=key.to_hex(), now_ms=0)
    for reference in (cy.id, key.to_bech32(), "@cy young"):
        assert timeline.compose(general, [["author", "@"], ["member", reference]]) == ("@Cy Young", [cy])
    assert timeline.compose(general, [["author", "@"], ["member", "nobody"]]) == ("@nobody", [])


def test_a_closed_channel_wakes_only_its_own_members(workspace, timeline, ana, bo, vault):
    workspace.members.add("Ana", pubkey=Keys.generate().public_key().to_hex(), now_ms=0)
    pieces = [["author", "@ana @bo @"], ["member", bo.id]]
    assert timeline.compose(vault, pieces) == ("@ana @bo @bo", [ana])


def test_a_text_without_an_at_sign_needs_no_store(db, timeline, general):
    db.close()
    assert timeline.compose(general, [["author", "hi "], ["value", "@ana"]]) == ("hi @ana", [])


@pytest.mark.parametrize("unit", ["@", "_", "` ", "\n ", "\u0301\u0316"])
def test_a_mention_is_found_after_a_long_run_of_markup(unit):
    assert woken(["author", unit * 200_000 + "\n\n@ana"]) == ["ana"]
