"""Discord's HTTP API with its documented limits and errors, and the people who use it."""

import json
import re
from itertools import count

from aiohttp import web
from features.bridges.discord.gateway import APPLICATION, BOT, Gateway
from features.bridges.discord.reading import pings, read
from features.bridges.discord.shapes import faults_of, fits, flattened, length
from features.bridges.fakes import UPLOAD, Fake, Posted, until

GUILD = "4400"
EPHEMERAL, SILENT, COMPONENTS_V2 = 1 << 6, 1 << 12, 1 << 15
CONTENT = {"flags", "components", "allowed_mentions"}
RETRY_AFTER_SECONDS, NONCE_KEPT_MS = 6.5, 180_000
EPOCH_MS = 1_420_070_400_000
TIME = "2026-01-01T00:00:00+00:00"
MEMBER = {"roles": [], "joined_at": TIME, "deaf": False, "mute": False, "flags": 0}
OTHER_BOT = "1999"


class Refusal(Exception):
    def __init__(self, status, code, message, **more):
        self.status, self.body = status, {"code": code, "message": message, **more}


class Discord(Fake):
    """Beside the shared faults, a send may meet "error" or "lost": it posts, and answers 502 or hangs up."""

    accounts = {"ana": "1001", "bo": "1002", "eve": "1003"}
    group = "5000"

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.secrets, self.gateway = {"bot_token": "NDIwMA.first.token-of-the-fake"}, Gateway(self)
        self.application = {"id": APPLICATION, "flags": 1 << 19, "interactions_endpoint_url": None}
        self.servers = [{"id": GUILD, "name": "Team", "permissions": str(274878008384)}]
        text_channel = {"position": 0, "permission_overwrites": [], "nsfw": False, "parent_id": "4500"}
        self.channels = {self.group: {"id": self.group, "type": 0, "name": "team", "guild_id": GUILD}}
        self.channels[self.group] |= text_channel
        self.messages, self.commands, self.modals, self.interactions = {}, {}, {}, {}
        self.reactions, self.typing, self.requests, self.forbidden, self.last = [], [], [], set(), None
        self.reacted, self.hasty_openings = {}, 0
        self._ids, self._nonces, self._free_at, self._sent_at = count(9000), {}, {}, []

    def routes(self):
        table = {
            "GET /users/@me": self._constant(lambda: BOT),
            "GET /users/@me/guilds": self._constant(lambda: self.servers),
            "GET /applications/@me": self._constant(lambda: self.application),
            "GET /gateway/bot": self._constant(lambda: {"url": self.url.replace("http", "ws") + "/gateway"}),
            f"GET /applications/{APPLICATION}/commands": self._constant(lambda: [*self.commands.values()]),
            f"POST /applications/{APPLICATION}/commands": self._register,
            "POST /users/@me/channels": self._open_direct,
            "GET /channels/{channel}": self._get_channel,
            "GET /channels/{channel}/messages": self._history,
            "GET /channels/{channel}/messages/{message}/reactions/{emoji}": self._reactors,
            f"GET /guilds/{GUILD}/threads/active": self._constant(lambda: self._threads(archived=False)),
            "GET /channels/{channel}/threads/archived/public": self._archived,
            "POST /channels/{channel}/typing": self._type,
            "POST /channels/{channel}/messages": self._create,
            "PATCH /channels/{channel}/messages/{message}": self._edit,
            "DELETE /channels/{channel}/messages/{message}": self._delete,
            "PUT /channels/{channel}/messages/{message}/reactions/{emoji}/@me": self._add_reaction,
            "POST /interactions/{id}/{token}/callback": self._callback,
            f"PATCH /webhooks/{APPLICATION}/{{token}}/messages/@original": self._edit_original,
        }
        calls = [
            web.route(*key.replace(" ", " /api/v10").split(), self._served(it)) for key, it in table.items()
        ]
        calls.append(web.get("/attachments/{key}", self.serve))
        return [*calls, web.get("/gateway", self.gateway.serve), web.get("/resume", self.gateway.serve)]

    def is_ready(self):
        return self.gateway.socket is not None and self.commands

    def renew(self):
        self.revoked, self.secrets = False, {"bot_token": "NDIwMA.second.token-of-the-fake"}

    async def hang_up(self):
        self.gateway.drop()

    async def say(self, account, text, *, reply_to=None, channel=None, **more):
        channel = channel or self.group
        if text.startswith("/"):
            (command,) = self.commands.values()
            option = {"type": 3, "name": command["options"][0]["name"], "value": text[1:]}
            data = {"id": command["id"], "name": command["name"], "type": 1, "options": [option]}
            return (await self.interact(account, channel, 2, data))["id"]
        if reply_to is not None:
            more |= {"type": 19, "message_reference": {"message_id": reply_to, "channel_id": channel}}
        message = self._message(channel, user(account), content=text, **more)
        await self._deliver("MESSAGE_CREATE", message)
        return message["id"]

    async def attach(self, account, name, content):
        url = f"{self.url}/attachments/{(key := self.store(content))}"
        attachment = {"id": key, "filename": name, "size": len(content), "url": url, "proxy_url": url}
        await self.say(account, "", attachments=[attachment])

    async def press(self, account, card, label):
        message, data = self.messages[card.id], {"component_type": 2, "custom_id": card.buttons[label]}
        return await self.interact(account, message["channel_id"], 3, data, message=message)

    async def submit(self, account, values):
        channel, modal = await until(lambda: self.modals.pop(account, None))
        fields = []
        for field in (each["component"] for each in modal["components"]):
            value = values.get(field["custom_id"], field.get("value", ""))
            entry = {"value": value} if field["type"] == 4 else {"values": [value] if value else []}
            entry |= {"type": field["type"], "custom_id": field["custom_id"]}
            fields.append({"type": 18, "component": entry})
        await self.interact(account, channel, 5, {"custom_id": modal["custom_id"], "components": fields})

    async def interact(self, account, channel, kind, data, **more):
        """Returns once it has its first answer."""
        number, place = str(next(self._ids)), self.channels[channel]
        payload = {"id": number, "application_id": APPLICATION, "token": f"token-{number}", "version": 1}
        payload |= {"type": kind, "data": data, "channel": place, "channel_id": channel}
        payload |= {"authorizing_integration_owners": {"0": GUILD}, "attachment_size_limit": 20 << 20}
        assert fits(payload, "interactions.Interaction")  # The SDK's type leaves out the fields below.
        in_server = {"guild_id": GUILD, "member": MEMBER | {"user": user(account)}}
        payload |= more | (in_server if "guild_id" in place else {"user": user(account)})
        state = self.interactions[payload["token"]] = payload | {"account": account, "answer": None}
        await self.gateway.dispatch("INTERACTION_CREATE", payload)
        await until(lambda: state["answer"])
        return state

    async def react(self, account, message, name, emoji_id=None, *, burst=False):
        data = {"user_id": account, "message_id": message, "emoji": {"id": emoji_id, "name": name}}
        data |= {"channel_id": self.messages[message]["channel_id"], "guild_id": GUILD}
        data |= {"burst": burst, "type": int(burst), "member": MEMBER | {"user": user(account)}}
        assert fits(data, "gateway.MessageReactionAddEvent")
        self.reacted.setdefault(message, {}).setdefault((name, emoji_id), ([], []))[burst].append(account)
        await self._deliver("MESSAGE_REACTION_ADD", data)

    async def repeat(self):
        name, data = self.last
        await self.gateway.dispatch(name, data)
        await self.gateway.dispatch("MESSAGE_UPDATE", data)
        await self.gateway.dispatch("MESSAGE_CREATE", self._message(self.group, BOT, content="An echo"))

    async def forge(self, account, text):
        message = self._message(self.group, user(account), content=text)
        async with self.http.post(self.webhook_url, json=message) as response:
            return response.status

    async def moderate(self, message):
        await self._delete(channel=None, message=message.id)

    def start_thread(self, message, *, private=False):
        details = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": TIME, "locked": False}
        thread = {"id": message, "type": 12 if private else 11, "name": "aside", "guild_id": GUILD}
        thread |= {"parent_id": self.group, "owner_id": self.accounts["bo"], "thread_metadata": details}
        thread |= {"nsfw": False, "last_message_id": None, "rate_limit_per_user": 0}
        self.channels[message] = thread | {"message_count": 0, "member_count": 1, "total_message_sent": 0}
        return message

    def direct(self, account):
        channel = {"id": f"7{account}", "type": 1, "name": "", "last_message_id": None}
        return self.channels.setdefault(channel["id"], channel | {"recipients": [user(account)]})["id"]

    async def _deliver(self, name, data):
        self.last = name, data
        await self.gateway.dispatch(name, data)

    def _message(self, channel, author, **more):
        message = {
            "id": str(((self.clock.now() - EPOCH_MS) << 22) + next(self._ids)),
            "channel_id": channel,
            "author": author,
            "type": 0,
            "content": "",
        }
        message |= {"timestamp": TIME, "edited_timestamp": None, "tts": False, "mention_everyone": False}
        message |= {"mentions": [], "mention_roles": [], "attachments": [], "embeds": [], "pinned": False}
        message |= more | ({"guild_id": GUILD} if "guild_id" in self.channels[channel] else {})
        assert fits(message, "message.Message")
        self.messages[message["id"]] = message
        self.channels[channel]["last_message_id"] = message["id"]
        return message

    def _served(self, handle):
        async def serve(request):
            self.requests.append(f"{request.method} {request.path.removeprefix('/api/v10')}")
            is_ours = request.headers.get("Authorization") == f"Bot {self.secrets['bot_token']}"
            try:
                self._require(request.headers["User-Agent"].startswith("DiscordBot ("), "a wrong User-Agent")
                if "token" not in request.match_info and (self.revoked or not is_ours):
                    raise Refusal(401, 0, "401: Unauthorized")
                if request.content_type == "multipart/form-data":
                    form = await request.post()
                    body, request[UPLOAD] = json.loads(form["payload_json"]), form["files[0]"].file.read()
                else:
                    body = await request.json() if request.body_exists else None
                status, answer = 200, await handle(request, body, **request.match_info)
            except Refusal as refusal:
                status, answer = refusal.status, refusal.body
            if answer is None:
                return web.Response(status=204)
            headers = {"Content-Type": "application/json", "Via": "1.1 google"}
            headers |= {"Retry-After": "7"} if status == 429 else {}
            return web.Response(status=status, body=json.dumps(answer).encode(), headers=headers)

        return serve

    def _constant(self, value):
        async def handle(*_):
            return value()

        return handle

    def _require(self, holds, description):
        if not holds:
            self.violations.append(description)
            raise Refusal(400, 50035, "Invalid Form Body")

    async def _register(self, _, body):
        command = body | {"id": "4600", "application_id": APPLICATION, "version": "1"}
        # The SDK's type for an option of text leaves out `required`, which Discord documents.
        options = [{key: each[key] for key in each.keys() - {"required"}} for each in body["options"]]
        self._require(fits(command | {"options": options}, "command.ApplicationCommand"), "a bad command")
        for each in (body, *body["options"]):
            self._require(re.fullmatch(r"[-_a-z0-9]{1,32}", each["name"]), "a bad name")
            self._require(0 < len(each["description"]) <= 100, "a bad description")
        self.commands[body["name"]] = command
        return command

    async def _history(self, request, _, channel):
        """Newest first, and with no `guild_id`. With `after` it is the page that follows it."""
        query, limit = request.query, int(request.query["limit"])
        self._require(0 < limit <= 100 and len(query) == 2, "a bad page")
        after, before = int(query.get("after", 0)), int(query.get("before", 1 << 64))
        said = [
            {key: value for key, value in each.items() if key != "guild_id"} | self._reactions_on(number)
            for number, each in self.messages.items()
            if each["channel_id"] == channel and after < int(number) < before
        ]
        return (said[:limit] if "after" in query else said[-limit:])[::-1]

    def _reactions_on(self, message):
        reactions = [
            {"emoji": {"name": name, "id": number}, "count": len(normal + burst), "me": BOT["id"] in normal}
            | {"count_details": {"normal": len(normal), "burst": len(burst)}, "me_burst": False}
            for (name, number), (normal, burst) in self.reacted.get(message, {}).items()
        ]
        return {"reactions": reactions} if reactions else {}

    async def _reactors(self, request, _, channel, message, emoji):
        name, _, number = emoji.partition(":")
        return [*map(user, self.reacted[message][name, number or None][int(request.query.get("type", 0))])]

    def _threads(self, archived):
        threads = [each for each in self.channels.values() if "thread_metadata" in each]
        return {"threads": [each for each in threads if each["thread_metadata"]["archived"] == archived]}

    async def _archived(self, *_, channel):
        return self._threads(archived=True) | {"has_more": False}

    async def _open_direct(self, _, body):
        if self.hasty_openings:
            self.hasty_openings -= 1
            raise Refusal(400, 40003, "You are opening direct messages too fast")
        return self.channels[self.direct(body["recipient_id"])]

    async def _get_channel(self, *_, channel):
        if channel not in self.channels:
            raise Refusal(404, 10003, "Unknown Channel")
        return self.channels[channel]

    async def _type(self, *_, channel):
        self.typing.append(channel)

    async def _create(self, request, body, channel):
        place, fault = await self._get_channel(channel=channel), self.next_fault()
        if fault == "drop":
            request.transport.abort()
            raise Refusal(500, 0, "never seen")
        if fault == "refuse":
            raise Refusal(400, 50035, "Invalid Form Body")
        if channel in self.forbidden:
            raise Refusal(403, 50013, "Missing Permissions")
        if place.get("thread_metadata", {}).get("locked"):
            raise Refusal(403, 160005, "Thread is locked")
        self._keep_rate(channel, throttle=fault == "throttle")
        if UPLOAD in request:
            (attachment,) = body["attachments"]
            self._require(attachment["id"] == 0 and len(request[UPLOAD]) <= 20 << 20, "a bad attachment")
            seen = {"text": body["content"], "file": (attachment["filename"], request[UPLOAD])}
        else:
            seen = self._read(body, {"nonce", "enforce_nonce", "message_reference"}, SILENT)
        self._require(len(body.get("nonce", "")) <= 25, "the nonce is too long")
        earlier, until_ms = self._nonces.get(body.get("nonce"), (None, 0))
        if body.get("enforce_nonce") and self.clock.now() < until_ms:
            return earlier
        message = self._message(channel, BOT, flags=body.get("flags", 0))
        self._nonces[body.get("nonce")] = message, self.clock.now() + NONCE_KEPT_MS
        where = f"@{place['recipients'][0]['id']}" if place["type"] == 1 else channel
        self.posted.append(Posted(message["id"], where, reply_to=self._quoted(body, channel), **seen))
        await self.gateway.dispatch("MESSAGE_CREATE", message)
        if fault == "lost":
            request.transport.abort()
        if fault == "error":
            raise Refusal(502, 0, "Bad Gateway")
        return message

    def _keep_rate(self, channel, throttle):
        now = self.clock.now()
        self._sent_at = [(at, where) for at, where in self._sent_at if at > now - 5000] + [(now, channel)]
        in_channel = sum(where == channel for _, where in self._sent_at)
        in_all = sum(at > now - 1000 for at, _ in self._sent_at)
        if too_fast := now < self._free_at.get(channel, 0) or in_channel > 5 or in_all > 50:
            self.violations.append(f"too many messages to {channel}")
        if throttle or too_fast:
            self._free_at[channel] = now + RETRY_AFTER_SECONDS * 1000
            details = {"retry_after": RETRY_AFTER_SECONDS, "global": False}
            raise Refusal(429, 0, "You are being rate limited.", **details)

    def _quoted(self, body, channel):
        if (reference := body.get("message_reference")) is None:
            return None
        self._require(fits(reference, "message.MessageReference"), "a bad reference")
        if self.messages.get(reference["message_id"], {}).get("channel_id") == channel:
            return reference["message_id"]
        self._require(reference.get("fail_if_not_exists") is False, "the quoted message is not there")
        return None

    async def _changeable(self, channel, message):
        if (await self._get_channel(channel=channel)).get("thread_metadata", {}).get("archived"):
            raise Refusal(400, 50083, "Thread is archived")
        if self.messages.get(message, {}).get("channel_id") != channel:
            raise Refusal(404, 10008, "Unknown Message")
        return self.messages[message]

    async def _edit(self, _, body, channel, message):
        found = await self._changeable(channel, message)
        vars(next(each for each in self.posted if each.id == message)).update(self._read(body))
        return found

    async def _delete(self, *_, channel, message):
        """It is the one thing that an archived thread allows."""
        if self.messages.pop(message, None) is None:
            raise Refusal(404, 10008, "Unknown Message")
        self.forget(message)

    async def _add_reaction(self, *_, channel, message, emoji):
        await self._changeable(channel, message)
        if emoji.isascii():
            raise Refusal(400, 10014, "Unknown Emoji")
        self.reactions.append((message, emoji))
        await self.react(BOT["id"], message, emoji)

    async def _callback(self, _, body, id, token):
        state, kind, data = self.interactions[token], body["type"], body.get("data")
        self._require(state["id"] == id and state["answer"] is None, "it was already acknowledged")
        self._require(
            kind in {2: (4, 5, 9), 3: (4, 5, 6, 7, 9), 5: (4, 5, 6, 7)}[state["type"]], "a bad type"
        )
        if kind in (4, 5):
            self._require(data["flags"] & EPHEMERAL, "an answer that all can see")
        if kind == 4:
            self.notices[state["account"]].append(self._read(data, flags=EPHEMERAL)["text"])
        elif kind == 9:
            self._require(data.keys() == {"custom_id", "title", "components"}, "a modal's fields")
            self._require(
                0 < length(data["title"]) <= 45 and 0 < len(data["custom_id"]) <= 100, "a bad modal"
            )
            self._require(
                [each["type"] for each in data["components"]] in ([18] * n for n in range(1, 6)), "rows"
            )
            self._require(not (faults := [*faults_of(data["components"])]), faults)
            self.modals[state["account"]] = state["channel_id"], data
        state["answer"] = kind

    async def _edit_original(self, _, body, token):
        state = self.interactions[token]
        self._require(state["answer"] == 5, "nothing was deferred")
        self.notices[state["account"]].append(self._read(body)["text"])
        return self._message(state["channel_id"], BOT, flags=EPHEMERAL)

    def _read(self, body, fields=(), flags=0):
        self._require(body.keys() <= {*CONTENT, *fields}, f"fields that do not go with components: {[*body]}")
        self._require(body["flags"] & ~flags == COMPONENTS_V2, "wrong flags")
        self._require(not (faults := [*faults_of(body["components"])]), faults)
        if allowed := body.get("allowed_mentions"):
            self._require(fits(allowed, "message.AllowedMentions"), "bad allowed_mentions")
            self._require(len(allowed["users"]) <= 100 and not allowed["replied_user"], "it pings too many")
        parts, marked = [*flattened(body["components"])], []
        content = "\n".join(part["content"] for part in parts if part["type"] == 10)
        buttons = {part["label"]: part["custom_id"] for part in parts if part["type"] == 2}
        return {
            "text": read(content, marked),
            "buttons": buttons,
            "pings": pings(content, allowed),
            "marked": marked,
        }


def user(account):
    return {
        "id": account,
        "username": f"user{account}",
        "discriminator": "0",
        "avatar": None,
        "global_name": None,
        **({"bot": True} if account == OTHER_BOT else {}),
    }


FAKE = Discord
