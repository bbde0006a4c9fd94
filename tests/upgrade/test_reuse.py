"""What a release stored for reuse is not done again, and stays in its channel."""

import json
from pathlib import Path
from typing import Any

import pytest

from threadwork import skill
from threadwork.access.access import Access
from threadwork.access.idempotency import Once
from threadwork.app.host import Host, Options
from threadwork.errors import ConflictError
from threadwork.net.transport import Answer
from threadwork.skills.python.function import as_skill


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
    access = Keyed(known.storage, known.workspace, known.member, operator=False)
    access.once = Once(act, b"", Any)
    return await REQUESTS[act](host.session(access))


async def test_keys_caches_and_retries_keep_their_meaning(by_release, tmp_path):
    first, failed, succeeded = json.loads(by_release("reused"))
    outside = Outside()
    host = await outside.open(tmp_path / "data")
    ana = host.operator()

    async def outcome(name, to="bo"):
        step = (await ended(ana, ana.runs.start(name, {"to": to, "key": name}))).steps[0]
        return step.source or step.reason

    try:
        for name in ("keyed", "grouped"):
            assert [await outcome(name, "cy"), await outcome(name)] == ["key_conflict", "key"]
        assert await outcome("pruned") == "key_conflict"
        for run in (first, failed):
            with pytest.raises(ConflictError, match=succeeded):
                await ana.runs.retry(run)
        assert [each.run for each in (await ana.dead_letters.replay(all=True)).items] == [succeeded] * 2
        assert outside.calls == 0
        outside.status = 500
        assert await outcome("cached") == "cache"
        assert host.wiring.db.value("SELECT count(*) FROM cached_outputs") == 3
        for name in ("moved", "child"):
            assert await outcome(name) != "cache"
        outside.status = 200
        await outcome("moved")
        outside.status = 500
        assert await outcome("moved") == "cache"
        assert (await request(host, "post"))["content"] == "salaries"
        await ana.channels.leave("hr", "bo")
        for act in ("post", "start"):
            with pytest.raises(ConflictError, match="lost a right"):
                await request(host, act)
        assert (await request(host, "open"))["content"] == "hello"
        for name in ("keyed", "cached"):
            await ana.workflows.activate(name, channel="general")
            assert await outcome(name) not in ("key", "cache")
    finally:
        await host.close()
