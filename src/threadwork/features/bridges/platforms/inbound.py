"""What comes in from any platform, as one tagged union. It is a storage format: an event may wait."""

import mimetypes
import re
from typing import Any, Literal, Self, TypeAlias

import msgspec

from threadwork.schemas.bridges import Conversation, Ref

_COMMAND = re.compile(r"/([\w-]+)(?:\s+(.*))?", re.DOTALL)


def made_up_name(kind: str, media_type: str) -> str:
    """For a photo or a recording, which a platform may give no name."""
    return kind + (mimetypes.guess_extension(media_type.partition(";")[0].strip()) or "")


class Attachment(msgspec.Struct, frozen=True):
    """A file that is still on the platform."""

    name: str
    handle: str
    """What `Bridge.download` needs. It is stored and may be shown, so it holds no credential of the bot's."""


class _Event(msgspec.Struct, frozen=True, kw_only=True, tag_field="type", tag=str.lower):
    version: Literal[1] = 1
    id: str
    """The same in each delivery of this event, and unique for the bridge."""
    conversation: Conversation
    account: str
    """Empty if the platform does not say who it was."""


class Message(_Event, frozen=True, kw_only=True):
    """One that starts with `/` and a command's name is taken as that command."""

    message: Ref
    """Events with one message count once."""
    text: str
    """It may be empty if there are files."""
    files: tuple[Attachment, ...] = ()
    reply_to: str | None = None
    """The message that it quotes, or the first of its thread."""
    quotes: bool = False
    """`reply_to` is a quotation, though the platform has threads elsewhere."""
    mentioned: tuple[str, ...] = ()
    """The accounts that it pings. In the text, `@` and a linked account becomes `@` and its member."""


class Reaction(_Event, frozen=True, kw_only=True):
    target: str
    emoji: str
    """A character, or a `:shortcode:`."""


class Command(_Event, frozen=True, kw_only=True):
    """One that the platform says was meant for this bot, so an unknown name gets an answer."""

    name: str
    arguments: str = ""
    files: tuple[Attachment, ...] = ()
    message: Ref | None = None

    @classmethod
    def in_text(cls, text: str, **source: Any) -> Self | None:
        """A message that is `/NAME ARGUMENTS`."""
        found = _COMMAND.fullmatch(text.strip())
        return found and cls(name=found[1], arguments=found[2] or "", **source)

    @classmethod
    def after_ours(cls, text: str, **source: Any) -> Self:
        """What follows the one slash command that the bot has on the platform."""
        name, *rest = text.strip().removeprefix("/").split(maxsplit=1) or ["help"]
        return cls(name=name, arguments="".join(rest), **source)


class Button(_Event, frozen=True, kw_only=True):
    data: str
    """That of the `Choice`. It is not trusted."""
    message: Ref | None = None


class Form(_Event, frozen=True, kw_only=True):
    data: str
    """That of the `Questions`."""
    values: dict[str, str]
    """As typed or chosen, by the question's name."""


class Consent(_Event, frozen=True, kw_only=True):
    """A person takes a file that the bridge could only offer. It then comes to `send_file` again."""

    message: Ref
    """The offer."""
    file: str
    """The `Upload.id`. It is not trusted."""
    destination: str
    """For the `Upload`. It is stored, so it holds no credential of the bot's."""


Inbound: TypeAlias = Message | Reaction | Command | Button | Form | Consent
