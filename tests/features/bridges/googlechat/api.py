"""The Chat API. Requests and answers must fit the discovery document, and requests the SDK's protos too."""

import json
import re
from itertools import count

from aiohttp import web
from features.bridges.fakes import Fake, Posted
from features.bridges.googlechat import schema
from features.bridges.googlechat.accounts import Accounts

MARKED = re.compile(
    r"```\n((?s:.+?))\n```|(?<![\w\u200b])([*_~`])(?![\s\u200b])(.+?)\2|<https?://[^|>]+\|([^>]+)>"
)
PING = re.compile(r"<(?:users/|chat-user data-user=\"users/)(\w+)")


class Refusal(Exception):
    def __init__(self, status, message, reason=None, headers=None):
        details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason}] if reason else []
        error = {"code": status, "message": message, "details": details}
        self.response = web.json_response({"error": error}, status=status, headers=headers)


class ChatApi(Fake):
    """Beside the common `faults`: "refuse", "lose" (it posts, and hangs up), a `Refusal`, or an `Event`."""

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.google, self.numbers, self.space_type = Accounts(self), count(1000), "SPACE"
        self.is_add_on = settings.get("mode", "addon") == "addon"
        self._requests, self._free_at = {}, {}

    def routes(self):
        handlers = {
            "spaces.list": self._list,
            "spaces.findDirectMessage": self._find,
            "spaces.get": self._get,
            "spaces.messages.create": self._create,
            "spaces.messages.update": self._update,
            "spaces.messages.delete": self._delete,
        }
        calls = [self._route(name, handler) for name, handler in handlers.items()]
        others = [web.get("/v1/media/{key:.+}", self._media), web.route("*", "/{path:.*}", self._unknown)]
        return [*self.google.routes(), *calls, *others]

    def space(self, name):
        if name.startswith("dm-"):
            return {"name": f"spaces/{name}", "spaceType": "DIRECT_MESSAGE", "singleUserBotDm": True}
        return {"name": f"spaces/{name}", "spaceType": self.space_type}

    def new_message(self, space, thread=None):
        own = f"m{next(self.numbers)}"
        return {
            "name": f"spaces/{space}/messages/{thread or own}.{own}",
            "thread": {"name": f"spaces/{space}/threads/{thread or own}"},
        } | ({"threadReply": True} if thread else {})

    def buttons(self, widget):
        """The action of each, by its label."""
        actions = {each["text"]: each["onClick"]["action"] for each in widget["buttonList"]["buttons"]}
        calls_us = all(each["function"] == self.webhook_url for each in actions.values())
        self._require(calls_us or not self.is_add_on, "an add-on's button names no address")
        return actions

    def _route(self, name, handler):
        method = schema.method(name)

        async def checked(request):
            try:
                if self.revoked or request.headers["Authorization"] != f"Bearer {self.google.access_token}":
                    raise Refusal(401, "invalid credentials")
                unknown = schema.unknown_parameters(name, request.query)
                self._require(not unknown, f"unknown parameters: {unknown}")
                answer = await handler(request)
            except Refusal as refusal:
                return refusal.response
            self.violations += schema.faults(method["response"]["$ref"], answer)
            return web.json_response(answer)

        return web.route(method["httpMethod"], f"/{method['flatPath']}", checked)

    def _require(self, holds, description):
        if not holds:
            self.violations.append(description)
            raise Refusal(400, description)

    def _write(self, space, wait_ms=1000):
        """Posts, edits and deletions share a space's quota."""
        self._require(self.clock.now() >= self._free_at.get(space, 0), f"too many writes to {space}")
        self._free_at[space] = self.clock.now() + wait_ms

    def _posted(self, request):
        space, name = request.match_info["spacesId"], request.match_info["messagesId"]
        self._write(space)
        for each in self.posted:
            if (each.conversation, each.id) == (re.sub("^dm-", "@", space), name):
                return each
        raise Refusal(404, "no such message")

    async def _unknown(self, request):
        self.violations.append(f"there is no {request.method} {request.path}")
        return web.Response(status=404)

    async def _list(self, _):
        return {"spaces": [self.space(self.group)]}

    async def _get(self, request):
        return self.space(request.match_info["spacesId"])

    async def _find(self, request):
        if (account := request.query["name"].removeprefix("users/")) not in self.accounts.values():
            raise Refusal(404, "there is no direct message with this user")
        return self.space(f"dm-{account}")

    async def _media(self, request):
        self._require(request.query["alt"] == "media", "the metadata was asked for")
        return await self.serve(request, self.google.access_token)

    async def _create(self, request):
        space, key, message = (
            request.match_info["spacesId"],
            request.query["requestId"],
            await self._body(request),
        )
        seen, fault, thread = self._read(message), self.next_fault(), None
        if isinstance(fault, Refusal):
            raise fault
        if hasattr(fault, "wait"):
            await fault.wait()
        if fault == "drop":
            request.transport.abort()
        if fault in ("drop", "refuse"):
            raise Refusal(400, "bad syntax")
        self._write(space, 3000 if fault == "throttle" else 1000)
        if fault == "throttle":
            raise Refusal(429, "slow down")
        if "messageReplyOption" in request.query:
            self._require(self.space(space)["spaceType"] == "SPACE", "only a named space takes a reply")
            thread = message["thread"]["name"].removeprefix(f"spaces/{space}/threads/")
        if key not in self._requests:
            self._requests[key] = created = self.new_message(space, thread)
            name, first = created["name"].rpartition("/")[2], thread and f"{thread}.{thread}"
            self.posted.append(Posted(name, re.sub("^dm-", "@", space), reply_to=first, **seen))
        if fault == "lose":
            request.transport.abort()
        return self._requests[key]

    async def _update(self, request):
        paths = {re.sub("[A-Z]", r"_\g<0>", each).lower() for each in request.query["updateMask"].split(",")}
        self._require(paths <= schema.updatable(), f"not all of {paths} can be updated")
        seen, posted = self._read(await self._body(request)), self._posted(request)
        buttons = seen.pop("buttons")
        vars(posted).update(seen if "text" in paths else {})
        posted.buttons = buttons if "cards_v2" in paths else posted.buttons
        return {"name": request.path.removeprefix("/v1/")}

    async def _delete(self, request):
        self.forget(self._posted(request).id)
        return {}

    async def _body(self, request):
        """With names for the enums, which the SDK sends as numbers."""
        from google.apps.chat_v1 import Message
        from google.protobuf.json_format import MessageToDict, Parse, ParseError

        body = await request.read()
        self._require(len(body) <= 32_000, "the message is too large")
        try:
            message = MessageToDict(Parse(body, Message.pb(Message())))
        except ParseError as error:
            self._require(False, str(error))
        faults = schema.faults("Message", message, is_request=True)
        self._require(not faults, json.dumps(faults))
        return message

    def _read(self, message):
        self._require(message.get("markupSyntax") == "MARKUP_SYNTAX_CHAT", "a new app's text is Markdown")
        text, buttons = message["text"], {}
        for card in message.get("cardsV2", ()):
            for label, action in self.buttons(card["card"]["sections"][0]["widgets"][0]).items():
                self._require(action.get("interaction") == "OPEN_DIALOG", "this button can open no dialog")
                buttons[label] = action["parameters"][0]["value"]
        blocks = re.findall(r"^(?:>| *[*-] ).*", text, re.MULTILINE)
        return {
            "text": MARKED.sub(lambda found: found[1] or found[3] or found[4], text),
            "buttons": buttons,
            "pings": PING.findall(text),
            "marked": [each[0] or each[2] or each[3] for each in MARKED.findall(text)] + blocks,
        }
