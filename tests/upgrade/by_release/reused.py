"""Run by the release af358ca, so it uses that release's private names. Never import or rename it.

It leaves keys, cached outputs, retries and dead letters in a store.
"""

import asyncio
import json
from pathlib import Path
from typing import Any

from threadwork.delivery.transport import Answer
from threadwork.engine.access import Access
from threadwork.engine.host import Host, Options
from threadwork.engine.idempotency import Once
from threadwork.engine.session import Session
from threadwork.skills.function import as_skill

from threadwork import skill

PAY = {"action": "run_skill", "skill": "pay", "with": {"to": "{{ input.to }}"}}
KEY = {"idempotency_key": "{{ input.key }}"}
WORKFLOWS = {
    "keyed": ("hr", PAY | KEY),
    "grouped": ("hr", {"steps": [PAY | {"id": "inner"}]} | KEY),
    "pruned": ("hr", PAY | KEY),
    "cached": ("hr", PAY | {"on_failure": "fallback-to-cache"}),
    "moved": ("hr", PAY | {"on_failure": "fallback-to-cache"}),
    "calling": ("general", {"action": "call_webhook", "url": "https://api.test/"}),
}


class Outside:
    """The transport and the skill, which count their calls."""

    def __init__(self):
        self.status, self.calls = 200, 0

    async def send(self, _):
        self.calls += 1
        return Answer(self.status)

    async def close(self):
        pass

    async def open(self, folder):
        @skill
        async def pay(to: str) -> dict:
            assert self.status == 200
            self.calls += 1
            return {"paid": to}

        options = {"role": "service", "first_owner": "ana", "skills": (as_skill(pay),), "transport": self}
        return await Host.open(Options(folder=Path(folder), **options))


async def ended(ana, starting):
    return await ana.runs.get((await starting).id, wait=30)


REQUESTS = {
    "post": lambda bo: bo.channels.post("hr", "salaries"),
    "start": lambda bo: bo.runs.start("keyed", {"to": "bo", "key": "keyed"}),
    "open": lambda bo: bo.channels.post("general", "hello"),
}


class Keyed(Access):
    async def write(self, work, **_):
        return await super().write(lambda: self.once.do(self, work))


async def request(host, act):
    """By bo, as a request with an `Idempotency-Key` is made."""
    known = host.operator("bo").access
    access = Keyed(known.runtime, known.workspace, known.member, operator=False)
    access.once = Once(act, b"", Any)
    return await REQUESTS[act](Session(access))


async def main(folder):
    outside = Outside()
    host = await outside.open(folder)
    ana = host.operator()
    await ana.channels.add("hr", open=False)
    for name, (channel, step) in WORKFLOWS.items():
        source = {"name": name, "input": {"to": "string", "key": "string"}, "steps": [{"id": "a", **step}]}
        await ana.workflows.publish(json.dumps(source), channel=channel)
        outside.status = 404 if name == "calling" else 200
        run = await ended(ana, ana.runs.start(name, {"to": "bo", "key": name}))
    await ana.workflows.activate("moved", channel="general")
    for name, channel, step in (
        ("child", "general", WORKFLOWS["cached"][1]),
        ("parent", "hr", {"action": "run_workflow", "workflow": "child", "with": {"to": "bo", "key": ""}}),
    ):
        source = {"name": name, "input": {"to": "string", "key": "string"}, "steps": [{"id": "a", **step}]}
        await ana.workflows.publish(json.dumps(source), channel=channel)
    outside.status = 200
    assert (await ended(ana, ana.runs.start("parent", {"to": "", "key": ""}))).status == "succeeded"
    for name in ("pruned", "parent"):
        await ana.workflows.prune(0, workflow=name)
    await ana.members.add("bo")
    await ana.channels.join("hr", "bo")
    for act in REQUESTS:
        await request(host, act)
    runs = [run.id]
    for outside.status in (404, 200):
        runs.append((await ended(ana, ana.runs.retry(run.id))).id)
    await host.close()
    print(json.dumps(runs))


asyncio.run(main("data"))
