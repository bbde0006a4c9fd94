"""What a release stored for reuse is not done again, and stays in its channel."""

import json
import os
import subprocess
import sys

import pytest
from upgrade import reused
from upgrade.reused import Outside, ended, request
from upgrade.test_upgrade import released

from threadwork.errors import ConflictError

__all__ = ["released"]


async def test_keys_caches_and_retries_keep_their_meaning(released, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("THREADWORK_")}
    command, outside = [sys.executable, reused.__file__, tmp_path / "data"], Outside()
    filled = subprocess.run(command, env=environment | {"PYTHONPATH": str(released)}, capture_output=True)
    assert filled.returncode == 0, filled.stderr.decode()
    first, failed, succeeded = json.loads(filled.stdout)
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
        assert host.runtime.db.value("SELECT count(*) FROM cached_outputs") == 3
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
