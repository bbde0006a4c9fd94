"""Messages as activities, and requests and forms as Adaptive Cards."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec
from microsoft_teams.api.activities.message import MessageActivityInput
from microsoft_teams.api.models import Account
from microsoft_teams.api.models.adaptive_card import (
    AdaptiveCardActionCardResponse,
    AdaptiveCardActionMessageResponse,
    AdaptiveCardActionResponse,
)
from microsoft_teams.api.models.entity import MentionEntity
from microsoft_teams.cards import core as cards
from msgspec.structs import replace

from threadwork.features.bridges.platforms.outgoing import Choice, Outgoing, Question, Questions, Response
from threadwork.features.bridges.platforms.teams import markup
from threadwork.features.bridges.platforms.text import Span, plain

FIELD = "field."
"""Before the id of each input, as Teams merges the inputs into the action's data."""
_SUMMARY_LENGTH = 300


def activity(message: Outgoing) -> MessageActivityInput:
    mentions = [span for span in message.text if span.mention]
    if not message.buttons:
        said = MessageActivityInput(text="".join(map(markup, message.text)), text_format="xml")
        for span in mentions:
            who = Account(id=span.mention, name=span.text.removeprefix("@"))
            said.add_entity(MentionEntity(mentioned=who, text=markup(span)))
        return said
    summary = plain(span for span in message.text if not span.mention).strip()
    summary = summary[:_SUMMARY_LENGTH] + "…" * (len(summary) > _SUMMARY_LENGTH)
    gist = Outgoing([Span(summary)], message.buttons)
    card = cards.AdaptiveCard(
        body=[*_body(message.text)],
        actions=[_button(each, gist) for each in message.buttons],
        msteams=cards.TeamsCardProperties(entities=[*map(_mention, mentions)]),
    )
    # The Connector's `summary`, which the SDK's model lacks, is what a notification shows of a card.
    return MessageActivityInput.model_validate({"summary": summary}).add_card(card)


def invoke_response(response: Response, gist: Outgoing) -> AdaptiveCardActionResponse:
    """Only the one who pressed sees it."""
    if response.form:
        return AdaptiveCardActionCardResponse(value=_form(response.form, gist))
    return AdaptiveCardActionMessageResponse(value=response.notice or "Received.")


def _button(button: Choice, gist: Outgoing) -> cards.ExecuteAction:
    """It carries the card's gist: a form takes the card's place, and must still say what is asked."""
    data = cards.SubmitActionData.model_validate({"kind": "button", "gist": msgspec.to_builtins(gist)})
    return cards.ExecuteAction(title=button.label, verb=button.data, data=data, associated_inputs="none")


def _mention(span: Span) -> cards.Mention:
    who = cards.MentionedEntity(id=span.mention, name=span.text.removeprefix("@"))
    return cards.Mention(text=markup(span), mentioned=who)


def _body(spans: list[Span]) -> Iterator[cards.CardElement]:
    """A `TextRun` reads no Markdown. Only a `TextBlock` can mention."""
    lines: list[list[Span]] = [[]]
    for span in spans:
        first, *others = (replace(span, text=text) for text in span.text.split("\n"))
        lines[-1].append(first)
        lines += ([each] for each in others)
    for line in lines:
        for mentions, group in groupby(line, key=lambda span: bool(span.mention)):
            shown = [span for span in group if span.text]
            if mentions:
                yield cards.TextBlock(text=" ".join(map(markup, shown)), wrap=True, spacing="Small")
            elif plain(shown).strip():
                runs: list[cards.CardElement] = [*map(_run, shown)]
                yield cards.RichTextBlock(inlines=runs, spacing="Small")


def _run(span: Span) -> cards.TextRun:
    return cards.TextRun(
        text=re.sub(r"\{\{(?=DATE|TIME)", "{{\u200b", span.text),  # A card would format these.
        weight="Bolder" if span.bold else None,
        italic=span.italic or None,
        strikethrough=span.strike or None,
        font_type="Monospace" if span.code or span.block else None,
        select_action=cards.OpenUrlAction(url=span.link) if span.link else None,
    )


def _form(form: Questions, gist: Outgoing) -> cards.AdaptiveCard:
    blanks = {FIELD + each.name: "" for each in form.questions}  # An empty input is not sent.
    data = cards.SubmitActionData.model_validate({"kind": "form"} | blanks)
    submit = cards.ExecuteAction(title=form.title, verb=form.data, data=data)
    others = [_button(each, gist) for each in gist.buttons if each.data != form.data]
    return cards.AdaptiveCard(
        body=[*_body(gist.text), *map(_input, form.questions)], actions=[submit, *others]
    )


def _input(question: Question) -> cards.CardElement:
    common: dict[str, Any] = {
        "id": FIELD + question.name,
        "label": question.name,
        "placeholder": question.hint,
        "is_required": question.required,
        "error_message": f"{question.name} is required",
        "value": question.default or None,
    }
    if question.choices:
        choices = [cards.Choice(title=each, value=each) for each in question.choices]
        return cards.ChoiceSetInput(choices=choices, **common)
    return cards.TextInput(**common)
