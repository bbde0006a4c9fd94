"""Spans as Block Kit's rich text, in which no character is markup. Slack's mrkdwn has no escape for `*`."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from typing import Any

from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.text import Span

MAX_TEXT = 4000
"""What `chat.update` takes as `text`."""

# Slack also refuses blocks past an unpublished total, reported as about 13,000 characters.
# At this price for each span, a message of many short ones stays below it.
_ELEMENT_SIZE = 30
_STYLES = ("bold", "italic", "strike", "code")


def size(span: Span) -> int:
    """In bytes, which are never fewer than characters, however Slack counts those."""
    return len(_notification(span).encode("utf-8", "surrogatepass")) + len(span.link) + _ELEMENT_SIZE


def content(message: Outgoing) -> dict[str, Any]:
    """The arguments that a post, an edit and a private notice share. `text` is for notifications."""
    blocks: list[dict[str, Any]] = [{"type": "rich_text", "elements": [*_paragraphs(message.text)]}]
    if message.buttons:
        buttons = [
            {
                "type": "button",
                "action_id": f"choice-{number}",
                "text": plain_text(choice.label),
                "value": choice.data,
                "style": choice.style,
            }
            for number, choice in enumerate(message.buttons)
        ]
        blocks.append({"type": "actions", "elements": buttons})
    return {"blocks": blocks, "text": "".join(map(_notification, message.text)), "parse": "none"}


def plain_text(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _notification(span: Span) -> str:
    return f"<@{span.mention}>" if span.mention else escape(span.text, quote=False)


def _paragraphs(spans: Sequence[Span]) -> Iterator[dict[str, Any]]:
    runs = [(is_code, [*run]) for is_code, run in groupby(spans, lambda span: span.block)]
    for number, (is_code, run) in enumerate(runs):
        texts = [span.text for span in run]
        if not is_code:  # A block of code brings its own line breaks.
            texts[0] = texts[0].removeprefix("\n" if number > 0 else "")
            texts[-1] = texts[-1].removesuffix("\n" if number < len(runs) - 1 else "")
        if elements := [_element(span, text) for span, text in zip(run, texts, strict=True) if text]:
            yield {"type": "rich_text_preformatted" if is_code else "rich_text_section", "elements": elements}


def _element(span: Span, text: str) -> dict[str, Any]:
    if span.mention:
        return {"type": "user", "user_id": span.mention}
    element: dict[str, Any] = {"type": "link", "url": span.link} if span.link else {"type": "text"}
    if style := {name: True for name in _STYLES if getattr(span, name)}:
        element["style"] = style
    return element | {"text": text}
