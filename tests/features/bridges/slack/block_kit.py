"""Blocks and views, checked against the SDK's models and read as a person would see them."""

import re

KINDS = {"text": "Text", "link": "Link", "user": "User"}


def _model(kind, fields):
    """The SDK drops what it does not know, so only a valid object comes back the same."""
    from slack_sdk.models.blocks import RichTextElementParts

    model = getattr(RichTextElementParts, KINDS[kind])
    return model(**{name: value for name, value in fields.items() if name != "type"}).to_dict()


def check_blocks(blocks):
    from slack_sdk.models.blocks import Block

    assert 0 < len(blocks) <= 50 and [Block.parse(block).to_dict() for block in blocks] == blocks


def check_view(view):
    from slack_sdk.models.views import View

    assert View(**view).to_dict() == view
    names = [block["block_id"] for block in view["blocks"]]
    assert len(set(names)) == len(names)
    for block in view["blocks"]:
        element = block["element"]
        assert len(element.get("initial_value", "")) <= 3000
        assert "initial_option" not in element or element["initial_option"] in element["options"]


def read(call):
    """The fields of a `Posted`."""
    check_blocks(call["blocks"])
    rich, *actions = call["blocks"]
    assert rich["type"] == "rich_text" and rich["elements"], "this fake reads no mrkdwn"
    paragraphs, pings, marked = [], [], []
    for paragraph in rich["elements"]:
        assert paragraph["elements"]
        for element in paragraph["elements"]:
            assert _model(element["type"], element) == element and element.get("text") != ""
            if element["type"] == "user":
                pings.append(element["user_id"])
            elif "style" in element or "url" in element or paragraph["type"] == "rich_text_preformatted":
                marked.append(element["text"])
        paragraphs.append(
            "".join(each.get("text") or f"@{each['user_id']}" for each in paragraph["elements"])
        )
    # The text of the notification pings too.
    pings += re.findall(r"<[@!]([^>|]+)", call["text"])
    if call.get("parse") != "none" or call.get("link_names"):
        pings += re.findall(r"@\w+", call["text"])
    buttons = [button for block in actions for button in block["elements"]]
    assert len({button["action_id"] for button in buttons}) == len(buttons)
    return {
        "text": "\n".join(paragraphs),
        "buttons": {button["text"]["text"]: button["value"] for button in buttons},
        "pings": [*dict.fromkeys(pings)],
        "marked": marked,
    }
