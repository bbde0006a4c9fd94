"""The gateway: identifying, intents, heartbeats, and a session that replays what was missed."""

from aiohttp import web
from features.bridges.discord.shapes import fits

BOT = {"id": "4200", "username": "Threadwork", "discriminator": "0", "avatar": None, "global_name": None}
BOT["bot"] = True
APPLICATION = "4300"
MESSAGE_CONTENT = 1 << 15
INTENTS = {"MESSAGE_CREATE": (1 << 12, 1 << 9), "MESSAGE_REACTION_ADD": (1 << 13, 1 << 10)}
"""One to one, and in a server."""


class Gateway:
    def __init__(self, fake):
        self.fake, self.socket, self.request = fake, None, None
        self.session, self.intents, self.log, self.greetings = None, 0, [], []

    async def dispatch(self, name, data):
        if name in INTENTS and not self.intents & INTENTS[name]["guild_id" in data]:
            return
        if name == "MESSAGE_CREATE" and "guild_id" in data and not self.intents & MESSAGE_CONTENT:
            data = data | {"content": ""}
        self.log.append({"op": 0, "t": name, "s": len(self.log) + 1, "d": data})
        if self.socket is not None:
            await self.socket.send_json(self.log[-1])

    def drop(self):
        self.socket = None
        self.request.transport.abort()

    async def end_with(self, frame):
        socket, self.socket = self.socket, None
        await socket.send_json(frame)

    async def serve(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        if (request.query.get("v"), request.query.get("encoding")) != ("10", "json"):
            self.fake.violations.append("the gateway's version or encoding is wrong")
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        try:
            async for frame in socket:
                await self._answer(socket, request, **frame.json())
        finally:
            self.socket = None if self.socket is socket else self.socket
        return socket

    async def _answer(self, socket, request, op, d):
        if op == 1:
            await socket.send_json({"op": 11})
        elif op not in (2, 6):
            self.fake.violations.append(f"opcode {op}")
        elif self.fake.revoked or d["token"] != self.fake.secrets["bot_token"]:
            await socket.close(code=4004)
        elif op == 2 and d["intents"] & MESSAGE_CONTENT and not self.fake.application["flags"]:
            await socket.close(code=4014)
        elif op == 2:
            self.greetings.append("identify")
            self.session, self.intents, self.log = f"session-{len(self.greetings)}", d["intents"], []
            self.socket, self.request = socket, request
            ready = {"v": 10, "user": BOT, "guilds": [], "session_id": self.session, "shard": [0, 1]}
            ready["resume_gateway_url"] = self.fake.url.replace("http", "ws") + "/resume"
            ready["application"] = {"id": APPLICATION, "flags": self.fake.application["flags"]}
            assert fits(ready, "gateway.ReadyEvent")
            await self.dispatch("READY", ready)
        elif d["session_id"] != self.session:
            await socket.send_json({"op": 9, "d": False})
        else:
            self.greetings.append(f"resume at {request.path}")
            sent = d["seq"]
            while sent < len(self.log):
                await socket.send_json(self.log[sent])
                sent += 1
            self.socket, self.request = socket, request
            await self.dispatch("RESUMED", {})
