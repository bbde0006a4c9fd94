"""The calls to the Cloud API, and its webhook."""

import hmac
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx
from pywa.errors import WhatsAppError
from pywa.types.callback import Button
from pywa.types.templates import BodyText, QuickReplyButton
from pywa_async.api import GraphAPIAsync

from threadwork.errors import UnauthenticatedError
from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.base import Bridge, Context, Inbox
from threadwork.features.bridges.platforms.inbound import Attachment
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing, Upload
from threadwork.features.bridges.platforms.transfers import fetch
from threadwork.features.bridges.platforms.whatsapp import checks, notifications, templates
from threadwork.features.bridges.platforms.whatsapp.failures import answer_to, failure
from threadwork.features.bridges.platforms.whatsapp.rendering import on_one_line, render
from threadwork.net.failures import DeliveryError
from threadwork.net.inbound.github import GitHub
from threadwork.net.inbound.requests import Request
from threadwork.schemas.bridges import Conversation, Finding, Ref, WebRequest, WebResponse

_API_VERSION = 26.0
_TIMEOUT_SECONDS = 30
_UNEXPLAINED = {"code": 131000, "message": "it gave no cause"}
_KINDS_OF_MEDIA = {"image/jpeg": "image", "image/png": "image", "video/mp4": "video", "audio/mpeg": "audio"}
_MAX_BYTES = {"image": 5_000_000, "video": 16_000_000, "audio": 16_000_000}


class WhatsApp(Bridge):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        token = context.settings["access_token"]
        if not (token.isascii() and token.isprintable()):
            raise base.revoked("the access token holds a character that no token has")
        self._http = httpx.AsyncClient(timeout=_TIMEOUT_SECONDS)
        self._api = GraphAPIAsync(token, self._http, _API_VERSION)
        if context.api_url:  # The SDK has just set its own.
            self._http.base_url = f"{context.api_url.rstrip('/')}/v{_API_VERSION}"

    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        text, where, key = render(message.text), envelope.conversation, envelope.key
        if envelope.outside_window:
            return await self._post(where, "template", self._template(text, message), key)
        if not message.buttons:
            return await self._post(
                where, "text", {"body": text, "preview_url": False}, key, envelope.reply_to
            )
        buttons = [Button(each.label, each.data).to_dict() for each in message.buttons]
        card = {"type": "button", "body": {"text": text}, "action": {"buttons": buttons}}
        return await self._post(where, "interactive", card, key, envelope.reply_to)

    async def send_file(self, file: Upload, envelope: Envelope) -> Ref:
        """Meta refuses the upload of a type that it does not list."""
        kind, number = (
            _KINDS_OF_MEDIA.get(file.media_type, "document"),
            self.context.settings["phone_number_id"],
        )
        if file.size > _MAX_BYTES.get(kind, file.size):
            raise base.rejected(f"WhatsApp takes no {kind} of that size")
        stored = await answer_to(self._api.upload_media(number, file.content, file.media_type, file.name))
        content = {"id": stored["id"]} | ({"filename": file.name} if kind == "document" else {})
        if file.caption and kind != "audio":
            content["caption"] = file.caption
        sent = await self._post(envelope.conversation, kind, content, envelope.key, envelope.reply_to)
        return Ref(sent.id, stored["id"])

    async def delete_file(self, conversation: Conversation, target: Ref) -> None:
        """From Meta's storage, which drops it by itself after 30 days. The message stays on the phone."""
        if target.handle:
            with base.unless_rejected():
                await answer_to(self._api.delete_media(target.handle))

    async def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        """An address lasts five minutes, so each attempt asks for one."""
        found = await answer_to(self._api.get_media_url(file.handle))
        async with aclosing(fetch(found["url"], self.context.settings["access_token"])) as chunks:
            async for chunk in chunks:
                yield chunk

    async def react(self, conversation: Conversation, target: Ref, emoji: str) -> None:
        """It has no key, so no failure is followed up: no template could stand in for it."""
        if not emoji.isascii():  # A shortcode without a character.
            await self._post(conversation, "reaction", {"message_id": target.id, "emoji": emoji})

    async def check(self) -> list[Finding]:
        return await checks.check(self._api, self.context)

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        settings = self.context.settings
        if request.method == "GET":
            given = request.query.get("hub.verify_token", "").encode(errors="replace")
            matches = hmac.compare_digest(given, settings["verify_token"].encode())
            if not matches or request.query.get("hub.mode") != "subscribe":
                raise UnauthenticatedError("the verify token is missing or wrong")
            return WebResponse(body=request.query.get("hub.challenge", "").encode(errors="replace"))
        # Meta signs as GitHub does.
        GitHub().verify(Request(request.headers, request.body), [settings["app_secret"]], self.context.now())
        for batch in notifications.batches(request.body, settings["phone_number_id"]):
            await _take(batch, inbox)
        return WebResponse()

    async def close(self) -> None:
        await self._http.aclose()

    def _template(self, text: str, message: Outgoing) -> dict[str, Any]:
        settings = self.context.settings
        body = BodyText.params(on_one_line(text)).to_dict()  # type: ignore[arg-type]
        buttons = [
            QuickReplyButton.params(callback_data=each.data, index=index).to_dict()
            for index, each in enumerate(message.buttons)
        ]
        return {
            "name": templates.name(settings, [each.label for each in message.buttons]),
            "language": {"code": settings["template_language"]},
            "components": [body, *buttons],
        }

    async def _post(
        self,
        where: Conversation,
        kind: str,
        content: dict[str, Any],
        key: str | None = None,
        quoted: Ref | None = None,
    ) -> Ref:
        if not where.direct:
            raise base.rejected(f"this bridge writes only one to one: link @{where.id}, not {where.id}")
        answer = await answer_to(
            self._api.send_message(
                sender=self.context.settings["phone_number_id"],
                to=None,
                recipient=where.id,
                recipient_type="individual",
                typ=kind,
                msg=content,
                reply_to_message_id=quoted.id if quoted else None,
                biz_opaque_callback_data=key,
            )
        )
        return Ref(answer["messages"][0]["id"])


async def _take(batch: notifications.Batch, inbox: Inbox) -> None:
    for message in sorted(batch.messages, key=lambda each: each.timestamp):
        if (conversation := batch.conversation_of(message)) is not None:
            await inbox.heard(conversation, message.timestamp * 1000)
            if (event := notifications.event(message, conversation)) is not None:
                await inbox.receive(event)
    for receipt in batch.statuses:
        if receipt.key and receipt.status in ("delivered", "read", "failed"):
            await inbox.settled(receipt.key, _late(receipt.errors) if receipt.status == "failed" else None)


def _late(errors: list[dict[str, Any]]) -> DeliveryError:
    error = errors[0] if errors else _UNEXPLAINED
    return failure(WhatsAppError.from_dict({"message": error.get("title", ""), **error}))


BRIDGE = WhatsApp
