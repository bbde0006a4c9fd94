"""Markdown, parsed once for all platforms.

The parser never sees substituted text: a marker stands in for each value, which goes back in afterwards.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

import msgspec
from markdown_it import MarkdownIt
from markdown_it.token import Token

from threadwork.features.bridges.platforms.text import Span

MAX_PARSED_CHARACTERS = 20_000
"""Of the author's own text. Parsing is slow on the worst input, so a longer text goes as it is."""

_MARKER = re.compile("\ue000([0-9]{1,9})\ue001")
_MARKER_SIGN = re.compile("[\ue000\ue001]")
_WEB = re.compile(r"https?://[^/\s]", re.IGNORECASE)
_LOOKS = {"strong": "bold", "em": "italic", "s": "strike"}


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url


_PARSER = _Parser("commonmark", {"html": False}).enable("strikethrough").disable(["reference", "image"])


def parse(pieces: Sequence[Sequence[str]]) -> list[Span]:
    """Pieces are `[origin, text]`, and only those of the origin `author` are Markdown."""
    values: list[str] = []

    def marker(value: str) -> str:
        values.append(value)
        return f"\ue000{len(values) - 1}\ue001"

    def filled(text: str) -> str:
        return _MARKER.sub(lambda found: "".join(values[int(found[1]) : int(found[1]) + 1]), text)

    source = "".join(
        _MARKER_SIGN.sub(lambda sign: marker(sign[0]), text) if origin == "author" else marker(text)
        for origin, text in pieces
    )
    spans = [Span(source)] if len(source) > MAX_PARSED_CHARACTERS else _blocks(_PARSER.parse(source))
    joined = (
        msgspec.structs.replace(
            look, text=filled("".join(span.text for span in alike)), link=_address(filled(look.link))
        )
        for look, alike in groupby(spans, lambda span: msgspec.structs.replace(span, text=""))
    )
    return [span for span in joined if span.text]


def _address(link: str) -> str:
    return quote(link, safe="%/:?#@!$&'+,;=", errors="replace") if _WEB.match(link) else ""


def _blocks(tokens: Sequence[Token]) -> Iterator[Span]:
    """Headings become bold, and lists and quotations get a sign before each line."""
    gap, sign, quotes, lists, heading = "", "", 0, 0, False
    for token in tokens:
        if token.type == "blockquote_open" or token.type == "blockquote_close":
            quotes += token.nesting
        elif token.tag in ("ul", "ol"):
            lists += token.nesting
            gap = gap if lists or not gap else "\n\n"
        elif token.type == "list_item_open":
            sign = "  " * (lists - 1) + (f"{token.info}. " if token.info else "• ")
        elif token.type.startswith("heading"):
            heading = token.nesting > 0
        elif token.type in ("inline", "fence", "code_block", "hr"):
            yield Span(gap + "│ " * quotes + sign)
            if token.type == "inline":
                yield from _inline(token.children or (), heading, "\n" + "│ " * quotes)
            else:
                yield Span("———") if token.type == "hr" else Span(token.content.rstrip("\n"), block=True)
            gap, sign = "\n" if lists else "\n\n", ""


def _inline(tokens: Sequence[Token], bold: bool, new_line: str) -> Iterator[Span]:
    depth, link = Counter(bold=int(bold)), ""
    for token in tokens:
        if token.tag in _LOOKS:
            depth[_LOOKS[token.tag]] += token.nesting
        elif token.tag == "a":
            link = str(token.attrs.get("href", ""))
        else:
            text = new_line if token.tag == "br" else token.content
            looks = depth["bold"] > 0, depth["italic"] > 0, depth["strike"] > 0
            yield Span(text, *looks, code=token.type == "code_inline", link=link)
