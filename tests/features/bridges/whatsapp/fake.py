"""The Cloud API, with its limits and its window. What it delivers is first read by pywa's models."""

import hmac
import json
import re
from itertools import count

from aiohttp import web
from features.bridges.fakes import Fake, Posted
from features.bridges.whatsapp import schema

from threadwork.features.bridges.platforms.whatsapp import templates

NUMBER, ACCOUNT = "106", "102"
WINDOW_MS, PAIR_MS = 24 * 3_600_000, 6000
MARKUP = re.compile(
    r"```(.+?)```|(?<![\w\u2060])([*_~`])(?![\s\u2060])([^\n]+?)(?<![\s\u2060])\2(?!\w)", re.DOTALL
)
LINE_MARKUP = re.compile(r"^(?:>|[-*]|\d+\.) .*", re.MULTILINE)


class Refusal(Exception):
    def __init__(self, code, details, status=400):
        self.status = status
        self.error = {"code": code, "message": f"(#{code})", "error_data": {"details": details}}


class WhatsApp(Fake):
    modes = ({"phone_number_id": NUMBER, "business_account_id": ACCOUNT},)
    accounts = {"ana": "US.1001", "bo": "US.1002", "eve": "BR.1003"}

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.secrets = {
            "access_token": "EAAfirst",
            "app_secret": "0a1b2c3d4e5f",
            "verify_token": "open-sesame",
        }
        submitted = json.loads(
            templates.manifest({"template_prefix": "threadwork", "template_language": "en"})
        )
        self.templates = {each["name"]: each | {"status": "APPROVED"} for each in submitted}
        self.permissions = ["whatsapp_business_messaging", "whatsapp_business_management"]
        self.apps = [{"whatsapp_business_api_data": {"id": "7", "name": "Threadwork"}}]
        self.refuses_at_once = False
        """Whether a closed window shows in the answer, and not in a status after it."""
        self.requests, self.reactions, self.heard_at, self.last = {}, [], {}, None
        self._names = {}
        self._numbers, self._free_at = count(1), {}

    def home(self, account):
        return f"@{account}"

    def routes(self):
        return [web.route("*", "/v26.0/{path:.+}", self._handle), web.get("/attachments/{key}", self._media)]

    def renew(self):
        self.revoked, self.secrets = False, self.secrets | {"access_token": "EAAsecond"}

    async def say(self, account, text, *, reply_to=None, **more):
        context = {"context": {"from": "15550100", "id": reply_to}} if reply_to else {}
        return await self.write(account, "text", {"body": text}, **context, **more)

    async def attach(self, account, name, content):
        media = {"id": self.store(content), "mime_type": "application/pdf", "sha256": "", "filename": name}
        await self.write(account, "document", media | {"url": f"{self.url}/attachments/{media['id']}"})

    async def press(self, account, card, label):
        data, context = card.buttons[label], {"from": "15550100", "id": card.id}
        if self.requests[card.id]["type"] == "template":
            await self.write(account, "button", {"payload": data, "text": label}, context=context)
        else:
            reply = {"type": "button_reply", "button_reply": {"id": data, "title": label}}
            await self.write(account, "interactive", reply, context=context)

    async def repeat(self):
        assert await self.post(self.last) == 200
        for status in ("sent", "delivered", "read"):
            await self.report(self.posted[-1].id, status)

    async def forge(self, account, text):
        return await self.post(
            notification(self.change(self.message(account, "text", {"body": text}))), "wrong"
        )

    async def write(self, account, kind, content, **more):
        message = self.message(account, kind, content, **more)
        self.heard_at[account] = max(self.heard_at.get(account, 0), int(message["timestamp"]) * 1000)
        self.last = notification(self.change(message))
        read_by_the_sdk("CallbackButton" if kind in ("button", "interactive") else "Message", self.last)
        assert await self.post(self.last) == 200
        return message["id"]

    async def report(self, message_id, status, code=None, details=""):
        request = self.requests[message_id]
        entry = {"id": message_id, "status": status, "timestamp": str(self.clock.now() // 1000)}
        entry["recipient_user_id"] = request["recipient"]
        if key := request.get("biz_opaque_callback_data"):
            entry["biz_opaque_callback_data"] = key
        if code:
            entry["errors"] = [Refusal(code, details).error | {"title": details}]
        body = notification(change(statuses=[entry], contacts=[{"user_id": request["recipient"]}]))
        read_by_the_sdk("MessageStatus", body)
        assert await self.post(body) == 200

    def message(self, account, kind, content, age_ms=0, **more):
        sent = {"id": f"wamid.{next(self._numbers)}", "timestamp": str((self.clock.now() - age_ms) // 1000)}
        return {"from_user_id": account, **sent, "type": kind, kind: content, **more}

    def change(self, *messages, number=NUMBER):
        contacts = [{"profile": {"name": "Someone"}, "user_id": each["from_user_id"]} for each in messages]
        return change(number, contacts=contacts, messages=messages)

    async def post(self, body, secret=None):
        data = json.dumps(body).encode()
        digest = hmac.new((secret or self.secrets["app_secret"]).encode(), data, "sha256").hexdigest()
        headers = {"X-Hub-Signature-256": f"sha256={digest}", "Content-Type": "application/json"}
        async with self.http.post(self.webhook_url, data=data, headers=headers) as response:
            return response.status

    async def _media(self, request):
        return await self.serve(request, self.secrets["access_token"])

    def _upload(self, form):
        self._require(form["messaging_product"] == "whatsapp", 100, "no messaging_product")
        if form["type"] not in ("application/pdf", "text/plain", "image/png"):
            raise Refusal(100, "Param file must be a file with one of the following types")
        self._names[key := self.store(form["file"].file.read())] = form["file"].filename
        return {"id": key}

    async def _handle(self, request):
        path = request.match_info["path"]
        try:
            if self.revoked or request.headers["Authorization"] != f"Bearer {self.secrets['access_token']}":
                raise Refusal(190, "The access token has expired", 401)
            if (request.method, path) == ("POST", f"{NUMBER}/messages"):
                return web.json_response(await self._send(await request.json(), request))
            if (request.method, path) == ("POST", f"{NUMBER}/media"):
                return web.json_response(self._upload(await request.post()))
            if request.method == "DELETE" and self.stored.pop(path, None):
                return web.json_response({"success": True})
            return web.json_response(self._look_up(path, request.query))
        except Refusal as refusal:
            return web.json_response({"error": refusal.error}, status=refusal.status)

    def _look_up(self, path, query):
        found = {
            f"{ACCOUNT}/subscribed_apps": self.apps,
            f"{ACCOUNT}/message_templates": [
                each for name, each in self.templates.items() if query.get("name", "") in name
            ],
        }
        if path == "debug_token" and query["input_token"] == self.secrets["access_token"]:
            return {"data": {"type": "SYSTEM_USER", "is_valid": True, "scopes": self.permissions}}
        if path in self.stored:
            return {"id": path, "url": f"{self.url}/attachments/{path}", "messaging_product": "whatsapp"}
        if path == NUMBER:
            return {"id": NUMBER, "display_phone_number": "+1 555-0100", "status": "CONNECTED"}
        if path not in found:
            raise Refusal(100, f"Object with ID '{path}' does not exist")
        return {"data": found[path]}

    def _require(self, holds, code, details):
        if not holds:
            self.violations.append(details)
            raise Refusal(code, details)

    async def _send(self, body, request):
        self._require(not (faults := schema.faults(body)), 100, str(faults))
        account, kind, now, fault = body["recipient"], body["type"], self.clock.now(), self.next_fault()
        if fault == "drop":
            request.transport.abort()
            raise Refusal(131000, "never seen", 500)
        self._require(now >= self._free_at.get(account, 0), 131056, f"too many messages to {account}")
        self._free_at[account] = now + PAIR_MS
        if fault == "refuse":
            raise Refusal(131009, "Parameter value is not valid")
        if fault:
            raise Refusal(131056, "Pair rate limit hit") if fault == "throttle" else fault
        text, buttons = self._content(kind, body[kind])
        self.requests[message_id := f"wamid.{next(self._numbers)}"] = body
        if kind != "template" and now - self.heard_at.get(account, 0) >= WINDOW_MS:
            if self.refuses_at_once:
                raise Refusal(131047, "Re-engagement message")
            await self.report(message_id, "failed", 131047, "Re-engagement message")
        elif kind == "reaction":
            self.reactions.append((body[kind]["message_id"], body[kind]["emoji"]))
        else:
            marked, quoted = LINE_MARKUP.findall(text), body.get("context", {}).get("message_id")
            self.posted.append(
                Posted(message_id, f"@{account}", shown(text, marked), buttons, quoted, [], marked)
            )
            if media := body[kind].get("id"):
                self.posted[-1].file = (body[kind].get("filename", self._names[media]), self.stored[media])
        contact = {"input": account, "user_id": account}
        return {"messaging_product": "whatsapp", "contacts": [contact], "messages": [{"id": message_id}]}

    def _content(self, kind, content):
        if kind == "template":
            return self._filled(content)
        if kind != "interactive":
            return content.get("body") or content.get("caption", ""), {}
        given = content["action"]["buttons"]
        buttons = {each["reply"]["title"]: each["reply"]["id"] for each in given}
        self._require(len(buttons) == len(given), 131009, "a title repeats")
        return content["body"]["text"], buttons

    def _filled(self, content):
        template = self.templates.get(content["name"])
        if template is None or template["language"] != content["language"]["code"]:
            raise Refusal(132001, f"template name ({content['name']}) does not exist")
        (body, *rows), (values, *payloads) = template["components"], content["components"]
        labels = [each["text"] for row in rows for each in row["buttons"]]
        self._require(len(values["parameters"]) == 1 and len(payloads) == len(labels), 132000, "wrong count")
        value = values["parameters"][0]["text"]
        self._require(not re.search(r"[\n\t]| {5}", value), 132018, "a parameter has a line break or a gap")
        text = body["text"].replace("{{1}}", value)
        self._require(len(text) <= 1024, 132005, "the filled template is too long")
        return text, {labels[each["index"]]: each["parameters"][0]["payload"] for each in payloads}


def shown(text, marked):
    """The app's parser is not published. This one follows the marks as its help pages describe them."""

    def inner(found):
        marked.append(found[1] or (found[3] if found[2] == "`" else shown(found[3], [])))
        return marked[-1]

    return MARKUP.sub(inner, text)


def change(number=NUMBER, **content):
    metadata = {"display_phone_number": "15550100", "phone_number_id": number}
    return {"field": "messages", "value": {"messaging_product": "whatsapp", "metadata": metadata, **content}}


def notification(*changes):
    return {"object": "whatsapp_business_account", "entry": [{"id": ACCOUNT, "changes": changes}]}


def read_by_the_sdk(model, body):
    from pywa import WhatsApp, types

    assert getattr(types, model).from_update(WhatsApp(), body).id


FAKE = WhatsApp
