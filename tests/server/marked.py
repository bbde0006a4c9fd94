"""A random workspace, in which every value is marked with the channel that it came from.

A value is `said` if the channel's timeline or its workflows show it, and `held` if only a run does. A task
may lend the first kind, and never the second.
"""

import json
import re
from contextlib import suppress
from itertools import count, product
from random import Random

from threadwork import Context, skill
from threadwork.errors import ForbiddenError, ThreadworkError
from threadwork.net.failures import DeliveryError
from threadwork.net.transport import Answer
from threadwork.skills.python.function import as_skill

MARK = re.compile(r"mark-(said|held)-([a-z]+)-\d+")
CLOSED = ("hr", "legal")
PEOPLE = ("bo", "cy", "di", "ed")


def call(step_id, skill_name, arguments=None, **keys):
    return {"id": step_id, "action": "run_skill", "skill": skill_name, "with": arguments or {}, **keys}


def ask(step_id, to, **keys):
    return {"id": step_id, "action": "ask", "to": to, "text": "What day is it?", **keys}


class Marked:
    """It is also the server's transport, so nothing leaves the process."""

    def __init__(self, seed):
        self.random, self._numbers = Random(seed), count()
        self.lent, self.repeats, self.tokens = set(), [], {}
        self.sent = {name: [] for name in PEOPLE}
        """What reached each member's subscription."""
        self.failing = self.receiving = False

    def mark(self, kind, channel):
        return f"mark-{kind}-{channel}-{next(self._numbers)}"

    def may_know(self, name, kind, channel):
        return name in self.readers[channel] or (kind == "said" and (name, channel) in self.lent)

    def skills(self):
        async def marked(ctx, kind):
            return self.mark(kind, (await self.operator.runs.get(ctx.run_id)).channel)

        @skill
        async def look_up(ctx: Context, what: str = "") -> dict:
            if self.failing and what == "flaky":
                raise RuntimeError(await marked(ctx, "said"))
            return {"found": await marked(ctx, "held")}

        @skill
        async def crash(ctx: Context) -> dict:
            raise RuntimeError(await marked(ctx, "said"))

        return [as_skill(look_up), as_skill(crash)]

    async def send(self, request):
        host = request.url.split("/")[2].partition(".")[0]
        if host in self.sent and self.receiving:
            self.sent[host].append(request.body.decode())
            return Answer(200)
        if request.url.endswith("/lost"):
            raise DeliveryError("answer_lost", f"no answer from {host}", reach="unknown")
        return Answer(404)

    async def close(self):
        pass

    async def fill(self, server):
        self.server, self.operator, random = server, server.operator, self.random
        # One admin and one member are outside each channel, and another admin will leave one.
        self.admin, self.leaver, self.outsider, other = random.sample(PEOPLE, 4)
        for name in PEOPLE:
            is_admin = name in (self.admin, self.leaver) or (name == other and random.random() < 0.5)
            self.tokens[name] = await server.member(name, role="admin" if is_admin else "member")
        self.tokens["ana"], self.readers = server.token, {"general": {"ana", *PEOPLE}}
        for channel, also in zip(random.sample(CLOSED, 2), (other, self.leaver), strict=True):
            self.readers[channel] = {"ana", self.leaver, also}
            await self.operator.channels.add(channel, open=False, members=sorted(self.readers[channel]))
        await self.client(self.leaver).subscriptions.add(
            f"https://{self.leaver}.test/", types=["run.started"]
        )
        acts = [
            self.talk,
            self.asks,
            self.keys,
            self.caches,
            self.calls,
            self.signals,
            self.versions,
            self.loans,
            self.commands,
        ]
        for act in random.sample(acts, len(acts)):
            await act(random.choice(CLOSED))
        for channel in CLOSED:
            step = {"id": "wait", "action": "wait_for_event", "event": self.mark("said", channel)}
            await self.publish(f"waits-{channel}", channel, step)
            await self.start(f"waits-{channel}", channel)
        await self.calls("general")
        await self.departure(random.choice(CLOSED))
        return self

    def client(self, name):
        return self.server.client(self.tokens[name])

    async def publish(self, name, channel, *steps, by="ana", keys=(), **options):
        inputs = {"title": "string", "note": "string"}
        source = {"name": name, "title": "{{ input.title }}", "input": inputs, "steps": steps, **dict(keys)}
        await self.client(by).workflows.publish(json.dumps(source), channel=channel, **options)

    def input(self, channel):
        return {"title": self.mark("said", channel), "note": self.mark("held", channel)}

    def hook(self, channel):
        url = f"https://{self.mark('said', channel)}.test/"
        return {"id": "call", "action": "call_webhook", "url": url, "body": "{{ input.note }}"}

    async def start(self, name, channel, **options):
        run = await self.operator.runs.start(name, self.input(channel), **options)
        await self.rest()
        return run.id

    async def rest(self):
        db = self.operator.access.storage.db
        busy = "SELECT 1 FROM runs WHERE status = 'running' UNION SELECT 1 FROM deliveries"
        await self.operator.access.wait_until(lambda: not db.one(busy), 30)

    async def talk(self, channel):
        await self.operator.channels.post(channel, self.mark("said", channel))
        source = {"description": self.mark("said", channel)}
        await self.publish("child", "general", call("inner", "look_up"))
        child = {"id": "child", "action": "run_workflow", "workflow": "child", "with": self.input("general")}
        say = {"id": "say", "action": "send_message", "channel": "general", "text": "Done"}
        await self.publish("talk", channel, child, say, call("end", "crash"), keys=source)
        await self.operator.runs.retry(await self.start("talk", channel))

    async def asks(self, channel):
        where = {"channel": self.random.choice([channel, "general"])}
        gate = {"id": "gate", "action": "request_approval", "from": self.admin, "message": "Go?"}
        steps = call("before", "look_up"), ask("question", self.outsider, **where), call("after", "look_up")
        await self.publish("asks", channel, *steps, gate)
        runs, outsider = [await self.start("asks", channel) for _ in range(2)], self.client(self.outsider)
        await outsider.tasks.reply(await outsider.tasks.of_step(runs[0], "question"), "k", output={})

    async def keys(self, channel):
        for where in (channel, *self.random.sample([*self.readers], 3)):
            await self.publish(f"keys-{where}", where, call("pay", "look_up", idempotency_key="invoice"))
            await self.start(f"keys-{where}", where)

    async def caches(self, channel):
        step = call("rate", "look_up", {"what": "flaky"}, on_failure="fallback-to-cache")
        for where in self.readers:
            await self.publish("caches", where, step, binding=where)
        await self.start("caches", channel, binding=channel)
        self.failing = True
        for where in self.readers:
            await self.start("caches", where, binding=where)
        self.failing = False

    async def calls(self, channel):
        await self.publish(f"calls-{channel}", channel, self.hook(channel))
        await self.start(f"calls-{channel}", channel)

    async def signals(self, channel):
        keys = {"concurrency": {"key": "one", "on_conflict": "signal", "event": "more"}}
        for where in ("general", channel):
            await self.publish(
                "signals", where, {"id": "w", "action": "wait_for_event", "event": "more"}, keys=keys
            )
            with suppress(ThreadworkError):
                await self.start("signals", where)

    async def versions(self, channel):
        """A workflow moves out of the channel, and an admin gives it a version that tells its input."""
        await self.publish("moved", channel, call("end", "crash"))
        run = await self.start("moved", channel)
        await self.publish("moved", "general", call("end", "crash"))
        tell = {"id": "tell", "action": "send_message", "channel": "general", "text": "{{ input.note }}"}
        await self.publish("moved", "general", tell, by=self.admin)
        with suppress(ThreadworkError):
            await self.client(self.admin).runs.retry(run, version=2)

    async def loans(self, channel):
        """The owner lends one channel, and an admin has her workflow lend the other."""
        other = next(each for each in CLOSED if each != channel)
        for by, lent in (("ana", channel), (self.admin, other)):
            await self.operator.channels.post(lent, self.mark("said", lent))
            with suppress(ForbiddenError):
                await self.publish("loans", "general", ask("read", self.admin, related_scopes=[lent]), by=by)
            await self.start("loans", "general")
        self.lent.add((self.admin, channel))
        await self.calls(channel)

    async def commands(self, channel):
        """Members name the channel's workflow and run in #general, where all read the answers."""
        field = {"type": "enum", "values": [self.mark("said", channel)], "required": True}
        fields = {"choice": field | {"description": self.mark("said", channel)}}
        gate = {"id": "gate", "action": "request_approval", "from": "ana", "message": "Go?", "fields": fields}
        keys = {"trigger": {"on": "command", "name": "act"}, "description": self.mark("said", channel)}
        for step in (gate, ask("question", "ana", output=fields)):
            await self.publish("commands", channel, step, keys=keys)
            run = await self.start("commands", channel)
            texts = ["/help", "/run commands", "/run command", f"/status {run}"]
            texts += [f"/{act} {run}{rest}" for act in ("approve", "answer") for rest in ("", " choice=x")]
            for member, text in product(("ana", self.admin, self.outsider), texts):
                await self.client(member).channels.post("general", text)

    async def departure(self, channel):
        """An owner leaves the channel, and then their runs go wrong."""
        wait = {"id": "wait", "action": "wait_for_event", "event": "go"}
        hook = self.hook(channel)
        undo = {"action": "run_skill", "skill": "crash"}
        endings = {
            "letter": [hook],
            "uncertain": [hook | {"url": hook["url"] + "lost", "repeatable": False}],
            "undo": [call("work", "look_up", undo=undo), call("end", "crash")],
        }
        runs = []
        for name, steps in endings.items():
            await self.publish(name, channel, wait, *steps, by=self.leaver)
            path, body = f"/api/v1/workflows/{name}/runs", {"input": self.input(channel)}
            options = {"token": self.tokens[self.leaver], "headers": {"Idempotency-Key": name}}
            runs.append((await self.server.request("POST", path, body, **options)).value["id"])
            self.repeats.append((self.leaver, path, body, options))
        await self.rest()
        await self.operator.channels.leave(channel, self.leaver)
        self.readers[channel].remove(self.leaver)
        self.receiving = True
        await self.operator.dead_letters.replay(kind="subscription")
        for run in runs:
            await self.operator.runs.send(run, "go")
        await self.rest()
