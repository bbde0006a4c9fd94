"""What is sent to Discord, and how its events reach the inbox."""

from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial

from discord.http import Route

from threadwork.features.bridges.platforms.base import (
    LOOKBACK_MS,
    Bridge,
    Context,
    GoneError,
    Inbox,
    past_throttling,
)
from threadwork.features.bridges.platforms.caches import Errands, remember
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.discord import checks, components, events, interactions
from threadwork.features.bridges.platforms.discord.components import Payload
from threadwork.features.bridges.platforms.discord.gateway import Dispatch, Gateway
from threadwork.features.bridges.platforms.discord.history import History, time_of
from threadwork.features.bridges.platforms.discord.rest import Rest
from threadwork.features.bridges.platforms.inbound import Attachment
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing, Status, Upload
from threadwork.features.bridges.platforms.transfers import fetch
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Conversation, Finding, Ref

_NONCE_CHARACTERS = 25
_UNKNOWN_CHANNEL, _UNKNOWN_MESSAGE, _UNKNOWN_EMOJI = 10003, 10008, 10014
_NO_ACCESS, _ARCHIVED_THREAD, _LOCKED_THREAD = 50001, 50083, 160005
_GONE = (_UNKNOWN_CHANNEL, _UNKNOWN_MESSAGE)
_OUT_OF_REACH = (*_GONE, _ARCHIVED_THREAD, _LOCKED_THREAD)


class Discord(Bridge):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._rest = Rest(context)
        self._gateway = Gateway(self._rest)
        self._bot, self._has_command = "", False
        self._is_behind = False
        """A new session has begun, and what was said before it is yet to be read."""
        self._parents: dict[str, str] = {}
        """The conversation that each channel or thread belongs to."""
        self._direct_channels: dict[str, str] = {}
        self._answering = Errands()

    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        body = components.message(message, components.SILENT if message.silent else 0)
        return await self._create(body, envelope)

    async def send_file(self, file: Upload, envelope: Envelope) -> Ref:
        body = {"content": file.caption, "attachments": [{"id": 0, "filename": file.name}]}
        return await self._create(body | {"allowed_mentions": {"parse": []}}, envelope, file)

    def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        """The address is signed, and needs no token."""
        return fetch(file.handle)

    async def delete(self, conversation: Conversation, target: Ref) -> None:
        path = "/channels/{channel_id}/messages/{id}"
        await self._rest.call(Route("DELETE", path, channel_id=target.handle, id=target.id), unless=_GONE)

    async def edit(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        route = Route("PATCH", "/channels/{channel_id}/messages/{id}", channel_id=target.handle, id=target.id)
        if await self._rest.call(route, components.message(message), unless=_GONE) is None:
            raise GoneError

    async def react(self, conversation: Conversation, target: Ref, emoji: str) -> None:
        if emoji.startswith(":"):  # A server's own emoji goes by its id, which a shortcode does not tell.
            return
        path = "/channels/{channel_id}/messages/{id}/reactions/{emoji}/@me"
        route = Route("PUT", path, channel_id=target.handle, id=target.id, emoji=emoji)
        await self._rest.call(route, unless=(_UNKNOWN_EMOJI, *_OUT_OF_REACH))

    async def show_status(self, conversation: Conversation, thread: Ref, status: Status) -> None:
        if status.text:
            await self._rest.call(Route("POST", "/channels/{channel_id}/typing", channel_id=thread.handle))

    async def check(self) -> list[Finding]:
        return await checks.findings(self._rest)

    async def listen(self, inbox: Inbox) -> None:
        await self._gateway.hold(partial(self._take, inbox), partial(self._interact, inbox))

    async def close(self) -> None:
        await self._answering.cancel()
        await self._rest.close()

    async def _create(self, body: Payload, envelope: Envelope, file: Upload | None = None) -> Ref:
        body |= {"nonce": envelope.key[:_NONCE_CHARACTERS], "enforce_nonce": True}
        route, sent = partial(Route, "POST", "/channels/{channel_id}/messages"), None
        if (quoted := envelope.reply_to) is not None:
            reference = {"message_id": quoted.id, "channel_id": quoted.handle, "fail_if_not_exists": False}
            reply = body | {"message_reference": reference}
            sent = await self._rest.call(
                route(channel_id=quoted.handle), reply, file=file, unless=_OUT_OF_REACH
            )
        if sent is None:
            sent = await self._rest.call(
                route(channel_id=await self._channel(envelope.conversation)), body, file=file
            )
        return Ref(sent["id"], sent["channel_id"])

    async def _take(self, inbox: Inbox, event: Dispatch) -> None:
        data = event.data
        if event.name in ("READY", "RESUMED"):
            inbox.connected()
        if event.name == "READY":
            self._bot, self._is_behind = data["user"]["id"], True
            await self._register(data["application"]["id"])
        if self._is_behind:
            await self._catch_up(inbox)
            self._is_behind = False
        with skipping_unreadable("Discord"):
            await self._hear(inbox, event)

    async def _catch_up(self, inbox: Inbox) -> None:
        for conversation, since_ms in inbox.gaps().items():
            began_ms, missed = self.context.now(), []
            oldest_ms = max(inbox.linked_ms(conversation), began_ms - LOOKBACK_MS)
            try:
                channel = await past_throttling(partial(self._channel, conversation))
                with skipping_unreadable("Discord"):
                    missed = await History(self._rest).missed(channel, since_ms, oldest_ms)
            except DeliveryError as error:
                if not error.permanent:
                    raise
            for event in missed:
                with skipping_unreadable("Discord"):
                    await self._hear(inbox, event)
            await inbox.heard(conversation, began_ms)

    async def _hear(self, inbox: Inbox, event: Dispatch) -> None:
        data = event.data
        if event.name == "MESSAGE_CREATE" and events.is_speech(data):
            message = events.message(data, await self._parent(data))
            await inbox.receive(message)
            await inbox.heard(message.conversation, time_of(message.id))
        elif (
            event.name == "MESSAGE_REACTION_ADD" and data["user_id"] != self._bot and not events.is_bots(data)
        ):
            await inbox.receive(events.reaction(data, await self._parent(data)))

    def _interact(self, inbox: Inbox, payload: Payload) -> None:
        """The answer goes over HTTP, so it outlives the socket."""
        self._answering.start(interactions.answer(self._rest, inbox, payload))

    async def _register(self, application: str) -> None:
        if not self._has_command:
            # Messages still work. The check names it, and a new session retries.
            with suppress(DeliveryError):
                await interactions.register(self._rest, application)
                self._has_command = True

    async def _parent(self, data: Payload) -> str:
        """An event does not say whether its channel is a thread."""
        channel: str = data["channel_id"]
        if data.get("guild_id") and channel not in self._parents:
            route = Route("GET", "/channels/{channel_id}", channel_id=channel)
            if found := await self._rest.call(route, unless=(_UNKNOWN_CHANNEL, _NO_ACCESS)):
                remember(self._parents, channel, events.parent_of(found))
        return self._parents.get(channel, channel)

    async def _channel(self, conversation: Conversation) -> str:
        if not conversation.direct:
            return conversation.id
        if conversation.id not in self._direct_channels:
            opened = await self._rest.call(
                Route("POST", "/users/@me/channels"), {"recipient_id": conversation.id}
            )
            remember(self._direct_channels, conversation.id, opened["id"])
        return self._direct_channels[conversation.id]


BRIDGE = Discord
