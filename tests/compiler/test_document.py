import json

import pytest

from threadwork.compiler.diagnostics import CheckError
from threadwork.compiler.source.document import MAX_FILE_BYTES, load_document


def data(source):
    return load_document(source, "file.yaml").data


def refusal(source):
    with pytest.raises(CheckError) as raised:
        data(source)
    (found,) = raised.value.diagnostics
    return found


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("no", "no"), ("on", "on"), ("True", True), ("false", False), ("~", None), ("", None), ("'1'", "1"),
        ("010", 10), ("0o10", 8), ("0x1F", 31), ("+1", 1), ("1.10", 1.1), ("1e3", 1000.0), ("1_000", "1_000"),
        ("12:30", "12:30"), ("2030-01-07", "2030-01-07"), (".inf", ".inf"), ("1e999", "1e999"),
        ("!!str 5", "5"), ("9" * 5000, "9" * 5000),
    ],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_scalars_follow_the_core_schema(text, value):
    assert repr(data(f"on: {text}")) == repr({"on": value})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings_give_the_same_data(encoding, ending):
    text = "a: |\n  é\n  中\n\t\nb: 😀\n".replace("\n", ending)
    assert data(text.encode(encoding)) == {"a": "é\n中\n", "b": "😀"}


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_json_that_libyaml_refuses_is_read(ensure_ascii):
    value = {"a": ['😀 \u2028 \x7f \\ "', 1.5, None, True, {}], "k" * 2000: "5", "<<": 1}
    text = json.dumps(value, indent="\t", ensure_ascii=ensure_ascii, separators=(",", "\n:"))
    assert data(f"\t{text}\t") == value


def test_a_maps_own_keys_win_over_merged_ones_and_earlier_maps_over_later():
    merged = data("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}")["c"]
    assert merged == {"x": 3, "y": 1, "z": 2}


def test_document_markers_and_empty_files_are_harmless():
    assert data("---\na: 1\n---\n") == {"a": 1}
    assert data("# nothing\n") is None


@pytest.mark.parametrize(
    ("source", "place", "words"),
    [
        ("a: 1\nb: 2\na: 3", (3, 1), "duplicate key 'a' (first on line 1)"),
        ('{"a": 1, "a": 2}', (1, 10), "duplicate key"),
        ("a:\n\t- b", (2, 1), "not tabs"),
        ("- id:\xa0a\n  action: delay", (1, 6), "U+00A0 only looks like a space"),
        ("a: 1\nb:\u3000x\nc: 2", (2, 3), "U+3000 only looks like a space"),
        ("```yaml\na: 1\n```", (1, 1), "Markdown fence"),
        ("to: @ana", (1, 5), "starts with '@' needs quotes"),
        ("text: {{ input.x }} more", (1, 7), "starts with '{{' needs quotes"),
        ("a: {text: hi {{ x }}}", (1, 14), "holds '{{' needs quotes"),
        ("if: !input.urgent", (1, 5), "in quotes"),
        ("if: ! input.urgent", (1, 5), "in quotes"),
        ("a: !!python/object/apply:os.getcwd []", (1, 4), "tag"),
        ("cron: */5 * * * *", (1, 7), "starts with '*' needs quotes"),
        ("text: Note: this", (1, 11), "in quotes"),
        ('a: "open\nb: 1\n', (1, 4), "never closed"),
        ('a: "\\d+"', (1, 5), "single quotes"),
        ("a: 1\nwords\nb: 2", (2, 1), "key: value"),
        ("a: [1, 2\n", (1, 9), "starts on line 1"),
        ("a: &a [*a]", (1, 8), "no anchor"),
        ("a: {<<: 1}", (1, 9), "merges a map"),
        ("? [a]\n: 1", (1, 3), "must be text"),
        ("a: 1\n---\nb: 2", (3, 1), "one document"),
        ("é: \x01", (1, 4), "U+0001"),
        (b"a: 1\nb: caf\xe9", (2, 7), "save it as UTF-8"),
        ("a: \ud800", (1, 4), "save it as UTF-8"),
    ],
    ids=ascii,
)
def test_malformed_text_is_refused_with_its_cause_and_place(source, place, words):
    found = refusal(source)
    assert (found.code, found.line, found.column) == ("yaml", *place)
    assert words in found.message


@pytest.mark.parametrize("leaf", ["1", "a"], ids=["json", "yaml"])
def test_nesting_stops_at_64(leaf):
    assert data("[" * 64 + leaf + "]" * 64)
    assert refusal("[" * 65 + leaf + "]" * 65).code == "limit"
    assert refusal("[" * 1_000_000 + leaf + "]" * 1_000_000).code == "limit"


def test_an_alias_counts_towards_the_nesting_where_it_is_used():
    anchor = "a: &a " + "[" * 60 + "]" * 60
    assert data(anchor + "\nb: [[[*a]]]")
    assert refusal(anchor + "\nb: [[[[*a]]]]").code == "limit"


def test_aliases_that_multiply_are_refused():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert data("\n".join(["l0: &l0 x", *levels[:4]]))
    assert refusal("\n".join(["l0: &l0 x", *levels])).code == "limit"
    assert refusal(f"a: &a {'x' * 1_000_000}\nb: [*a, *a, *a, *a, *a]").code == "limit"


def test_a_file_stops_at_4_mib():
    assert data("a: 1 #".ljust(MAX_FILE_BYTES)) == {"a": 1}
    assert refusal("a: 1 #".ljust(MAX_FILE_BYTES + 1)).code == "limit"


def test_a_path_gives_the_place_of_a_value_or_its_key():
    document = load_document("cases:\n  - name: x\n    wehn: [1]\n", "file.yaml")
    places = [
        document.error("code", "message", "cases", 0, "wehn"),
        document.error("code", "message", "cases", 0, "wehn", at_key=True),
        document.error("code", "message", "cases", 0, "expect"),
    ]
    assert [(found.line, found.column) for found in places] == [(3, 11), (3, 5), (2, 5)]
