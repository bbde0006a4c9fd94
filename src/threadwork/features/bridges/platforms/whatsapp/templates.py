"""What reaches a person outside the window. Meta approves the labels too, so each set has its template."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

MAX_TEXT = 900
MAX_WORDING = 1024 - MAX_TEXT
"""What a body has left for its own words."""

_BODIES = {
    (): "There is a new message in your team's channel:\n\n{{1}}\n\nReply here to answer it.",
    ("Approve", "Reject"): "A workflow of your team needs your approval:\n\n{{1}}\n\nPlease decide below.",
    ("Answer",): "A workflow of your team has a question for you:\n\n{{1}}\n\nPlease answer below.",
}
LABELS = tuple(_BODIES)


def name(settings: Mapping[str, str], labels: Sequence[str]) -> str:
    return "_".join([settings["template_prefix"], *map(str.lower, labels or ["message"])])


def manifest(settings: Mapping[str, str]) -> str:
    """Each is the body of a POST to the account's `message_templates`."""
    return json.dumps([_definition(settings, labels) for labels in LABELS], indent=2)


def _definition(settings: Mapping[str, str], labels: tuple[str, ...]) -> dict[str, Any]:
    example = {"body_text": [["Release 2.4 is ready to deploy."]]}
    body = {"type": "BODY", "text": _BODIES[labels], "example": example}
    buttons = {"type": "BUTTONS", "buttons": [{"type": "QUICK_REPLY", "text": label} for label in labels]}
    return {
        "name": name(settings, labels),
        "language": settings["template_language"],
        "category": "UTILITY",
        "components": [body, buttons] if labels else [body],
    }
