"""Spans as a text and its entities. No parse mode is set, so no character of the text is markup."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from threadwork.features.bridges.platforms.text import Span, unlinked, utf16_length

_PING = re.compile(r"(?<![A-Za-z0-9_])@(?=\w)")
_USER_LINK = re.compile(r"(?<=tg:)(?=//)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def size(span: Span) -> int:
    return utf16_length(_defused(_shown(span).text))


def render(spans: Iterable[Span]) -> tuple[str, list[dict[str, Any]]]:
    texts, entities, offset = [], [], 0
    for span in map(_shown, spans):
        texts.append(span.text if span.code or span.block else _defused(span.text))
        length = utf16_length(texts[-1])
        entities += [{**look, "offset": offset, "length": length} for look in _looks(span)]
        offset += length
    return "".join(texts), entities


def _shown(span: Span) -> Span:
    return unlinked(span) if span.link and (span.code or span.block or not _is_taken(span.link)) else span


def _is_taken(link: str) -> bool:
    """Telegram refuses a whole message for a link whose host has no dot, or whose port is none."""
    try:
        parts = urlsplit(link)
        return "." in (parts.hostname or "") and parts.port != 0
    except ValueError:
        return False


def _defused(text: str) -> str:
    """Telegram finds `@name` in any text but code, and pings. It may end a span, and its name begin one."""
    text = _USER_LINK.sub(_WORD_JOINER, _PING.sub(f"@{_WORD_JOINER}", text))
    return text + _WORD_JOINER if text.endswith("@") else text


def _looks(span: Span) -> Iterator[dict[str, Any]]:
    if span.code or span.block:  # Code cannot hold another entity, or lie in one.
        yield {"type": "pre" if span.block else "code"}
        return
    for kind, wanted in (("bold", span.bold), ("italic", span.italic), ("strikethrough", span.strike)):
        if wanted:
            yield {"type": kind}
    if span.mention or span.link:
        yield {"type": "text_link", "url": f"tg://user?id={span.mention}" if span.mention else span.link}
