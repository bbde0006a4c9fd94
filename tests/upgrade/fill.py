"""Run by the released code, so it uses only the public API. It fills a store, kills its server, and prints
what it left there. Its argument is the URL of the outside world, which `outside.py` plays."""

import asyncio
import hmac
import json
import subprocess
import sys
import time

import aiohttp
import msgspec
import project

import threadwork
from threadwork.client import Client

COMMAND = [sys.executable, "-m", "threadwork.cli"]
PATIENCE_SECONDS = 40


async def until(look):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not (found := await look()):
            await asyncio.sleep(0.02)
    return found


class Filler:
    def __init__(self, greeting, outside, http):
        self.url, self.outside, self.http = greeting["url"], outside, http
        self.left = {"code": threadwork.__file__, "tokens": {"ana": greeting["token"]}, "runs": {}}
        self.link = greeting["link"]
        self.clients = {"ana": Client(self.url, greeting["token"])}
        self.ana = self.clients["ana"]

    async def fill(self):
        for part in (self.team, self.workflows, self.runs, self.agents, self.bridge, self.deliveries):
            await part()
        for client in self.clients.values():
            await client.close()
        return self.left

    async def start(self, name, workflow, input=None):
        self.left["runs"][name] = run = (await self.ana.runs.start(workflow, input)).id
        return await self.rested(run)

    async def rested(self, run):
        async def look():
            return (await self.ana.runs.get(run)).status not in ("queued", "running")

        await until(look)
        return run

    async def heard_outside(self, path):
        async def look():
            return (await (await self.http.get(f"{self.outside}/heard")).json()).get(path)

        return await until(look)

    async def team(self):
        for name, kind in (("bo", "person"), ("cy", "person"), ("coder", "agent")):
            self.left["tokens"][name] = token = (await self.ana.members.invite(name, kind=kind)).token
            self.clients[name] = Client(self.url, token)
        await self.ana.members.remove("cy")
        await self.ana.groups.add("reviewers", ["ana", "bo"])
        await self.ana.channels.add("phone", open=False, members=["bo"])
        await self.ana.channels.post("phone", "among ourselves")
        await self.ana.secrets.set("token", project.SECRET)
        signed_in = await self.http.post(self.link, allow_redirects=False)
        self.left["cookies"] = {name: cookie.value for name, cookie in signed_in.cookies.items()}

    async def workflows(self):
        for name, source in project.WORKFLOWS.items():
            source = f"        name: {name}{source}".replace("OUTSIDE", self.outside)
            if hook := (await self.ana.workflows.publish(source, activate=True)).hook:
                self.left["hook"] = {"path": hook.path, "secret": hook.secret}
        path, secret = self.left["hook"].values()
        for payload, given in (({"count": "no number"}, secret), ({}, "wrong")):
            await self.http.post(self.url + path, json=payload, headers={"X-Webhook-Secret": given})
        delivered = await self.ana.workflows.deliver("hooked", {"count": 1, "note": "once"}, delivery_id="1")
        self.left["runs"]["hooked"] = await self.rested(delivered.run_id)

    async def runs(self):
        ana = self.ana
        await ana.audit.erase(await self.start("erased", "finished", {"fail": False}))
        succeeded = await self.start("succeeded", "finished", {"fail": False})
        self.left["evidence"] = msgspec.to_builtins(await ana.audit.export(succeeded))
        await self.start("failed", "finished", {"fail": True})
        for name in ("gated", "timed", "long", "paying", "exclusive", "parent", "paused"):
            await self.start(name, name)
        for name, workflow in (("behind the key", "paying"), ("behind the permit", "exclusive")):
            self.left["runs"][name] = (await ana.runs.start(workflow)).id
        await self.clients["bo"].tasks.decide(
            await ana.tasks.of_step(self.left["runs"]["gated"], "gate"), True
        )
        await ana.workflows.pause("paused")
        await ana.runs.send(self.left["runs"]["paused"], "go")
        self.left["runs"]["deferred"] = (await ana.runs.start("deferred")).id
        await self.heard_outside("/later")
        await ana.runs.cancel(await self.start("cancelled", "timed"))
        first = await self.start("retried", "retried")
        await ana.tasks.decide(await ana.tasks.of_step(first, "gate"), True)
        await ana.runs.get(first, wait=PATIENCE_SECONDS)
        self.left["runs"]["retry"] = await self.rested((await ana.runs.retry(first)).id)

    async def agents(self):
        await self.start("asking", "asking")
        await self.clients["coder"].leases.take("a copy", 60)
        await self.ana.channels.post("general", "@helper and @coder, are you there?")
        await self.clients["bo"].channels.post("general", "/greet")

    async def bridge(self):
        ana = self.ana
        for name in ("access_token", "app_secret", "verify_token"):
            await ana.secrets.set(f"whatsapp_{name}", f"the-{name}")
        settings = ("--set", "phone_number_id=1", "--set", "business_account_id=2")
        addresses = ("--api-url", self.outside, "--public-url", "https://threadwork.example.com")
        subprocess.run([*COMMAND, "bridge", "add", "whatsapp", *settings, *addresses], check=True, stdout=2)
        await ana.bridges.link_account("whatsapp", "bo", "US.1")
        self.left["bridge"] = path = (await ana.bridges.link("whatsapp", "@US.1", "phone")).path
        await ana.bridges.code("whatsapp")
        said = {"id": "in-1", "from_user_id": "US.1", "timestamp": int(time.time()), "type": "text"}
        value = {"metadata": {"phone_number_id": "1"}, "messages": [said | {"text": {"body": "by phone"}}]}
        body = json.dumps({"entry": [{"changes": [{"field": "messages", "value": value}]}]}).encode()
        headers = {"X-Hub-Signature-256": f"sha256={hmac.digest(b'the-app_secret', body, 'sha256').hex()}"}

        async def is_taken():
            return (await self.http.post(self.url + path, data=body, headers=headers)).ok

        await until(is_taken)
        await self.start("bridged", "bridged")
        await self.heard_outside("/messages")

    async def deliveries(self):
        await self.ana.subscriptions.add(f"{self.outside}/down", types=["run.failed"])
        await self.ana.runs.get(
            await self.start("refused", "calling", {"url": "refusing"}), wait=PATIENCE_SECONDS
        )
        self.left["runs"]["calling"] = (await self.ana.runs.start("calling", {"url": "down"})).id

        async def is_held():
            return any(
                each.waiting and "subscription" not in each.name for each in await self.ana.endpoints.all()
            )

        await until(is_held)


async def main(outside):
    with subprocess.Popen([*COMMAND, "serve", "--json", "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            greeting = b""
            while not greeting.endswith(b"}\n"):
                greeting += server.stdout.readline() or sys.exit("the server did not start")
            async with aiohttp.ClientSession() as http:
                print(json.dumps(await Filler(json.loads(greeting), outside, http).fill()))
        finally:
            server.kill()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
