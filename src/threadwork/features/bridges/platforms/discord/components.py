"""Messages and modals in Components V2."""

from typing import Any, TypeAlias

from threadwork.features.bridges.platforms.discord.markup import render, size
from threadwork.features.bridges.platforms.outgoing import Outgoing, Question, Questions
from threadwork.features.bridges.platforms.text import Span, split, utf16_length

Payload: TypeAlias = dict[str, Any]

EPHEMERAL, SILENT, _COMPONENTS_V2 = 1 << 6, 1 << 12, 1 << 15
_ROW, _BUTTON, _SELECT, _TEXT_INPUT, _TEXT, _CONTAINER, _LABEL = 1, 2, 3, 4, 10, 17, 18
_BUTTON_STYLES = {"primary": 1, "danger": 4}
_PARAGRAPH = 2
_MAX_TEXT, _MAX_LABEL, _MAX_DESCRIPTION, _MAX_OPTION, _MAX_OPTIONS = 4000, 45, 100, 100, 25


def message(outgoing: Outgoing, flags: int = 0) -> Payload:
    parts: list[Payload] = [{"type": _TEXT, "content": render(outgoing.text)}]
    if outgoing.buttons:
        row = [
            {
                "type": _BUTTON,
                "style": _BUTTON_STYLES[each.style],
                "label": each.label,
                "custom_id": each.data,
            }
            for each in outgoing.buttons
        ]
        parts = [{"type": _CONTAINER, "components": [*parts, {"type": _ROW, "components": row}]}]
    pinged = sorted({span.mention for span in outgoing.text if span.mention})
    return {
        "flags": _COMPONENTS_V2 | flags,
        "components": parts,
        "allowed_mentions": {"parse": [], "roles": [], "users": pinged, "replied_user": False},
    }


def notice(text: str, flags: int = 0) -> Payload:
    """As much of a plain text as one message holds."""
    return message(Outgoing(split([Span(text)], _MAX_TEXT, size)[0]), flags)


def modal(form: Questions) -> Payload:
    fields = [_field(question) for question in form.questions]
    return {"custom_id": form.data, "title": _cut(form.title, _MAX_LABEL), "components": fields}


def answers(submitted: Payload) -> dict[str, str]:
    fields = (each["component"] for each in submitted["components"] if each["type"] == _LABEL)
    return {each["custom_id"]: each.get("value") or "".join(each.get("values", ())) for each in fields}


def _field(question: Question) -> Payload:
    choices, default = question.choices, question.default
    entry: Payload = {"custom_id": question.name, "required": question.required}
    if 0 < len(choices) <= _MAX_OPTIONS and all(0 < utf16_length(each) <= _MAX_OPTION for each in choices):
        options = [{"label": each, "value": each, "default": each == default} for each in choices]
        entry |= {"type": _SELECT, "options": options, "min_values": int(question.required)}
    else:
        entry |= {"type": _TEXT_INPUT, "style": _PARAGRAPH, "label": None}
        if 0 < utf16_length(default) <= _MAX_TEXT:
            entry["value"] = default
    field = {"type": _LABEL, "label": _cut(question.name, _MAX_LABEL), "component": entry}
    return field | ({"description": _cut(question.hint, _MAX_DESCRIPTION)} if question.hint else {})


def _cut(text: str, limit: int) -> str:
    if utf16_length(text) <= limit:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"
