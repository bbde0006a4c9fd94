"""The gateway's payloads as inbound events. A message's `Ref.handle` is the channel that it is in."""

from threadwork.features.bridges.platforms.discord.components import Payload, answers
from threadwork.features.bridges.platforms.discord.markup import as_plain
from threadwork.features.bridges.platforms.discord.permissions import COMMAND
from threadwork.features.bridges.platforms.inbound import Attachment, Button, Command, Form, Message, Reaction
from threadwork.schemas.bridges import Conversation, Ref

_WRITTEN_BY_PEOPLE = (0, 19)  # An ordinary message, and a reply.
_PUBLIC_THREADS = (10, 11)
_SLASH_COMMAND, _PRESS, _SUBMISSION = 2, 3, 5


def parent_of(channel: Payload) -> str:
    """A private thread is a conversation of its own, because its parent's readers may not read it."""
    return str(channel["parent_id" if channel["type"] in _PUBLIC_THREADS else "id"])


def is_speech(message: Payload) -> bool:
    """Not our echo, another bot's or webhook's word, a system's notice or a forward, which has no content."""
    by_machine = message["author"].get("bot") or "webhook_id" in message
    has_content = bool(message["content"].strip() or message["attachments"])
    return not by_machine and message["type"] in _WRITTEN_BY_PEOPLE and has_content


def is_bots(reaction: Payload) -> bool:
    """Only one in a server says who added it, and no other bot is in a direct conversation."""
    return bool(reaction.get("member", {}).get("user", {}).get("bot"))


def message(data: Payload, parent: str) -> Message:
    account, channel = data["author"]["id"], data["channel_id"]
    # A thread has the id of the message that it was started from.
    thread = channel if channel != parent else None
    return Message(
        id=data["id"],
        conversation=_conversation(data, parent, account),
        account=account,
        message=Ref(data["id"], channel),
        text=as_plain(data["content"], {user["id"]: user["username"] for user in data["mentions"]}),
        files=tuple(Attachment(each["filename"], each["url"]) for each in data["attachments"]),
        reply_to=(data.get("message_reference") or {}).get("message_id", thread),
        mentioned=tuple(user["id"] for user in data["mentions"]),
    )


def reaction(data: Payload, parent: str) -> Reaction:
    account, target, emoji = data["user_id"], data["message_id"], data["emoji"]
    return Reaction(
        id=f"{target}/{account}/{emoji['id'] or emoji['name']}",
        conversation=_conversation(data, parent, account),
        account=account,
        target=target,
        emoji=f":{emoji['name'] or emoji['id']}:" if emoji["id"] else emoji["name"],
    )


def interaction(payload: Payload) -> Command | Button | Form | None:
    kind, data = payload["type"], payload.get("data", {})
    if kind not in (_PRESS, _SUBMISSION) and (kind, data.get("name")) != (_SLASH_COMMAND, COMMAND):
        return None
    account, channel = payload.get("member", payload)["user"]["id"], payload["channel"]
    where = _conversation(payload, parent_of(channel), account)
    source: Payload = {"id": payload["id"], "conversation": where, "account": account}
    if kind == _PRESS:
        return Button(data=data["custom_id"], message=Ref(payload["message"]["id"], channel["id"]), **source)
    if kind == _SUBMISSION:
        return Form(data=data["custom_id"], values=answers(data), **source)
    typed = "".join(option["value"] for option in data.get("options", ()))
    # No message has this id. An answer to it quotes nothing, but stays in the thread where it was typed.
    place = Ref(payload["id"], channel["id"])
    return Command.after_ours(typed, message=place, **source)


def _conversation(payload: Payload, parent: str, account: str) -> Conversation:
    return Conversation(parent) if payload.get("guild_id") else Conversation(account, direct=True)
