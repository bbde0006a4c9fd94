"""One Chat app: its messages through the Chat API, and its events at the webhook."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any
from urllib.parse import quote
from uuid import UUID

import msgspec
from google.apps.chat_v1 import Space

from threadwork.errors import InvalidError
from threadwork.features.bridges.platforms.base import Bridge, Context, Inbox, rejected, unreachable
from threadwork.features.bridges.platforms.caches import remember
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.googlechat import dialogs, events, rendering
from threadwork.features.bridges.platforms.googlechat.api import Api
from threadwork.features.bridges.platforms.googlechat.tokens import Verifier
from threadwork.features.bridges.platforms.inbound import Attachment
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing, Response
from threadwork.features.bridges.platforms.transfers import fetch
from threadwork.schemas.bridges import Conversation, Finding, Ref, WebRequest, WebResponse


class GoogleChat(Bridge):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._api, self._verifier = (
            Api(context.settings["service_account"], context.api_url),
            Verifier(context),
        )
        self._is_add_on = context.settings["mode"] == "addon"
        # An add-on's button holds the address to call. Any other's holds a name, which comes back unread.
        self._function = (self._is_add_on and context.webhook_url) or "answer"
        self._direct: dict[str, str] = {}
        self._named: set[str] = set()

    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        space, built = await self._space(envelope.conversation), rendering.message(message, self._function)
        request = {"parent": space, "request_id": str(UUID(envelope.key))}
        if envelope.thread and envelope.thread.handle and await self._is_named(envelope.conversation):
            built.thread.name = f"{space}/threads/{envelope.thread.handle}"
            request["message_reply_option"] = "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"
        sent = await self._api.call("create_message", message=built, **request)
        if not sent.name:
            raise unreachable("Google's answer names no message")
        return events.ref(sent.name, sent.thread.name)

    async def edit(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        built = rendering.message(message, self._function)
        built.name = await self._message(envelope.conversation, target)
        await self._api.call("update_message", message=built, update_mask={"paths": ["text", "cards_v2"]})

    async def delete(self, conversation: Conversation, target: Ref) -> None:
        await self._api.call("delete_message", name=await self._message(conversation, target))

    async def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        """The SDK lacks the media API."""
        if not file.handle:
            raise rejected("it is in Google Drive, which the app cannot read")
        url = f"{self._api.url}/v1/media/{quote(file.handle)}?alt=media"
        async with aclosing(fetch(url, await self._api.token())) as chunks:
            async for chunk in chunks:
                yield chunk

    async def check(self) -> list[Finding]:
        await self._api.token(fresh=True)
        page = await self._api.call("list_spaces", page_size=1)
        findings = [Finding(True, "the service account's key holds, and the Chat API is enabled")]
        if not (page.spaces or page.next_page_token):
            findings.append(Finding(False, "the app is in no space: add it to one"))
        if not self.context.settings["project_number"].isdecimal():
            findings.append(Finding(False, "project_number must be the project's number, and not its id"))
        if not (self.context.webhook_url or "").startswith("https://"):
            findings.append(Finding(False, "the webhook needs an https address: give --public-url"))
        return findings

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        await self._verifier.verify(request.headers.get("authorization", ""))
        try:
            event, inbound = msgspec.json.decode(request.body, type=dict[str, Any]), None
        except (ValueError, RecursionError):
            raise InvalidError("the body is not an event") from None
        with skipping_unreadable("Google Chat"):
            event = events.from_add_on(event) if self._is_add_on else event
            inbound = events.read(event)
        response, answer = await inbox.receive(inbound) if inbound else Response(), {}
        if event.get("isDialogEvent"):
            card = dialogs.following(event, response, self._function)
            answer = (dialogs.for_add_on if self._is_add_on else dialogs.for_app)(card, response.notice)
        return WebResponse(200, msgspec.json.encode(answer), "application/json")

    async def close(self) -> None:
        self._api.close()

    async def _message(self, where: Conversation, message: Ref) -> str:
        return f"{await self._space(where)}/messages/{quote(message.id, safe='')}"

    async def _space(self, where: Conversation) -> str:
        if not where.direct:
            return f"spaces/{quote(where.id, safe='')}"
        if where.id not in self._direct:
            found = await self._api.call("find_direct_message", name=f"users/{where.id}")
            remember(self._direct, where.id, found.name)
        return self._direct[where.id]

    async def _is_named(self, where: Conversation) -> bool:
        """Only there may an app reply in a thread. A group chat can become one, so it is asked again."""
        if where.direct:
            return False
        if where.id not in self._named:
            found = await self._api.call("get_space", name=await self._space(where))
            if found.space_type == Space.SpaceType.SPACE:
                self._named.add(where.id)
        return where.id in self._named


BRIDGE = GoogleChat
