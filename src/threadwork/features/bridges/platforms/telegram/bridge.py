"""The calls to Telegram, and the two ways that its updates come in."""

import asyncio
import hmac
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, TypeVar

import msgspec
from aiogram import Bot, exceptions, methods, types
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import PRODUCTION, TelegramAPIServer
from aiogram.utils.token import TokenValidationError

from threadwork.errors import InvalidError, UnauthenticatedError
from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.base import Bridge, Context, Inbox
from threadwork.features.bridges.platforms.decoding import skipping_unreadable
from threadwork.features.bridges.platforms.inbound import Attachment
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing, Status, Upload
from threadwork.features.bridges.platforms.telegram import updates
from threadwork.features.bridges.platforms.telegram.rendering import render
from threadwork.features.bridges.platforms.transfers import TRANSFER_SECONDS, fetch
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Conversation, Finding, Ref, WebRequest, WebResponse

T = TypeVar("T")

_POLL_SECONDS = 25
_TIMEOUT_SECONDS = _POLL_SECONDS + 10
_MAX_ALERT_CHARACTERS = 200


# These answer with plain data, since aiogram's models fail at any part that they do not know.
class _GetUpdates(methods.GetUpdates):
    __returning__ = list[dict[str, Any]]


class _SendMessage(methods.SendMessage):
    __returning__ = dict[str, Any]


class _SendDocument(methods.SendDocument):
    __returning__ = dict[str, Any]


class _EditMessageText(methods.EditMessageText):
    __returning__ = Any  # type: ignore[assignment]


class _EditMessageMedia(methods.EditMessageMedia):
    __returning__ = Any  # type: ignore[assignment]


class _Document(types.InputFile):
    def __init__(self, file: Upload) -> None:
        super().__init__(file.name)
        self._content = file.content

    async def read(self, bot: Bot) -> AsyncGenerator[bytes]:
        while chunk := await asyncio.to_thread(self._content.read, self.chunk_size):
            yield chunk


class Telegram(Bridge):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        token = context.settings["bot_token"]
        api = TelegramAPIServer.from_base(context.api_url) if context.api_url else PRODUCTION
        try:
            self._bot = Bot(token, AiohttpSession(api=api, timeout=_TIMEOUT_SECONDS))
        except TokenValidationError:
            raise base.revoked("the bot token is not of the form 123456:ABC") from None
        self._polls = context.settings["mode"] == "polling"
        # Derived, so that there is one secret to keep, and a new token ends the old one's webhook.
        self._webhook_secret = hmac.new(token.encode(), b"webhook", "sha256").hexdigest()
        self._me: types.User | None = None

    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        request = _SendMessage(
            reply_parameters=_quoted(envelope),
            disable_notification=message.silent,
            **_content(message, envelope),
        )
        sent: Any = await self._call(request)
        return Ref(str(sent["message_id"]))

    async def send_file(self, file: Upload, envelope: Envelope) -> Ref:
        request = _SendDocument(  # type: ignore[call-arg]
            chat_id=envelope.conversation.id,
            document=_Document(file),
            caption=file.caption or None,
            reply_parameters=_quoted(envelope),
        )
        sent: Any = await self._call(request, TRANSFER_SECONDS)
        return Ref(str(sent["message_id"]))

    async def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        """Telegram refuses a bot any file of over 20 MB."""
        found = await self._call(methods.GetFile(file_id=file.handle))
        async with aclosing(
            fetch(self._bot.session.api.file_url(self._bot.token, found.file_path or ""))
        ) as chunks:
            async for chunk in chunks:
                yield chunk

    async def delete(self, conversation: Conversation, target: Ref) -> None:
        await self._call(methods.DeleteMessage(chat_id=conversation.id, message_id=int(target.id)))

    async def delete_file(self, conversation: Conversation, target: Ref) -> None:
        """A bot may delete its messages for 48 hours, but can always put another file in one."""
        with base.unless_rejected():
            await self.delete(conversation, target)
            return
        stand_in = types.InputMediaDocument(media=types.BufferedInputFile(b"Removed.\n", "removed.txt"))
        await self._call(
            _EditMessageMedia(chat_id=conversation.id, message_id=int(target.id), media=stand_in)
        )

    async def edit(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        try:
            await self._call(_EditMessageText(message_id=int(target.id), **_content(message, envelope)))
        except DeliveryError as error:
            if "message is not modified" not in str(error):
                raise

    async def react(self, conversation: Conversation, target: Ref, emoji: str) -> None:
        reaction = types.ReactionTypeEmoji(emoji=emoji.replace("\ufe0f", ""))
        try:
            await self._call(
                methods.SetMessageReaction(
                    chat_id=conversation.id, message_id=int(target.id), reaction=[reaction]
                )
            )
        except DeliveryError as error:
            if "REACTION_INVALID" not in str(error):  # A chat allows only a few emoji.
                raise

    async def show_status(self, conversation: Conversation, thread: Ref, status: Status) -> None:
        if status.text:
            await self._call(methods.SendChatAction(chat_id=conversation.id, action="typing"))

    async def check(self) -> list[Finding]:
        me = await self._call(methods.GetMe())
        found = [Finding(True, f"the token is that of @{me.username}")]
        if not me.can_read_all_group_messages:
            text = (
                "privacy mode is on: send /setprivacy to @BotFather, or make the bot an admin of each group"
            )
            found.append(Finding(False, text))
        if not self._polls:
            hook = await self._call(methods.GetWebhookInfo())
            if hook.url != self.context.webhook_url:
                found.append(Finding(False, "the webhook is not registered: give --public-url, and serve"))
            elif hook.pending_update_count and hook.last_error_message:
                found.append(Finding(False, f"the webhook fails: {hook.last_error_message}"))
        return found

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        given = request.headers.get("x-telegram-bot-api-secret-token", "")
        if self._polls or not hmac.compare_digest(given.encode(), self._webhook_secret.encode()):
            raise UnauthenticatedError("the secret token is missing or wrong")
        try:
            update = json.loads(request.body)
            msgspec.convert(update["update_id"], int)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InvalidError("the body is not an update") from None
        await self._take(update, inbox)
        return WebResponse()

    async def listen(self, inbox: Inbox) -> None:
        await self._identify()
        if not self._polls:
            if (url := self.context.webhook_url) is None:
                raise base.rejected("a webhook needs the server's address: add the bridge with --public-url")
            secret, wanted = self._webhook_secret, updates.WANTED
            # One connection keeps the updates in order.
            await self._call(
                methods.SetWebhook(url=url, secret_token=secret, allowed_updates=wanted, max_connections=1)
            )
            inbox.connected()
            return
        await self._call(methods.DeleteWebhook())
        inbox.connected()
        offset = None
        while True:
            # A higher offset is the acknowledgement. Ids start anew after a quiet week, so it is not kept.
            poll = _GetUpdates(offset=offset, timeout=_POLL_SECONDS, allowed_updates=updates.WANTED)
            offset = None
            batch: Any = await self._call(poll)
            for update in batch:
                await self._take(update, inbox)
                offset = update["update_id"] + 1

    async def close(self) -> None:
        await self._bot.session.close()

    async def _identify(self) -> types.User:
        self._me = self._me or await self._call(methods.GetMe())
        return self._me

    async def _take(self, data: dict[str, Any], inbox: Inbox) -> None:
        notice, update = "", updates.Update(data["update_id"])
        with skipping_unreadable("Telegram"):
            update = msgspec.convert(data, updates.Update)
        if (message := update.message) is not None and message.migrate_to_chat_id is not None:
            await inbox.moved(
                Conversation(str(message.chat.id)), Conversation(str(message.migrate_to_chat_id))
            )
        for event in updates.events(update, await self._identify()):
            notice = (await inbox.receive(event)).notice[:_MAX_ALERT_CHARACTERS]
        if (query := update.callback_query) is not None:
            with suppress(DeliveryError):  # The press has counted, and an old query cannot be answered.
                await self._call(
                    methods.AnswerCallbackQuery(
                        callback_query_id=query.id, text=notice, show_alert=bool(notice)
                    )
                )

    async def _call(self, method: methods.TelegramMethod[T], seconds: int | None = None) -> T:
        try:
            return await self._bot(method, seconds)
        except exceptions.TelegramRetryAfter as error:
            raise base.throttled(error.retry_after) from None
        except exceptions.TelegramUnauthorizedError:
            raise base.revoked("Telegram refuses the bot token") from None
        except exceptions.TelegramMigrateToChat as error:
            raise base.rejected(f"the group has become the supergroup {error.migrate_to_chat_id}") from None
        except exceptions.TelegramEntityTooLarge:
            raise base.rejected("it is too large for Telegram") from None
        except (exceptions.TelegramNetworkError, exceptions.TelegramServerError) as error:
            raise base.unreachable(error.message) from None
        except exceptions.TelegramAPIError as error:
            is_gone = any(f"message to {deed} not found" in error.message for deed in ("edit", "delete"))
            raise (base.GoneError() if is_gone else base.rejected(error.message)) from None
        except exceptions.ClientDecodeError:
            raise base.unreachable("the answer is not the Bot API's") from None


def _quoted(envelope: Envelope) -> types.ReplyParameters | None:
    if envelope.reply_to is None:
        return None
    return types.ReplyParameters(message_id=int(envelope.reply_to.id), allow_sending_without_reply=True)


def _content(message: Outgoing, envelope: Envelope) -> dict[str, Any]:
    text, entities = render(message.text)
    row = [types.InlineKeyboardButton(text=each.label, callback_data=each.data) for each in message.buttons]
    return {
        "chat_id": envelope.conversation.id,
        "text": text,
        "entities": entities,
        "link_preview_options": types.LinkPreviewOptions(is_disabled=True),
        "reply_markup": types.InlineKeyboardMarkup(inline_keyboard=[row]) if row else None,
    }


BRIDGE = Telegram
