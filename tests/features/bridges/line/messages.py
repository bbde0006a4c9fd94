"""Reads LINE's message objects as its app would show them, and holds them to the documented limits."""

import json
import re


class Broken(Exception):
    """A request that the documents or the SDK's models rule out."""


def require(holds, description):
    if not holds:
        raise Broken(description)


def validated(model, body):
    """The models drop what they do not know, so the body must also survive the way back."""
    try:
        parsed = model.from_dict(body)
    except ValueError as error:
        raise Broken(str(error)) from None
    require(parsed.to_dict() == body, f"unknown or missing fields in {body}")
    return body


def units(text):
    return len(text.encode("utf-16-le")) // 2


def read(message):
    if message["type"] == "flex":
        return _flex(message)
    require(message["text"].strip() and units(message["text"]) <= 5000, "the text is empty or too long")
    return _substituted(message) if message["type"] == "textV2" else {"text": message["text"]}


def _substituted(message):
    pings = []

    def substitute(match):
        if match[0] in ("{{", "}}"):
            return match[0][0]
        require(match[1] in message["substitution"], f"{match[0]} is unpaired or has no substitution")
        pings.append(message["substitution"][match[1]]["mentionee"].get("userId", "@All"))
        return "@Someone"

    text = re.sub(r"\{\{|\}\}|\{(\w{1,20})\}|[{}]", substitute, message["text"], flags=re.ASCII)
    require(len(pings) <= 20, "too many mentions")
    return {"text": text, "pings": pings}


def _flex(message):
    bubble = message["contents"]
    require(0 < units(message["altText"]) <= 1500, "altText is empty or too long")
    require(len(json.dumps(bubble)) <= 30_000, "the bubble is too large")
    spans = [span for text in bubble["body"]["contents"] for span in text["contents"]]
    require(all(span["text"] for span in spans), "a span is empty")
    actions = [button["action"] for button in bubble["footer"]["contents"]]
    for action in actions:
        require(action["type"] == "postback" and "text" not in action, "a press would come back as a message")
        require(0 < len(action["label"]) <= 40 and 0 < len(action["data"]) <= 300, "a bad label or data")
    return {
        "text": "".join(span["text"] for span in spans),
        "buttons": {action["label"]: action["data"] for action in actions},
        "marked": [span["text"] for span in spans if span.keys() & {"weight", "style", "decoration"}],
    }
