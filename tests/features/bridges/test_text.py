import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadwork.features.bridges.platforms.markdown import parse
from threadwork.features.bridges.platforms.text import Span, plain, split, utf16_size

TRICKY = st.text("ab \n*_`[]()<>&#@\\😀\ue000\ue0010", max_size=200)


def test_the_authors_markdown_becomes_spans():
    assert parse([("author", "**a *b*** ~~c~~ `d` [e](https://x.test/a) [f](ftp://x.test)")]) == [
        Span("a ", bold=True),
        Span("b", bold=True, italic=True),
        Span(" "),
        Span("c", strike=True),
        Span(" "),
        Span("d", code=True),
        Span(" "),
        Span("e", link="https://x.test/a"),
        Span(" "),
        Span("f"),
    ]


def test_blocks_keep_their_shape():
    spans = parse([("author", "# Plan\n1. a\n2. b\n   - c\n\n> d\n> e\n\n```\n*f*\n```")])
    assert plain(spans) == "Plan\n\n1. a\n2. b\n  • c\n\n│ d\n│ e\n\n*f*"
    assert (spans[0], spans[-1]) == (Span("Plan", bold=True), Span("*f*", block=True))


@pytest.mark.parametrize(
    ("address", "link"), [("https://x.test/a b)|>", "https://x.test/a%20b%29%7C%3E"), ("tg://user?id=1", "")]
)
def test_a_value_may_be_the_web_address_of_the_authors_link(address, link):
    assert parse([("author", "[it]("), ("value", address), ("author", ")")]) == [Span("it", link=link)]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(TRICKY)
def test_a_value_takes_the_authors_look_and_changes_nothing(value):
    pieces = [("author", "**<"), ("value", value), ("author", ">** end")]
    assert parse(pieces) == [Span(f"<{value}>", bold=True), Span(" end")]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.builds(Span, TRICKY, bold=st.booleans()), max_size=5), st.integers(10, 120))
def test_parts_fit_and_lose_only_blanks(spans, limit):
    def measure(span):
        return utf16_size(span) + 4 * span.bold + 4 * span.text.count("&")

    parts = split(spans, limit, measure)
    assert all(sum(map(measure, part)) <= limit and plain(part).strip() for part in parts)
    assert "".join("".join(map(plain, parts)).split()) == "".join(plain(spans).split())


@pytest.mark.parametrize(("length", "parts"), [(100, 1), (101, 2)])
def test_a_text_is_split_only_past_the_limit(length, parts):
    assert len(split([Span("x" * length)], 100, utf16_size)) == parts
