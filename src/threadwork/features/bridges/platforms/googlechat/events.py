"""Chat's interaction events as inbound events. An id is the last part of a resource's name."""

import re
from typing import Any

from threadwork.features.bridges.platforms.googlechat import dialogs
from threadwork.features.bridges.platforms.inbound import Attachment, Button, Command, Form, Inbound, Message
from threadwork.schemas.bridges import Conversation, Ref

_TYPES = {
    "messagePayload": "MESSAGE",
    "appCommandPayload": "APP_COMMAND",
    "buttonClickedPayload": "CARD_CLICKED",
}


def ref(message: str, thread: str) -> Ref:
    return Ref(_id(message), _id(thread))


def from_add_on(event: dict[str, Any]) -> dict[str, Any]:
    """In the shape that other apps get. A message that adds an add-on to a space is an event of its own."""
    chat = event["chat"]
    for name, kind in _TYPES.items():
        if name in chat:
            return {**chat, **chat[name], "type": kind, "common": event.get("commonEventObject", {})}
    return {"type": "UNSPECIFIED"}


def read(event: dict[str, Any]) -> Inbound | None:
    if event["type"] not in (*_TYPES.values(), "ADDED_TO_SPACE") or event["user"].get("type") == "BOT":
        return None
    account, space = _id(event["user"]["name"]), event["space"]
    direct = bool(space.get("singleUserBotDm"))
    where = Conversation(account if direct else _id(space["name"]), direct)
    source: dict[str, Any] = {"conversation": where, "account": account}
    if event["type"] == "CARD_CLICKED":
        return _pressed(event, source)
    # The other commands are chosen from a menu: they have no text, or come with someone else's message.
    command = event.get("appCommandMetadata", {}).get("appCommandType")
    if "message" not in event or command not in (None, "SLASH_COMMAND"):
        return None
    return _said(event["message"], source, is_command=bool(command) or "slashCommand" in event["message"])


def _id(name: str) -> str:
    return name.rpartition("/")[2]


def _ref(message: dict[str, Any]) -> Ref:
    return ref(message["name"], message.get("thread", {}).get("name", ""))


def _pressed(event: dict[str, Any], source: dict[str, Any]) -> Button | Form | None:
    common = event.get("common", {})
    data = common.get("parameters", {}).get("data")
    if data is None or event.get("dialogEventType") == "CANCEL_DIALOG":
        return None
    source = source | {"id": f"{source['account']}/{event['eventTime']}/{data}", "data": str(data)}
    if form := dialogs.filled_in(common):
        return Form(values={each.name: each.default for each in form.questions}, **source)
    return Button(message=_ref(event["message"]) if "message" in event else None, **source)


def _said(message: dict[str, Any], source: dict[str, Any], *, is_command: bool) -> Inbound:
    """Chat sends only what is addressed to the app. `argumentText` lacks the app's name."""
    sent, notes = _ref(message), message.get("annotations", ())
    files = tuple(
        Attachment(
            each.get("contentName") or "file", each.get("attachmentDataRef", {}).get("resourceName", "")
        )
        for each in message.get("attachment", ())
    )
    source = source | {"id": message["name"], "message": sent, "files": files}
    if is_command:
        return Command.after_ours("".join(message["text"].split(maxsplit=1)[1:]), **source)
    text = message.get("argumentText", "").strip()
    if command := Command.in_text(text, **source):
        return command
    users = (each.get("userMention", {}).get("user", {}) for each in notes)
    people = [each for each in users if each.get("type") == "HUMAN" and each.get("displayName")]
    chips = (
        each.get("richLinkMetadata", {}).get("uri", "") for each in notes
    )  # One may be outside the text.
    text = "\n".join([_with_accounts(text, people), *(each for each in chips if each not in text)]).strip()
    mentioned = tuple(_id(each["name"]) for each in people)
    parent, quotes = _parent(message, sent), not message.get("threadReply")
    return Message(text=text, reply_to=parent, quotes=quotes and bool(parent), mentioned=mentioned, **source)


def _with_accounts(text: str, people: list[dict[str, Any]]) -> str:
    """They are in the order of their mentions, which tells two of one name apart."""
    done = ""
    for person in people:
        if found := re.search(rf"@{re.escape(person['displayName'])}(?![A-Za-z0-9_])", text):
            done, text = f"{done}{text[: found.start()]}@{_id(person['name'])}", text[found.end() :]
    return done + text


def _parent(message: dict[str, Any], sent: Ref) -> str | None:
    if message.get("threadReply"):
        return f"{sent.handle}.{sent.handle}"  # A message's id is its thread's, a dot, and its own.
    quoted = message.get("quotedMessageMetadata")
    return _id(quoted["name"]) if quoted and quoted.get("quoteType") != "FORWARD" else None
