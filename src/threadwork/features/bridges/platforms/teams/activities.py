"""The Bot Connector's activities as inbound events."""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any, TypeAlias

import msgspec
from microsoft_teams.api.activities.invoke import AdaptiveCardInvokeActivity, FileConsentInvokeActivity
from microsoft_teams.api.activities.message import MessageActivity
from microsoft_teams.api.models import Action
from microsoft_teams.api.models.entity import MentionEntity
from microsoft_teams.api.models.file import FILE_DOWNLOAD_INFO_CONTENT_TYPE, FileDownloadInfo

from threadwork.features.bridges.platforms.inbound import (
    Attachment,
    Button,
    Command,
    Consent,
    Form,
    Inbound,
    Message,
)
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.teams.rendering import FIELD
from threadwork.schemas.bridges import Conversation, Ref

IN_THREAD = ";messageid="
"""Between a channel's id and that of a thread's first message."""
_BOT, _PLACE = "28:", "19:"
"""How their ids begin."""
_QUOTE = re.compile(r'<quoted messageId="[^"]*"\s*/>')
_ENTITY = re.compile(r"&(?:nbsp|lt|gt|amp|quot);")
"""Only these, or an address with `&copy=1` in it would change."""

Activity: TypeAlias = MessageActivity | AdaptiveCardInvokeActivity | FileConsentInvokeActivity


def parse(body: dict[str, Any], tenant: str) -> Activity | None:
    """None if it is not for us. On the bot's other channels, such as Web Chat, anyone can be anyone."""
    activity: Activity
    match body:
        case {"channelId": "msteams", "type": "message"}:
            activity = MessageActivity.model_validate(body)
        case {"channelId": "msteams", "type": "invoke", "name": "adaptiveCard/action"}:
            activity = AdaptiveCardInvokeActivity.model_validate(body)
        case {"channelId": "msteams", "type": "invoke", "name": "fileConsent/invoke"}:
            activity = FileConsentInvokeActivity.model_validate(body)
        case _:
            return None
    theirs = activity.tenant.id if activity.tenant else activity.conversation.tenant_id or ""
    return activity if theirs.lower() == tenant and not activity.from_.id.startswith(_BOT) else None


def read(activity: Activity) -> Inbound | None:
    account, direct = activity.from_.id, activity.conversation.conversation_type == "personal"
    place, _, root = activity.conversation.id.partition(IN_THREAD)
    where = Conversation(account if direct else place, direct)
    source: dict[str, Any] = {"id": f"{place}/{activity.id}", "conversation": where, "account": account}
    if isinstance(activity, MessageActivity):
        return _said(activity, root, source)
    card = Ref(activity.reply_to_id, root) if activity.reply_to_id else None
    if isinstance(activity, FileConsentInvokeActivity):
        answer = activity.value
        if not (direct and card and answer.context):
            return None
        is_allowed = answer.action == Action.ACCEPT
        destination = answer.upload_info.model_dump_json() if is_allowed and answer.upload_info else ""
        return Consent(message=card, file=str(answer.context["file"]), destination=destination, **source)
    verb, data = activity.value.action.verb or "", activity.value.action.data
    if data["kind"] == "form":
        inputs = {key.removeprefix(FIELD): data[key] for key in data if key.startswith(FIELD)}
        values = {name: "" if value is None else str(value) for name, value in inputs.items()}
        return Form(data=verb, values=values, **source)
    return Button(data=verb, message=card, **source)


def gist(activity: AdaptiveCardInvokeActivity) -> Outgoing:
    """Of the card that was pressed. It is not trusted, and goes back only to the one who sent it."""
    try:
        return msgspec.convert(activity.value.action.data.get("gist"), Outgoing)
    except msgspec.ValidationError:
        return Outgoing([])


def _said(activity: MessageActivity, root: str, source: dict[str, Any]) -> Inbound:
    text, mentioned = _QUOTE.sub("", activity.text), []
    for entity in activity.entities or ():
        if not isinstance(entity, MentionEntity) or not entity.text:
            continue
        who = entity.mentioned
        if who.id == activity.recipient.id:
            shown = ""
        elif who.id.startswith((_BOT, _PLACE)) or who.type not in (None, "person"):
            shown = who.name or ""
        else:
            shown = f"@{who.id}"
            mentioned.append(who.id)
        text = text.replace(entity.text, shown, 1)
    text = _ENTITY.sub(lambda found: unescape(found[0]), text).replace("\xa0", " ").strip()
    for account in {*mentioned}:  # Each word of a name may be a mention of its own.
        text = re.sub(rf"(@{re.escape(account)})(?: \1)+(?![\w-])", r"\1", text)
    source = source | {"message": Ref(activity.id, root), "files": tuple(_files(activity))}
    quoted = (each.quoted_reply.message_id for each in activity.get_quoted_messages())
    parent = root if root not in ("", activity.id) else next(quoted, None)
    in_chat = activity.conversation.conversation_type != "channel"
    # A `Command` has no thread, so it would not take its arguments from there.
    is_for_us = source["conversation"].direct or activity.is_recipient_mentioned()
    if is_for_us and (in_chat or not parent) and (command := Command.in_text(text, **source)):
        return command
    return Message(text=text, reply_to=parent, quotes=in_chat, mentioned=tuple(mentioned), **source)


def _files(activity: MessageActivity) -> Iterator[Attachment]:
    for each in activity.attachments or ():
        kind = (each.content_type or "").lower()
        if kind == FILE_DOWNLOAD_INFO_CONTENT_TYPE:
            address = FileDownloadInfo.model_validate(each.content).download_url
            yield Attachment(each.name or "file", address or "")
        elif kind.startswith("image/"):  # One that was pasted has no name, and no exact type.
            yield Attachment(each.name or "image.png", each.content_url or "")
