"""What is sent to a Matrix room. A card's buttons are reactions, which the bot adds first."""

import os
from collections.abc import AsyncGenerator
from functools import partial
from hashlib import sha256
from typing import Any

from threadwork.features.bridges.platforms.base import (
    Bridge,
    Context,
    GoneError,
    Inbox,
    past_throttling,
    rejected,
)
from threadwork.features.bridges.platforms.inbound import Attachment
from threadwork.features.bridges.platforms.matrix import checks, rendering
from threadwork.features.bridges.platforms.matrix.api import FORBIDDEN, NOT_FOUND, Api
from threadwork.features.bridges.platforms.matrix.events import UNTHREADED, Place
from threadwork.features.bridges.platforms.matrix.rooms import Rooms
from threadwork.features.bridges.platforms.matrix.sync import Sync
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing, Status, Upload
from threadwork.schemas.bridges import Conversation, Finding, Ref

_TYPING_MS = 30_000
_SHOWN_AS_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_DUPLICATE = "M_DUPLICATE_ANNOTATION"


class Matrix(Bridge):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._api = Api(context)
        self._rooms = Rooms(self._api)
        self._sync = Sync(context, self._api, self._rooms)

    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        content, room = rendering.content(message), await self._room(envelope)
        sent = await self._post(room, content, envelope)
        for number, key in enumerate(content.get(rendering.BUTTONS, ())):
            # The card stands if its reactions are forbidden. `bridge check` names that.
            await self._annotate(room, sent.id, key, f"{envelope.key}-{number}", FORBIDDEN)
        return sent

    async def send_file(self, file: Upload, envelope: Envelope) -> Ref:
        room = await self._room(envelope)
        content = {
            "msgtype": "m.image" if file.media_type in _SHOWN_AS_IMAGES else "m.file",
            "body": file.caption or file.name,
            "filename": file.name,
            "info": {"mimetype": file.media_type, "size": file.size},
            "url": await self._api.upload(file),
            "m.mentions": {},
        }
        return await self._post(room, content, envelope)

    def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        return self._api.download(file.handle)

    async def edit(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        api, room = self._api, Place.of(target).room
        if await self._rooms.to_write_in(envelope.conversation, room) != room:
            raise rejected("its room is no longer one to one")
        shown = await api.call("GET", "rooms", room, "event", target.id, unless=(NOT_FOUND,))
        if not (shown and shown["content"]):  # The homeserver would take the edit, and no client show it.
            raise GoneError
        transaction = sha256(f"{envelope.key}{target.id}".encode()).hexdigest()
        await api.post(room, "m.room.message", transaction, rendering.replacement(target.id, message))
        if buttons := shown["content"].get(rendering.BUTTONS):
            for reaction in await api.own_relations(room, target.id, "m.annotation"):
                if reaction["content"].get("m.relates_to", {}).get("key") in buttons:
                    await self._redact(room, reaction["event_id"], FORBIDDEN)

    async def delete(self, conversation: Conversation, target: Ref) -> None:
        """Each edit is an event with a text of its own. They can be found only until the message has gone."""
        room = Place.of(target).room
        edits = await self._api.own_relations(room, target.id, "m.replace")
        for event in (*(each["event_id"] for each in edits), target.id):
            await past_throttling(partial(self._redact, room, event))

    async def retract(self, target: Ref, notice: Outgoing, envelope: Envelope) -> None:
        """An edit would leave the text in the room's history."""
        await self.delete(envelope.conversation, target)

    async def react(self, conversation: Conversation, target: Ref, emoji: str) -> None:
        await self._annotate(Place.of(target).room, target.id, emoji, os.urandom(16).hex())

    async def show_status(self, conversation: Conversation, thread: Ref, status: Status) -> None:
        typing = {"typing": True, "timeout": _TYPING_MS} if status.text else {"typing": False}
        await self._api.call(
            "PUT", "rooms", Place.of(thread).room, "typing", await self._api.user(), body=typing
        )

    async def check(self) -> list[Finding]:
        return await checks.findings(self._api, self._rooms)

    async def listen(self, inbox: Inbox) -> None:
        await self._sync.follow(inbox)

    async def close(self) -> None:
        await self._api.close()

    async def _room(self, envelope: Envelope) -> str:
        preferred = Place.of(envelope.thread).room if envelope.thread else ""
        return await self._rooms.to_write_in(envelope.conversation, preferred)

    async def _post(self, room: str, content: dict[str, Any], envelope: Envelope) -> Ref:
        thread = ""
        if envelope.thread and envelope.reply_to and (first := Place.of(envelope.thread)).room in ("", room):
            relation: dict[str, Any] = {"m.in_reply_to": {"event_id": envelope.reply_to.id}}
            if first.thread != UNTHREADED:
                thread = first.thread or envelope.thread.id
                relation |= {"rel_type": "m.thread", "event_id": thread, "is_falling_back": True}
            content = content | {"m.relates_to": relation}
        return Place(room, thread).ref(await self._api.post(room, "m.room.message", envelope.key, content))

    async def _annotate(self, room: str, target: str, key: str, transaction: str, *unless: str) -> None:
        content = {"m.relates_to": {"rel_type": "m.annotation", "event_id": target, "key": key}}
        path = ("rooms", room, "send", "m.reaction", transaction)
        await self._api.call("PUT", *path, body=content, unless=(_DUPLICATE, *unless))

    async def _redact(self, room: str, event: str, *unless: str) -> None:
        path = ("rooms", room, "redact", event, os.urandom(16).hex())
        await self._api.call("PUT", *path, body={}, unless=(NOT_FOUND, *unless))


BRIDGE = Matrix
