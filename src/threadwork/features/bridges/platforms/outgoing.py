"""What goes out to any platform. `Outgoing` is a storage format: it waits in the outbox."""

from typing import BinaryIO, Literal

import msgspec

from threadwork.features.bridges.platforms.text import Span
from threadwork.schemas.bridges import Conversation, Ref


class Choice(msgspec.Struct, frozen=True):
    """A button."""

    label: str
    """At most 20 characters."""
    data: str
    """At most 64 characters of ASCII."""
    style: Literal["primary", "danger"]


class Outgoing(msgspec.Struct, frozen=True, omit_defaults=True):
    text: list[Span]
    buttons: list[Choice] = []
    """At most three. They make it a card, and an edit without them takes them away."""
    silent: bool = False


class Upload(msgspec.Struct, frozen=True):
    """A file, which is a message of its own."""

    id: str
    name: str
    media_type: str
    size: int
    content: BinaryIO
    """A file on disk, at its start."""
    caption: str = ""
    """Plain, short, and with nothing to escape."""
    destination: str = ""
    """That of a `Consent`, whose offer is then the envelope's `reply_to`."""


class Partial(msgspec.Struct, frozen=True):
    """An agent's answer so far."""

    message: Outgoing
    """To edit the message to. It fits the limit."""
    markdown: str
    """The same as the model wrote it, for a platform that appends. It is not escaped, and may begin anew."""


class Envelope(msgspec.Struct, frozen=True):
    conversation: Conversation
    key: str
    """32 hex digits, the same in each attempt: for the platform's idempotency key."""
    again: bool
    """An earlier attempt was made, and may have arrived."""
    reply_to: Ref | None = None
    thread: Ref | None = None
    """The first message of the thread. It is set if and only if `reply_to` is."""
    outside_window: bool = False
    asker: str = ""
    """For the beginning of an answer: the account that is answered, if it is linked."""


class Status(msgspec.Struct, frozen=True):
    """What a run or an agent is doing. It is shown in passing, and may be lost."""

    text: str
    """Plain. Empty when the work has ended."""


class Question(msgspec.Struct, frozen=True):
    name: str
    hint: str
    required: bool
    choices: tuple[str, ...] = ()
    default: str = ""


class Questions(msgspec.Struct, frozen=True):
    """A form. All its texts are plain."""

    title: str
    data: str
    """At most 64 characters of ASCII."""
    questions: list[Question]


class Response(msgspec.Struct, frozen=True):
    """What to show at once, and only to the one who pressed a button or sent a form."""

    notice: str = ""
    """Plain text. Only with `private_answers`."""
    form: Questions | None = None
    """Only with `forms`, and to a button. It has at most `MAX_QUESTIONS`."""
    errors: dict[str, str] = {}
    """By the question's name. `notice` says the same."""


MAX_QUESTIONS = 5
"""What every platform's form can hold. More fields are asked for in the conversation."""
