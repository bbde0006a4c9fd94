"""Dialogs, which only the presser of a button sees: a form, or a notice."""

import html
from typing import Any

import msgspec
from google.apps import card_v1 as cards
from google.protobuf.json_format import MessageToDict
from msgspec.structs import replace

from threadwork.features.bridges.platforms.googlechat.rendering import buttons
from threadwork.features.bridges.platforms.outgoing import Question, Questions, Response

_MAX_ITEMS = 100


def filled_in(common: dict[str, Any]) -> Questions | None:
    """The form that was sent, with each answer as its question's default. An empty input is not sent."""
    if (kept := common.get("parameters", {}).get("form")) is None:
        return None
    form, inputs = msgspec.json.decode(kept, type=Questions), common.get("formInputs", {})
    answered = [
        replace(each, default="".join(inputs.get(each.name, {}).get("stringInputs", {}).get("value", ())))
        for each in form.questions
    ]
    return replace(form, questions=answered)


def following(event: dict[str, Any], response: Response, function: str) -> dict[str, Any] | None:
    """The card that the dialog shows next. With None it closes."""
    if form := response.form or (filled_in(event["common"]) if response.errors else None):
        kept = {"data": form.data, "form": msgspec.json.encode(form).decode()}
        problem = [_paragraph(response.notice)] if response.errors else []
        widgets = [*problem, *map(_input, form.questions), buttons(function, {form.title: kept})]
    elif event.get("dialogEventType") == "REQUEST_DIALOG":  # It is open already, and waits for a card.
        widgets = [_paragraph(response.notice or "Received."), buttons(function, {"Close": {}})]
    else:
        return None
    return MessageToDict(cards.Card.pb(cards.Card(sections=[{"widgets": widgets}])))


def for_add_on(card: dict[str, Any] | None, notice: str) -> dict[str, Any]:
    if card:
        return {"action": {"navigations": [{"pushCard": card}]}}
    told = {"notification": {"text": notice}} if notice else {}
    return {"action": {"navigations": [{"endNavigation": {"action": "CLOSE_DIALOG"}}], **told}}


def for_app(card: dict[str, Any] | None, notice: str) -> dict[str, Any]:
    told = {"userFacingMessage": notice} if notice else {}
    action = {"dialog": {"body": card}} if card else {"actionStatus": {"statusCode": "OK", **told}}
    return {"actionResponse": {"type": "DIALOG", "dialogAction": action}}


def _paragraph(text: str) -> cards.Widget:
    return cards.Widget(text_paragraph={"text": html.escape(text, quote=False).replace("\n", "<br>")})


def _input(question: Question) -> cards.Widget:
    named = {"name": question.name, "label": question.name + ("" if question.required else " (optional)")}
    if not 0 < len(question.choices) <= _MAX_ITEMS:
        return cards.Widget(text_input=named | {"hint_text": question.hint, "value": question.default})
    # A menu with nothing selected would send its first item, which nobody chose.
    items = [{"text": each, "value": each, "selected": each == question.default} for each in question.choices]
    return cards.Widget(selection_input={**named, "type_": "RADIO_BUTTON", "items": items})
