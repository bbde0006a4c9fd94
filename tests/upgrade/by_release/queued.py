"""Run by the release af358ca, so it uses that release's private names. Never import or rename it.

It leaves the steps of two workflows queued for a skill, and that of a third for the end of a pause.
"""

import asyncio
import json
import pathlib

from threadwork.engine.host import Host, Options
from threadwork.skills.function import as_skill

from threadwork import skill


@skill
async def work(who: str) -> dict:
    await asyncio.Event().wait()


async def fill():
    only_one = as_skill(work)
    only_one.capacity = 1
    host = await Host.open(
        Options(folder=pathlib.Path("data"), role="all_runs", first_owner="ana", skills=(only_one,))
    )
    ana = host.operator()
    for name, calls in (("flood", 8), ("small", 1), ("paused", 1)):
        step = {"id": "a", "action": "run_skill", "skill": "work", "with": {"who": name}}
        steps = [step | {"for_each": f"{{{{ {[*range(calls)]} }}}}", "max_parallel": calls}]
        if name == "paused":
            steps.insert(0, {"id": "wait", "action": "wait_for_event", "event": "go"})
        await ana.workflows.publish(json.dumps({"name": name, "steps": steps}))
        print(run := (await ana.runs.start(name)).id)
    await ana.workflows.pause("paused")
    await ana.runs.send(run, "go")
    await host.close()


asyncio.run(fill())
