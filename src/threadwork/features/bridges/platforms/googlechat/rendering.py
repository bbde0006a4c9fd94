"""Messages and their buttons, in the types of Google's SDK."""

from google.apps import card_v1 as cards
from google.apps import chat_v1 as chat

from threadwork.features.bridges.platforms.googlechat.markup import markup
from threadwork.features.bridges.platforms.outgoing import Outgoing


def message(outgoing: Outgoing, function: str) -> chat.Message:
    """The text stays outside the card, where a mention notifies. A new app would read it as Markdown."""
    text = "".join(map(markup, outgoing.text))
    built = chat.Message(text=text, markup_syntax=chat.MarkupSyntax.MARKUP_SYNTAX_CHAT)
    if outgoing.buttons:
        # Only such a button may be answered with a dialog, and only its press tells whether it needs one.
        opens = cards.Action.Interaction.OPEN_DIALOG
        row = buttons(function, {each.label: {"data": each.data} for each in outgoing.buttons}, opens)
        built.cards_v2 = [chat.CardWithId(card_id="request", card={"sections": [{"widgets": [row]}]})]
    return built


def buttons(function: str, parameters: dict[str, dict[str, str]], interaction: int = 0) -> cards.Widget:
    """`parameters` are by the label."""
    row = []
    for label, given in parameters.items():
        pairs = [{"key": key, "value": value} for key, value in given.items()]
        action = cards.Action(function=function, parameters=pairs, interaction=interaction)
        row.append(cards.Button(text=label, on_click={"action": action}))
    return cards.Widget(button_list={"buttons": row})
