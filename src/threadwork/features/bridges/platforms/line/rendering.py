"""A message as one of LINE's message objects: plain text, text with mentions, or a Flex card."""

from typing import Any

from threadwork.features.bridges.platforms.outgoing import Choice, Outgoing
from threadwork.features.bridges.platforms.text import Span, utf16_length

# A bubble's JSON has at most 30 KB. A unit of text can take 6 bytes of it, and a span's looks about 100.
MAX_CARD_TEXT = 2500
_MAX_CARD_SPANS = 100
_MAX_ALT_CHARACTERS = 400
_MENTION_SIZE = 24
"""Room for the placeholder, and for the display name that takes its place."""


def size(span: Span) -> int:
    length = utf16_length(_escaped(_shown(span)))
    return max(length, _MENTION_SIZE) if span.mention else length


def render(message: Outgoing, quote_token: str) -> dict[str, Any]:
    """A card can neither quote nor mention."""
    if message.buttons:
        return _card(message)
    content = _mentioning(message.text) if any(span.mention for span in message.text) else bare(message)
    return content | {"quoteToken": quote_token} if quote_token else content


def bare(message: Outgoing) -> dict[str, Any]:
    """With no mention and no quotation, so that it depends on nothing in the chat."""
    return _card(message) if message.buttons else {"type": "text", "text": _text(message.text)}


def _shown(span: Span) -> str:
    """There are no labelled links, so the address follows its label."""
    return f"{span.text} ({span.link})" if span.link and span.link != span.text else span.text


def _text(spans: list[Span]) -> str:
    return "".join(map(_shown, spans))


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _mentioning(spans: list[Span]) -> dict[str, Any]:
    texts: list[str] = []
    mentions: dict[str, Any] = {}
    for span in spans:
        if span.mention:
            name = f"m{len(mentions)}"
            mentions[name] = {"type": "mention", "mentionee": {"type": "user", "userId": span.mention}}
            texts.append(f"{{{name}}}")
        else:
            texts.append(_escaped(_shown(span)))
    return {"type": "textV2", "text": "".join(texts), "substitution": mentions}


def _card(message: Outgoing) -> dict[str, Any]:
    text = _text(message.text)
    spans = message.text if len(message.text) <= _MAX_CARD_SPANS else [Span(text)]
    body = {"type": "text", "wrap": True, "contents": [*map(_span, spans)]}
    buttons = [*map(_button, message.buttons)]
    return {
        "type": "flex",
        "altText": text.strip()[:_MAX_ALT_CHARACTERS],
        "contents": {
            "type": "bubble",
            "body": {"type": "box", "layout": "vertical", "contents": [body]},
            "footer": {"type": "box", "layout": "vertical", "spacing": "sm", "contents": buttons},
        },
    }


def _span(span: Span) -> dict[str, str]:
    looks = (
        ("weight", "bold", span.bold),
        ("style", "italic", span.italic),
        ("decoration", "line-through", span.strike),
    )
    return {"type": "span", "text": _shown(span), **{name: look for name, look, wanted in looks if wanted}}


def _button(choice: Choice) -> dict[str, Any]:
    # `displayText` shows the press in the chat. Unlike `text`, it does not come back as a message.
    action = {"type": "postback", "label": choice.label, "data": choice.data, "displayText": choice.label}
    style = "primary" if choice.style == "primary" else "secondary"
    return {"type": "button", "style": style, "height": "sm", "action": action}
