"""The Bot API, with its documented limits. Requests and updates are checked against aiogram's models."""

import asyncio
import json
import re
from itertools import count
from urllib.parse import unquote, urlsplit

from aiohttp import web
from features.bridges.fakes import UPLOAD, Fake, Posted, until

BOT = {"id": 4200, "is_bot": True, "first_name": "Threadwork", "username": "threadwork_bot"}
JSON_FIELDS = {
    "entities",
    "reply_markup",
    "reply_parameters",
    "link_preview_options",
    "allowed_updates",
    "reaction",
    "media",
}
RETRY_AFTER_SECONDS = 7


class Refusal(Exception):
    def __init__(self, code, description, **parameters):
        self.body = {"ok": False, "error_code": code, "description": description, "parameters": parameters}


class Telegram(Fake):
    modes = ({"mode": "polling"}, {"mode": "webhook"})
    accounts = {"ana": "1001", "bo": "1002", "eve": "1003"}
    group = "-1001234567890"

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.secrets = {"bot_token": "4200:first-token-of-the-fake"}
        self.privacy_mode, self.hook, self.updates, self.last = False, None, [], None
        self.reactions, self.actions, self.polls, self._sent_at = [], [], [], {}
        self._numbers, self._queries, self._free_at, self._arrived = count(1), {}, {}, asyncio.Event()

    def routes(self):
        return [
            web.post("/bot{token}/{method}", self._handle),
            web.get("/file/bot{token}/documents/{key}", self.serve),
        ]

    def is_ready(self):
        return bool(self.hook or self.polls)

    def renew(self):
        self.revoked, self.secrets = False, {"bot_token": "4200:second-token-of-the-fake"}

    async def hang_up(self):
        if self.hook is None:
            (await until(lambda: self.polls))[-1].transport.abort()

    async def say(self, account, text, *, reply_to=None, chat=None, unchecked=False, **more):
        message = self._message(chat or self.group, text, _user(account)) | more
        if text is None:
            del message["text"]
        if reply_to is not None:
            message["reply_to_message"] = self._message(self.group, "…", BOT) | {"message_id": int(reply_to)}
        await self.deliver(unchecked=unchecked, message=message)
        return str(message["message_id"])

    async def attach(self, account, name, content):
        document = {"file_id": self.store(content), "file_unique_id": "u", "file_name": name}
        await self.say(account, None, document=document)

    async def press(self, account, card, label, data=None):
        query = {"id": str(next(self._numbers)), "from": _user(account), "chat_instance": "1"}
        self._queries[query["id"]] = account
        message = self._message(card.conversation.lstrip("@"), card.text, BOT) | {"message_id": int(card.id)}
        await self.deliver(callback_query=query | {"message": message, "data": data or card.buttons[label]})

    async def react(self, account, message, emoji):
        change = {"chat": _chat(self.group), "message_id": int(message), "user": _user(account), "date": 1}
        new = [{"type": "emoji", "emoji": emoji}]
        await self.deliver(message_reaction=change | {"old_reaction": [], "new_reaction": new})

    async def repeat(self):
        last = self.last
        await self._push(last)
        await self.deliver(message=self._message(self.group, self.posted[-1].text, BOT))
        await self.deliver(edited_message=last["message"])

    async def forge(self, account, text):
        update = {"update_id": 1, "message": self._message(self.group, text, _user(account))}
        return await self._post(update, "wrong")

    async def deliver(self, *, unchecked=False, **content):
        from aiogram.types import Update

        self.last = {"update_id": next(self._numbers), **content}
        assert unchecked or not Update.model_validate(self.last).model_extra
        await self._push(self.last)

    async def _push(self, update):
        if self.hook is not None:
            assert await self._post(update, self.hook.secret_token) == 200
            return
        self.updates.append(update)
        self._arrived.set()
        await until(lambda: update not in self.updates)

    async def moderate(self, message):
        self.forget(message.id)

    async def _post(self, update, secret):
        headers = {"X-Telegram-Bot-Api-Secret-Token": secret}
        async with self.http.post(self.webhook_url, json=update, headers=headers) as response:
            return response.status

    def _message(self, chat, text, sender):
        date = self.clock.now() // 1000
        return {
            "message_id": next(self._numbers),
            "date": date,
            "chat": _chat(chat),
            "from": sender,
            "text": text,
        }

    async def _handle(self, request):
        from aiogram import methods

        name, form = request.match_info["method"], await request.post()
        try:
            if self.revoked or request.match_info["token"] != self.secrets["bot_token"]:
                raise Refusal(401, "Unauthorized")
            fields = {key: json.loads(value) if key in JSON_FIELDS else value for key, value in form.items()}
            attached = fields.get("document") or fields.get("media", {}).get("media", "")
            if (document := fields.pop(attached.removeprefix("attach://"), None)) is not None:
                request[UPLOAD] = (unquote(document.filename), document.file.read())
            call = getattr(methods, name[0].upper() + name[1:]).model_validate(fields)
            self._require(not call.model_extra, f"unknown fields in {name}")
            result = await getattr(self, f"_{name}")(call, request)
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.body["error_code"])
        return web.json_response({"ok": True, "result": result})

    def _require(self, holds, description):
        if not holds:
            self.violations.append(description)
            raise Refusal(400, f"Bad Request: {description}")

    async def _getMe(self, *_):
        return BOT | {"can_read_all_group_messages": not self.privacy_mode}

    async def _setWebhook(self, call, _):
        self._require(call.url == self.webhook_url, "bad webhook")
        self._require(re.fullmatch(r"[\w-]{1,256}", call.secret_token, re.ASCII), "bad secret token")
        self.hook = call
        return True

    async def _deleteWebhook(self, *_):
        self.hook = None
        return True

    async def _getWebhookInfo(self, *_):
        return {
            "url": self.hook.url if self.hook else "",
            "has_custom_certificate": False,
            "pending_update_count": 0,
        }

    async def _getUpdates(self, call, request):
        if self.hook is not None:
            raise Refusal(409, "Conflict: can't use getUpdates method while webhook is active")
        self._require("message_reaction" in call.allowed_updates, "reactions were not asked for")
        self.updates = [each for each in self.updates if each["update_id"] >= (call.offset or 0)]
        self.polls.append(request)
        try:
            while not self.updates:
                self._arrived.clear()
                await self._arrived.wait()
        finally:
            self.polls.remove(request)
        return self.updates

    async def _getFile(self, call, _):
        return {"file_id": call.file_id, "file_unique_id": "u", "file_path": f"documents/{call.file_id}"}

    async def _deleteMessage(self, call, _):
        message = self._find(call, "delete")
        if self.clock.now() - self._sent_at[message.id] >= 48 * 3_600_000:
            raise Refusal(400, "Bad Request: message can't be deleted for everyone")
        self.forget(message.id)
        return True

    async def _editMessageMedia(self, call, request):
        self._find(call, "edit").file = request[UPLOAD]
        return self._message(str(call.chat_id), "", BOT) | {"message_id": call.message_id}

    def _find(self, call, deed):
        for each in self.posted:
            if each.id == str(call.message_id):
                return each
        raise Refusal(400, f"Bad Request: message to {deed} not found")

    async def _sendDocument(self, call, request):
        return await self._post_as({"text": call.caption or "", "file": request[UPLOAD]}, call, request)

    async def _sendMessage(self, call, request):
        return await self._post_as(self._read(call), call, request)

    async def _post_as(self, seen, call, request):
        chat, now, fault = str(call.chat_id), self.clock.now(), self.next_fault()
        if fault == "drop":
            request.transport.abort()
            raise Refusal(500, "never seen")
        if fault == "refuse":
            raise Refusal(400, "Bad Request: ENTITIES_TOO_LONG")
        if now < self._free_at.get(chat, 0):
            self.violations.append(f"too many messages to {chat}")
        if fault == "throttle":
            self._free_at[chat] = now + RETRY_AFTER_SECONDS * 1000
            raise Refusal(429, "Too Many Requests", retry_after=RETRY_AFTER_SECONDS)
        self._free_at[chat] = now + (3000 if chat.startswith("-") else 1000)
        message, quoted = self._message(chat, seen["text"], BOT), call.reply_parameters
        where = chat if chat.startswith("-") else f"@{chat}"
        reply_to = quoted and str(quoted.message_id)
        self.posted.append(Posted(str(message["message_id"]), where, reply_to=reply_to, **seen))
        self._sent_at[self.posted[-1].id] = now
        if fault == "lose":
            request.transport.abort()
        return message | (fault if isinstance(fault, dict) else {})

    async def _editMessageText(self, call, _):
        found = self._find(call, "edit")
        if vars(found) == vars(found) | self._read(call):
            raise Refusal(400, "Bad Request: message is not modified")
        vars(found).update(self._read(call))
        return self._message(str(call.chat_id), call.text, BOT) | {"message_id": call.message_id}

    async def _answerCallbackQuery(self, call, _):
        self._require(len(call.text or "") <= 200, "MESSAGE_TOO_LONG")
        self.notices[self._queries[call.callback_query_id]].append(call.text or "")
        return True

    async def _setMessageReaction(self, call, _):
        if call.reaction[0].emoji not in "👍👎❤🔥🎉👀":
            raise Refusal(400, "Bad Request: REACTION_INVALID")
        self.reactions.append((str(call.message_id), call.reaction[0].emoji))
        return True

    async def _sendChatAction(self, call, _):
        self.actions.append(call.action)
        return True

    def _read(self, call):
        units, marked, pings = call.text.encode("utf-16-le"), [], []
        self._require(call.text.strip() and len(units) <= 2 * 4096, "the text is empty or too long")
        self._require(not isinstance(call.parse_mode, str), "this fake reads no markup")
        prose = bytearray(units)
        for entity in call.entities or ():
            start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
            self._require(start < end <= len(units), "an entity lies outside the text")
            if (entity.url or "").startswith("tg://user?id="):
                pings.append(entity.url.partition("=")[2])
            else:
                self._require(not entity.url or "." in urlsplit(entity.url).hostname, "Wrong HTTP URL")
                marked.append(units[start:end].decode("utf-16-le"))
            if entity.type in ("code", "pre"):
                prose[start:end] = " ".encode("utf-16-le") * entity.length
        pings += re.findall(r"(?<!\w)@\w{4,}", prose.decode("utf-16-le"))
        rows = call.reply_markup.inline_keyboard if call.reply_markup else ()
        buttons = {button.text: button.callback_data for row in rows for button in row}
        self._require(all(0 < len(data.encode()) <= 64 for data in buttons.values()), "BUTTON_DATA_INVALID")
        return {"text": call.text, "buttons": buttons, "pings": pings, "marked": marked}


def _user(account):
    return {"id": int(account), "is_bot": False, "first_name": "Someone"}


def _chat(chat):
    return {"id": int(chat), "type": "supergroup" if chat.startswith("-") else "private"}


FAKE = Telegram
