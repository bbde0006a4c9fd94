"""Spans as Discord's Markdown, and what people write in it as plain text."""

import re
from collections.abc import Iterable, Mapping

from threadwork.features.bridges.platforms.text import Span, utf16_length

_GAP = "\u200b"
_SIGN = r"[\\*_~`|<>\[\]()#@:-]|(?<!\D)\.(?!\S)"  # The dot would number a list.
_ADDRESS = r"""https?://(?:[^\s<>()\[\]\\|"`*]|\([\w%-]{0,80}\))+(?<![.,:;!?'])"""
_SIGNS = re.compile(_SIGN)
_ADDRESSES_AND_SIGNS = re.compile(f"({_ADDRESS})|{_SIGN}")
_PLAIN_LABEL = re.compile(r"(?:[^\W_]|[ ,.'!?/#-])+")
_WRITTEN = re.compile(
    r"(?P<code>```.+?```|`[^`]+`)|\\(?P<sign>[^\w\s]|_)|<@!?(?P<user>\d+)>|<a?(?P<emoji>:\w+:)\d+>"
    r"|<(?P<address>https?://[^\s<>]+)>",
    re.DOTALL,
)


def size(span: Span) -> int:
    return utf16_length(_marked(span)) + _has_marks(span)


def render(spans: Iterable[Span]) -> str:
    texts, after_marks = [], False
    for span in spans:
        # Marks that touch would be read as one.
        texts.append(_GAP * (after_marks and _has_marks(span)) + _marked(span))
        after_marks = _has_marks(span)
    return "".join(texts)


def as_plain(content: str, names: Mapping[str, str]) -> str:
    """Without escapes, and with names for the ids of people and emoji."""

    def plain(found: re.Match[str]) -> str:
        if user := found["user"]:
            return f"@{names.get(user, user)}"
        return found["code"] or found["sign"] or found["emoji"] or found["address"]

    return _WRITTEN.sub(plain, content)


def _has_marks(span: Span) -> bool:
    return span.bold or span.italic or span.strike or span.code or span.block


def _marked(span: Span) -> str:
    if span.mention:
        return f"<@{span.mention}>"
    if not (words := span.text.strip()):
        return span.text
    if span.code or span.block:  # A backslash escapes nothing in code, so backticks are kept apart.
        code, fence = span.text.replace("`", f"{_GAP}`{_GAP}"), "``" if "`" in words else "`"
        return f"```\n{code}\n```" if span.block else fence + code + fence
    if not span.link and not _has_marks(span):
        # A bare address stays a link. Backslashes would become part of it, so it goes in brackets.
        return _ADDRESSES_AND_SIGNS.sub(lambda it: f"<{it[1]}>" if it[1] else f"\\{it[0]}", span.text)
    inner = _linked(words, span.link) if span.link else _escaped(words)
    marks = "~~" * span.strike + "**" * span.bold + "*" * span.italic
    before, _, after = span.text.partition(words)  # A mark must touch a word.
    return before + marks + inner + _GAP * (inner[-1] in "*~\\") + marks[::-1] + after


def _linked(label: str, link: str) -> str:
    """Discord takes no escapes in a link's label, so one that would need them stands before its address."""
    address = f"<{link.replace('~', '%7E')}>"
    if label == link:
        return address
    return f"[{label}]({address})" if _PLAIN_LABEL.fullmatch(label) else f"{_escaped(label)} ({address})"


def _escaped(text: str) -> str:
    return _SIGNS.sub(r"\\\g<0>", text)
