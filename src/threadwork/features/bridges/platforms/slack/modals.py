"""A form as a modal. Each question's block has the question's name, which is how errors find it."""

from typing import Any

from threadwork.features.bridges.platforms.outgoing import Question, Questions
from threadwork.features.bridges.platforms.slack.rendering import plain_text, shorten

ANSWER = "answer"
"""The `action_id` of every input."""

_MAX_TITLE = 24
_MAX_HINT = 2000
_MAX_INPUT = 3000
_MAX_OPTIONS = 100
_MAX_OPTION = 75


def modal(form: Questions, metadata: str) -> dict[str, Any]:
    return {
        "type": "modal",
        "callback_id": form.data,
        "private_metadata": metadata,
        "title": plain_text(shorten(form.title, _MAX_TITLE)),
        "submit": plain_text("Send"),
        "close": plain_text("Cancel"),
        "blocks": [_block(question) for question in form.questions],
    }


def _block(question: Question) -> dict[str, Any]:
    block = {
        "type": "input",
        "block_id": question.name,
        "label": plain_text(question.name),
        # A default that is too long to show still applies to an input left empty.
        "optional": not question.required or len(question.default) > _MAX_INPUT,
        "element": {"action_id": ANSWER, **(_menu(question) or _text_box(question))},
    }
    return block | ({"hint": plain_text(shorten(question.hint, _MAX_HINT))} if question.hint else {})


def _menu(question: Question) -> dict[str, Any] | None:
    """None for choices that a menu cannot hold: they are typed."""
    choices = question.choices
    if not 0 < len(choices) <= _MAX_OPTIONS or not all(0 < len(each) <= _MAX_OPTION for each in choices):
        return None
    options = {choice: {"text": plain_text(choice), "value": choice} for choice in choices}
    initial = {"initial_option": options[question.default]} if question.default in options else {}
    return {"type": "static_select", "options": [*options.values()], **initial}


def _text_box(question: Question) -> dict[str, Any]:
    initial = {"initial_value": question.default} if 0 < len(question.default) <= _MAX_INPUT else {}
    return {"type": "plain_text_input", "multiline": True, **initial}
