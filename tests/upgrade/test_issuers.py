"""A store from before credentials had issuers."""

import os
import subprocess
import sys

import msgspec
import pytest
from serving import served
from upgrade.test_upgrade import released  # noqa: F401

from threadwork.errors import ForbiddenError
from threadwork.workspace.export_verifier import verify

GATE = "name: gate\nsteps: [{id: gate, action: request_approval, from: [bo, cy], quorum: 2, message: Pay}]"
FILL = f"""
import asyncio, pathlib, msgspec
from threadwork.app.host import Host, Options

async def fill():
    host = await Host.open(Options(folder=pathlib.Path("data"), role="all_runs", first_owner="ana"))
    ana = host.operator()
    token = (await ana.members.invite("bo")).token
    for name in ("cy", "eve"):
        await ana.members.add(name)
    await ana.workflows.publish({GATE!r})
    run = await ana.runs.start("gate")
    await host.operator("cy").tasks.decide(await ana.tasks.of_step(run.id, "gate"), True)
    pathlib.Path("run.json").write_bytes(msgspec.json.encode(await ana.audit.export(run.id)))
    await host.close()
    print(token, run.id)

asyncio.run(fill())
"""


async def test_whoever_left_a_trace_has_used_their_account(released, tmp_path):  # noqa: F811
    environment = os.environ | {"PYTHONPATH": str(released)}
    said = subprocess.check_output([sys.executable, "-c", FILL], cwd=tmp_path, env=environment, text=True)
    token, run = said.split()
    assert verify((tmp_path / "run.json").read_bytes()).run == run
    async with served(tmp_path / "data") as server:
        ana, bo = server.client(), server.client(token)
        for name in ("bo", "cy"):
            with pytest.raises(ForbiddenError, match="has used their account"):
                await ana.tokens.create(name)
        assert (await ana.tokens.create("eve")).issued_by == "ana"
        await bo.tasks.decide(await bo.tasks.of_step(run, "gate"), True)
        export = await ana.audit.export(run)
    assert verify(msgspec.json.encode(export)).status == "succeeded"
    assert [each.issued_by for each in export.decisions] == [None, None]
