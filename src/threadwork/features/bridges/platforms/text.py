"""Text with its looks and no markup, and how it is cut to a platform's limit."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import TypeAlias

import msgspec


class Span(msgspec.Struct, frozen=True, omit_defaults=True):
    text: str
    """To be shown exactly so: a bridge escapes all of it."""
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    block: bool = False
    """A block of code, on lines of its own."""
    link: str = ""
    """An http or https address, percent-encoded."""
    mention: str = ""
    """The account to ping."""


Measure: TypeAlias = Callable[[Span], int]


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def utf16_size(span: Span) -> int:
    return utf16_length(span.text)


def plain(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans)


def unlinked(span: Span) -> Span:
    """With its address as text."""
    text = f"{span.text} ({span.link})" if span.link not in ("", span.text) else span.text
    return msgspec.structs.replace(span, text=text, link="")


def split(spans: Iterable[Span], limit: int, measure: Measure) -> list[list[Span]]:
    """Cuts at a line's end or a space where one is near. No part is blank, and no other text is lost."""
    parts: list[list[Span]] = [[]]
    room = limit
    for span in spans:
        if span.link and measure(_with(span, "x")) > limit // 2:
            span = unlinked(span)
        start = 0
        while start < len(span.text):
            head = _head(span, span.text[start : start + room + 1], room, measure, may_wait=room < limit)
            if head:
                parts[-1].append(_with(span, head))
                room -= measure(parts[-1][-1])
            start += len(head)
            if start < len(span.text):
                parts.append([])
                room = limit
    return [part for part in parts if plain(part).strip()]


def _head(span: Span, text: str, room: int, measure: Measure, *, may_wait: bool) -> str:
    """As much as goes into this part. A word that does not fit may wait for the next."""
    if measure(_with(span, text)) <= room:
        return text
    if span.mention and may_wait:
        return ""
    fits = bisect_right(range(1, len(text)), room, key=lambda end: measure(_with(span, text[:end])))
    for gap in "\n ":
        if (at := text.rfind(gap, fits // 2, fits)) >= 0:
            return text[: at + 1]
    return "" if may_wait and fits < _LONGEST_WORD else text[: max(fits, 1)]


def _with(span: Span, text: str) -> Span:
    return msgspec.structs.replace(span, text=text)


_LONGEST_WORD = 80
