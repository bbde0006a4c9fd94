"""A workspace that has installed the app of our manifest, and delivers to it by socket or by webhook."""

import asyncio
import json
from html import escape
from urllib.parse import urlencode

from aiohttp import web
from features.bridges.fakes import until
from features.bridges.slack.web_api import APP, BOT_ID, BOT_USER, TEAM, WebApi

from threadwork.features.bridges.platforms import platforms

FORM = "application/x-www-form-urlencoded"


class Slack(WebApi):
    modes = ({"mode": "socket"}, {"mode": "webhook"})
    suite_modes = 2
    accounts = {"ana": "U0ANA", "bo": "U0BO", "eve": "U0EVE"}

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.manifest = json.loads(platforms()["slack"].setup(settings, "https://example.com/hook").manifest)
        self.scopes = [*self.manifest["oauth_config"]["scopes"]["bot"]]
        self.by_socket = self.manifest["settings"]["socket_mode_enabled"]
        self.sockets, self.last, self._acknowledged = [], None, {}
        self.signed_out, self.uploads = False, []
        """The `Event` that each of the next uploads awaits."""
        self._issue("first")

    def _issue(self, which):
        own = {"app_token": f"xapp-1-{which}"} if self.by_socket else {"signing_secret": f"{which}-signing"}
        self.secrets = {"bot_token": f"xoxb-1-{which}", **own}

    def routes(self):
        files = [web.get("/files-pri/{key}", self._download), web.post("/upload/{key}", self._upload)]
        return [*files, web.get("/link/", self._socket), web.route("*", "/{method}", self.handle)]

    def is_ready(self):
        return self.sockets if self.by_socket else "auth.test" in self.calls

    def renew(self):
        self.revoked = False
        self._issue("second")

    async def hang_up(self):
        while self.sockets:
            self.sockets.pop()[1].abort()

    async def say(self, account, text, *, reply_to=None, channel=None):
        if text.startswith("/"):
            await self.command(account, escape(text[1:], quote=False), channel)
            return None
        thread = {"thread_ts": reply_to} if reply_to else {}
        return await self.message(account, escape(text, quote=False), channel, **thread)

    async def message(self, account, text, channel=None, **more):
        """With its text as Slack writes it."""
        event = self._message(account, text, channel or self.group) | more
        self.history.append((event["channel"], event))
        await self.happen(event)
        return event["ts"]

    async def attach(self, account, name, content):
        file = {"id": self.store(content), "name": name, "is_external": False}
        await self.message(account, "", subtype="file_share", files=[file])

    async def moderate(self, message):
        self.streaming.discard(message.id)
        self.forget(message.id)

    async def command(self, account, text, channel=None):
        payload = {
            "team_id": TEAM,
            "api_app_id": APP,
            "channel_id": channel or self.group,
            "user_id": account,
            "command": self.manifest["features"]["slash_commands"][0]["command"],
            "text": text,
            "response_url": f"{self.url}/response",
            "trigger_id": self._trigger(account),
        }
        assert await self.deliver("slash_commands", payload) is None

    async def react(self, account, message, name):
        item = {"type": "message", "channel": self.group, "ts": message}
        event = {"type": "reaction_added", "user": account, "reaction": name, "item": item}
        await self.happen(event | {"event_ts": self.timestamp()})

    async def press(self, account, card, label, *, in_time=True):
        channel = self.channel_of(card.conversation)
        action = {"type": "button", "block_id": "b", "action_id": "a", "value": card.buttons[label]}
        payload = {
            "container": {"type": "message", "message_ts": card.id, "channel_id": channel},
            "channel": {"id": channel, "name": "general"},
            "message": next(each for _, each in self.history if each["ts"] == card.id),
            "actions": [action | {"action_ts": self.timestamp()}],
        }
        assert await self._interact("block_actions", account, payload, in_time) is None

    async def submit(self, account, values):
        """Returns the errors that keep the modal open."""
        view, state = await until(lambda: self.views.get(account)), {}
        for block in view["blocks"]:
            element, given = block["element"], values.get(block["block_id"])
            if element["type"] == "static_select":
                chosen = [each for each in element["options"] if each["value"] == given]
                field, value = "selected_option", chosen[0] if chosen else element.get("initial_option")
            else:
                field, value = "value", given or element.get("initial_value")
            assert value or block["optional"], "Slack would not send this form"
            state[block["block_id"]] = {element["action_id"]: {"type": element["type"], field: value}}
        reply = await self._interact(
            "view_submission", account, {"view": view | {"state": {"values": state}}}
        )
        if reply is None:
            del self.views[account]
            return {}
        assert reply["response_action"] == "errors" and reply["errors"].keys() <= state.keys()
        return reply["errors"]

    async def repeat(self):
        last, echo = self.last, self._message(BOT_USER, self.posted[-1].text, self.group)
        said = last["event"]
        await self.deliver("events_api", last, retry=1)
        await self.happen(said | {"type": "app_mention"})
        await self.happen(echo | {"bot_id": BOT_ID, "app_id": APP})
        changed = {"subtype": "message_changed", "hidden": True, "channel": self.group, "message": said}
        await self.happen({"type": "message", "ts": self.timestamp(), **changed})

    async def forge(self, account, text):
        body = json.dumps(self._callback(self._message(account, text, self.group)))
        return (await self.post(body, secret="wrong"))[0]

    async def happen(self, event):
        self.last = self._callback(event)
        await self.deliver("events_api", self.last)

    async def deliver(self, kind, payload, retry=0):
        """Returns what the acknowledgement carries."""
        if self.by_socket:
            return await self.send((await until(lambda: self.sockets))[-1][0], kind, payload, retry)
        if kind == "events_api":
            headers = (
                {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"} if retry else {}
            )
            status, text = await self.post(json.dumps(payload), headers=headers)
        else:
            form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            status, text = await self.post(urlencode(form), headers={"Content-Type": FORM})
        assert status == 200, text
        return json.loads(text) if text else None

    async def send(self, socket, kind, payload, retry=0):
        name = f"envelope-{next(self.numbers)}"
        envelope = {"envelope_id": name, "type": kind, "payload": payload, "retry_attempt": retry}
        self._acknowledged[name] = asyncio.get_running_loop().create_future()
        await socket.send_json(envelope | {"accepts_response_payload": kind != "events_api"})
        return await asyncio.wait_for(self._acknowledged[name], 20)

    async def post(self, body, *, secret=None, age_seconds=0, headers=None):
        from slack_sdk.signature import SignatureVerifier

        timestamp = str(self.clock.now() // 1000 - age_seconds)
        signer = SignatureVerifier(secret or self.secrets["signing_secret"])
        headers = {
            "Content-Type": "application/json",
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": signer.generate_signature(timestamp=timestamp, body=body),
        } | (headers or {})
        async with self.http.post(self.webhook_url, data=body, headers=headers) as response:
            return response.status, await response.text()

    async def _interact(self, kind, account, payload, in_time=True):
        who = {
            "type": kind,
            "team": {"id": TEAM},
            "user": {"id": account, "team_id": TEAM},
            "api_app_id": APP,
        }
        return await self.deliver(
            "interactive", who | payload | {"trigger_id": self._trigger(account, in_time)}
        )

    def _trigger(self, account, in_time=True):
        """The test says whether its 3 seconds are over, since the clock jumps."""
        self.triggers[trigger := f"{self.timestamp()}.d0"] = (account, in_time)
        return trigger

    def _message(self, account, text, channel):
        ts, kind = self.timestamp(), "im" if channel.startswith("D") else "channel"
        said = {"type": "message", "user": account, "text": text, "ts": ts, "event_ts": ts}
        return said | {"channel": channel, "channel_type": kind}

    def _callback(self, event):
        return {
            "type": "event_callback",
            "team_id": TEAM,
            "api_app_id": APP,
            "event": event,
            "event_id": f"Ev{next(self.numbers)}",
            "event_time": self.clock.now() // 1000,
            "authorizations": [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}],
        }

    async def _download(self, request):
        if self.signed_out:
            return web.Response(text="<title>Sign in</title>", content_type="text/html")
        return await self.serve(request, self.secrets["bot_token"])

    async def _upload(self, request):
        self.stored[request.match_info["key"]] = await request.read()
        if self.uploads:
            await self.uploads.pop(0).wait()
        return web.Response(text="OK")

    async def _socket(self, request):
        self.tickets.remove(request.query["ticket"])  # An address works once.
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1, "connection_info": {"app_id": APP}})
        self.sockets.append((socket, request.transport))
        try:
            async for frame in socket:
                acknowledgement = frame.json()
                self._acknowledged[acknowledgement["envelope_id"]].set_result(acknowledgement.get("payload"))
        finally:
            self.sockets = [each for each in self.sockets if each[0] is not socket]
        return socket


FAKE = Slack
