"""Spans in WhatsApp's markup. It has no escape, so a sign that is text is set between word joiners."""

import re
from collections.abc import Sequence

from threadwork.features.bridges.platforms.text import Span, utf16_length

_WORD_JOINER = "\u2060"
_SIGN = re.compile(r"[*~`]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
"""An underscore inside a word is no markup, and names are copied, so it is left alone."""
_ADDRESS = re.compile(r"(https?://[^\s*`]+)")
_LIST_OR_QUOTATION = re.compile(r"^(?=>|(?:-|[0-9]+\.)(?:\s|$))", re.MULTILINE)
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_GAP = re.compile(r"\s{5,}|\s{0,4}[\r\n\t]\s*")
_TOUCHING = re.compile(rf"[\w*~`{_WORD_JOINER}]")


def size(span: Span) -> int:
    return utf16_length(max(_written(span, marked=True), _written(span, marked=False), key=len))


def render(spans: Sequence[Span]) -> str:
    """A mark that touches a letter or another mark would be shown as it is, so such a span goes plain."""
    text = ""
    for span, following in zip(spans, [*spans[1:], Span("")], strict=True):
        before = not span.text[:1].isspace() and _TOUCHING.match(text[-1:])
        after = not span.text[-1:].isspace() and _TOUCHING.match(following.text)
        text += _written(span, marked=not (before or after))
    return text


def on_one_line(text: str) -> str:
    """A template's parameter may hold no line break, tab or run of over four spaces."""
    return _GAP.sub(" ", text).strip()


def _written(span: Span, *, marked: bool) -> str:
    if span.link and span.link == span.text:
        return _encoded(span.link)
    address = f" ({_encoded(span.link)})" if span.link else ""
    if marked and (span.code or span.block) and "`" not in span.text:
        return (f"```{span.text}```" if span.block else _each_line(span.text, "`")) + address
    marks = "*" * span.bold + "_" * span.italic + "~" * span.strike if marked else ""
    return _each_line(_defused(span.text), marks) + address


def _each_line(text: str, marks: str) -> str:
    """A mark holds within a line, and only next to a character that is no space."""
    return _LINE.sub(lambda line: f"{marks}{line[0]}{marks[::-1]}", text)


def _defused(text: str) -> str:
    pieces = _ADDRESS.split(_LIST_OR_QUOTATION.sub(_WORD_JOINER, text))
    return "".join(
        _encoded(piece) if index % 2 else _SIGN.sub(rf"{_WORD_JOINER}\g<0>{_WORD_JOINER}", piece)
        for index, piece in enumerate(pieces)
    )


def _encoded(address: str) -> str:
    """A word joiner would break it."""
    return _SIGN.sub(lambda sign: f"%{ord(sign[0]):X}", address)
