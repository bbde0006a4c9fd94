"""Slack's payloads as inbound events. They are the same by socket and by webhook."""

import re
from typing import Any, NamedTuple

import msgspec

from threadwork.errors import InvalidError
from threadwork.features.bridges.platforms.inbound import (
    Attachment,
    Button,
    Command,
    Form,
    Inbound,
    Message,
    Reaction,
)
from threadwork.features.bridges.platforms.slack.manifest import COMMAND
from threadwork.features.bridges.platforms.slack.modals import ANSWER
from threadwork.schemas.bridges import Conversation, Ref

_SAID_BY_A_PERSON = (None, "file_share", "me_message", "thread_broadcast")
_SLACKBOT = "USLACKBOT"
_CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


class Place(msgspec.Struct, frozen=True):
    """Where a card is. A modal carries it, since its submission names no channel."""

    channel: str
    thread: str | None = None


class Arrival(NamedTuple):
    event: Inbound
    place: Place | None = None
    """Where to answer a press or a form."""


class _Named(msgspec.Struct):
    id: str


class _Authorization(msgspec.Struct):
    user_id: str
    is_bot: bool = False


class _Callback(msgspec.Struct):
    event_id: str
    event: dict[str, Any]
    authorizations: list[_Authorization] = []


class _File(msgspec.Struct):
    id: str
    name: str | None = None
    is_external: bool = False


class _Message(msgspec.Struct):
    channel: str
    ts: str
    user: str
    text: str = ""
    thread_ts: str | None = None
    files: list[_File] = []


class _Item(msgspec.Struct):
    channel: str = ""
    ts: str = ""


class _Reaction(msgspec.Struct):
    user: str
    reaction: str
    item: _Item


class _SlashCommand(msgspec.Struct):
    trigger_id: str
    channel_id: str
    user_id: str
    text: str = ""


class _Input(msgspec.Struct):
    """A button, a text box, a menu, or an option of one."""

    value: str | None = None
    selected_option: "_Input | None" = None


class _Card(msgspec.Struct):
    ts: str
    thread_ts: str | None = None


class _Press(msgspec.Struct):
    trigger_id: str
    user: _Named
    channel: _Named
    message: _Card
    actions: tuple[_Input]


class _State(msgspec.Struct):
    values: dict[str, dict[str, _Input]]


class _View(msgspec.Struct):
    callback_id: str
    private_metadata: str
    state: _State


class _Submission(msgspec.Struct):
    trigger_id: str
    user: _Named
    view: _View


def read(payload: Any) -> Arrival | None:
    """None for what is of no concern. A press or a form has its `trigger_id` as its id."""
    try:
        kind = msgspec.convert(payload, dict[str, Any]).get("type")
        if kind == "event_callback":
            event = _happened(msgspec.convert(payload, _Callback))
            return None if event is None else Arrival(event)
        if kind == "block_actions" and "message" in payload:
            return _pressed(msgspec.convert(payload, _Press))
        if kind == "view_submission":
            return _submitted(msgspec.convert(payload, _Submission))
        return Arrival(_commanded(msgspec.convert(payload, _SlashCommand))) if "command" in payload else None
    except msgspec.DecodeError as error:
        raise InvalidError(f"the payload is not one of Slack's: {error}") from None


def from_history(message: dict[str, Any], channel: str, bot: str) -> Inbound | None:
    event_id = f"history/{channel}/{message['ts']}"
    return _happened(_Callback(event_id, message | {"channel": channel}, [_Authorization(bot, is_bot=True)]))


def _source(event_id: str, channel: str, user: str) -> dict[str, Any]:
    where = Conversation(user, direct=True) if channel.startswith("D") else Conversation(channel)
    return {"id": event_id, "conversation": where, "account": user}


def _happened(callback: _Callback) -> Inbound | None:
    event, kind = callback.event, callback.event.get("type")
    bots = [each.user_id for each in callback.authorizations if each.is_bot]
    if event.get("bot_id") or event.get("user") in (_SLACKBOT, *bots):
        return None
    if kind in ("message", "app_mention") and event.get("subtype") in _SAID_BY_A_PERSON:
        said = msgspec.convert(event, _Message)
        text = said.text
        for bot in bots:  # Slack has no slash commands in threads; there, `@Threadwork /status` is one.
            text = text.removeprefix(f"<@{bot}> ")
        if text.startswith(f"{COMMAND} "):  # A suggested prompt comes as a message.
            text = f"/{text.removeprefix(COMMAND).lstrip()}"
        files = tuple(
            Attachment(each.name or each.id, each.id) for each in said.files if not each.is_external
        )
        if text.strip() or files:
            root = None if said.thread_ts == said.ts else said.thread_ts
            source = _source(callback.event_id, said.channel, said.user)
            mentioned = tuple(target[1:] for target, _ in _CONTROL.findall(text) if target.startswith("@"))
            return Message(
                message=Ref(said.ts),
                text=_as_typed(text),
                files=files,
                reply_to=root,
                mentioned=mentioned,
                **source,
            )
    elif kind == "reaction_added" and (added := msgspec.convert(event, _Reaction)).item.ts:
        source = _source(callback.event_id, added.item.channel, added.user)
        return Reaction(target=added.item.ts, emoji=f":{added.reaction}:", **source)
    return None


def _commanded(command: _SlashCommand) -> Command:
    source = _source(command.trigger_id, command.channel_id, command.user_id)
    return Command.after_ours(_as_typed(command.text), **source)


def _pressed(press: _Press) -> Arrival:
    source = _source(press.trigger_id, press.channel.id, press.user.id)
    button = Button(data=press.actions[0].value or "", message=Ref(press.message.ts), **source)
    return Arrival(button, Place(press.channel.id, press.message.thread_ts))


def _submitted(submission: _Submission) -> Arrival:
    view = submission.view
    place = msgspec.json.decode(view.private_metadata, type=Place)
    inputs = {name: block[ANSWER] for name, block in view.state.values.items() if ANSWER in block}
    values = {name: (each.selected_option or each).value or "" for name, each in inputs.items()}
    source = _source(submission.trigger_id, place.channel, submission.user.id)
    return Arrival(Form(data=view.callback_id, values=values, **source), place)


def _as_typed(text: str) -> str:
    """Slack escapes only these three, and `&amp;lt;` is a typed `&lt;`."""
    return _CONTROL.sub(_spelt_out, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _spelt_out(control: re.Match[str]) -> str:
    """A mention, a channel or a link."""
    target, label = control[1], control[2]
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    if target.startswith(("@", "#")):
        return target[0] + label if label else target
    if label and label not in (target, target.partition(":")[2].removeprefix("//")):
        return f"{label} ({target})"
    return label or target
