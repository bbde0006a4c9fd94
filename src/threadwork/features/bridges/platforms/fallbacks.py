"""The forms that a message takes when it may be a repeat, or when a platform refuses it."""

from threadwork.features.bridges.platforms.outgoing import Choice, Outgoing
from threadwork.features.bridges.platforms.text import Measure, Span, split, unlinked

REPEAT_MARK = "(This may be a repeat.)\n"


def forms(message: Outgoing, command_prefix: str) -> list[Outgoing]:
    """As it is, then with no looks, links or pings, and then with commands in place of its buttons."""
    text = [Span("".join(unlinked(span).text for span in message.text))]
    found = [message]
    if any(span != Span(span.text) for span in message.text):
        found.append(Outgoing(text, message.buttons, message.silent))
    if message.buttons:
        found.append(Outgoing([*text, as_commands(message.buttons, command_prefix)], [], message.silent))
    return found


def as_commands(buttons: list[Choice], prefix: str) -> Span:
    return Span(f"\nSend {' or '.join(prefix + each.data.replace(':', ' ') for each in buttons)}")


def fitted(message: Outgoing, limit: int, measure: Measure, *, may_repeat: bool) -> list[Outgoing]:
    """In parts, if the mark or a fallback has made it too long. The last has the buttons."""
    mark = [Span(REPEAT_MARK)] if may_repeat else []
    room = limit - sum(map(measure, mark))
    parts = [message.text] if sum(map(measure, message.text)) <= room else split(message.text, room, measure)
    return [
        Outgoing([*mark, *part], message.buttons if part is parts[-1] else [], message.silent)
        for part in parts
    ]
