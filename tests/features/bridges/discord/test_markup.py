import random

import pytest
from features.bridges.discord.reading import read

from threadwork.features.bridges.platforms.discord.markup import render, size
from threadwork.features.bridges.platforms.text import Span, plain, split, utf16_length

ADDRESS = "https://example.com/a_b"
PIECES = [*"*_~`|\\<>[]()#-.:@ \n1a😀", "**", "~~", "```", "1. ", "<@1>", ":ship:", "@here", ADDRESS]


@pytest.mark.parametrize(
    ("span", "written"),
    [
        (Span(" a ", bold=True, italic=True), " ***a*** "),
        (Span(f"See {ADDRESS}_(c)."), f"See <{ADDRESS}_(c)>."),
        (Span("the docs", link=ADDRESS), f"[the docs](<{ADDRESS}>)"),
        (Span("a](x)", link=ADDRESS), f"a\\]\\(x\\) (<{ADDRESS}>)"),
        (Span("a_b", code=True), "`a_b`"),
        (Span("py\nx", block=True), "```\npy\nx\n```"),
    ],
)
def test_looks_become_markdown(span, written):
    assert render([span]) == written


def test_any_text_is_shown_as_it_is_and_fits_its_measure():
    chance = random.Random(8)
    for _ in range(1000):
        spans = []
        for look in chance.choices(["", "", "bold", "italic", "strike", "code"], k=3):
            text = "".join(chance.choices(PIECES, k=chance.randint(1, 6)))
            spans.append(Span(text, **({look: True} if look else {})))
        marked = []
        assert read(render(spans), marked).replace("\u200b", "") == plain(spans), spans
        assert len(marked) == sum(span != Span(span.text) and bool(span.text.strip()) for span in spans), (
            spans
        )
        assert all(utf16_length(render(part)) <= 40 for part in split(spans, 40, size)), spans
