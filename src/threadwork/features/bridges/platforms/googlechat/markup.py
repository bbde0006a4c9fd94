"""Spans in Chat's own syntax. It has no escapes, so what would be markup goes between spaces of no width."""

import re

from threadwork.features.bridges.platforms.text import Span, unlinked

_IN_CODE = re.compile(r"(`|<(?=chat-|[\w.-]+[/:|]|[\w.-]*$))")
"""Only what could end the code, ping or link: code is copied, and the spaces go with it."""
_IN_PROSE = re.compile(r"https?://[^\s<`*]+|(`|<(?!\s)|(?<![^\W_])[*_~]|^>|^ *-(?= ))", re.MULTILINE)
"""An address is left whole."""


def markup(span: Span) -> str:
    if span.mention:
        return f"<users/{span.mention}>"
    if span.link and not re.search(r"[<>|\n]", span.text + span.link):
        return f"<{span.link}|{_defused(span.text, _IN_PROSE)}>"
    text = _defused(unlinked(span).text, _IN_CODE if span.code or span.block else _IN_PROSE)
    if span.block:
        return f"```\n{text}\n```"
    looks = (("*", span.bold), ("_", span.italic), ("~", span.strike), ("`", span.code))
    marks = "".join(mark for mark, wanted in looks if wanted)
    return re.sub(r"\S(?:.*\S)?", lambda line: marks + line[0] + marks[::-1], text) if marks else text


def _defused(text: str, pattern: re.Pattern[str]) -> str:
    return pattern.sub(lambda found: f"\u200b{found[1]}\u200b" if found[1] else found[0], text)
