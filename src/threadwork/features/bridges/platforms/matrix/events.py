"""A room's events as inbound events. An account is a user id without its `@`.

A message's `Ref.handle` is a `Place`.
"""

import re
from typing import Any, NamedTuple, Self

import msgspec

from threadwork.features.bridges.platforms.inbound import Attachment, Command, Message
from threadwork.schemas.bridges import Conversation, Ref

COMMAND = "!threadwork"
"""Clients keep a message that begins with `/` for themselves."""
UNTHREADED = "-"

_OURS = re.compile(rf"{COMMAND}(\s.*)?", re.DOTALL | re.IGNORECASE)
_QUOTATION = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n")
_FILES = ("m.file", "m.image", "m.audio", "m.video")


class Place(NamedTuple):
    room: str
    thread: str = ""
    """The thread that it is in, since none can begin inside another. `UNTHREADED` asks for a quotation."""

    @classmethod
    def of(cls, ref: Ref) -> Self:
        return cls(*ref.handle.partition(" ")[::2])

    def ref(self, event_id: str) -> Ref:
        return Ref(event_id, " ".join(self).strip())


class _Target(msgspec.Struct):
    event_id: str | None = None


class Relation(msgspec.Struct, rename={"quoted": "m.in_reply_to"}):
    rel_type: str = ""
    event_id: str = ""
    key: str = ""
    quoted: _Target | None = None


class _Mentions(msgspec.Struct):
    user_ids: list[str] = []


class _Content(msgspec.Struct, rename={"relation": "m.relates_to", "mentions": "m.mentions"}):
    """All of it is gone from an event that was redacted."""

    msgtype: str = ""
    body: str = ""
    filename: str | None = None
    url: str | None = None
    relation: Relation | None = None
    mentions: _Mentions | None = None


class Event(msgspec.Struct):
    event_id: str
    type: str
    sender: str
    content: _Content


def source(event: Event, where: Conversation) -> dict[str, Any]:
    return {"id": event.event_id, "conversation": where, "account": event.sender.removeprefix("@")}


def said(event: Event, room: str, where: Conversation) -> Message | Command | None:
    """None for an edit, and for a notice, which is what other bots send."""
    content, relation = event.content, event.content.relation or Relation()
    if content.msgtype not in ("m.text", "m.emote", *_FILES) or relation.rel_type == "m.replace":
        return None
    text, files = content.body, tuple[Attachment, ...]()
    if content.msgtype in _FILES:
        name = content.filename or text
        text, files = "" if text == name else text, (Attachment(name, content.url or ""),)
    elif relation.quoted is not None:  # An older client repeats what it quotes.
        text = _QUOTATION.sub("", text)
    thread = relation.event_id if relation.rel_type == "m.thread" else ""
    if command := _OURS.fullmatch(text.strip()):
        ref = Place(room, thread or UNTHREADED).ref(event.event_id)
        return Command.after_ours(command[1] or "", message=ref, files=files, **source(event, where))
    if not (text.strip() or files):
        return None
    return Message(
        message=Place(room, thread).ref(event.event_id),
        text=text,
        files=files,
        reply_to=thread or (relation.quoted.event_id if relation.quoted else None),
        mentioned=tuple(user.removeprefix("@") for user in (content.mentions or _Mentions()).user_ids),
        **source(event, where),
    )
