"""Run by the release af358ca, so it uses that release's private names. Never import or rename it.

It invites one member, has another approve, and exports the run.
"""

import asyncio
import pathlib

import msgspec
from threadwork.engine.host import Host, Options

GATE = "name: gate\nsteps: [{id: gate, action: request_approval, from: [bo, cy], quorum: 2, message: Pay}]"


async def fill():
    host = await Host.open(Options(folder=pathlib.Path("data"), role="all_runs", first_owner="ana"))
    ana = host.operator()
    token = (await ana.members.invite("bo")).token
    for name in ("cy", "eve"):
        await ana.members.add(name)
    await ana.workflows.publish(GATE)
    run = await ana.runs.start("gate")
    await host.operator("cy").tasks.decide(await ana.tasks.of_step(run.id, "gate"), True)
    pathlib.Path("run.json").write_bytes(msgspec.json.encode(await ana.audit.export(run.id)))
    await host.close()
    print(token, run.id)


asyncio.run(fill())
