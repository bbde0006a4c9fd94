"""Calls and subscriptions against a receiver that fails one call in five."""

import asyncio
import json
import math
import random
import sys
import time
from contextlib import suppress
from pathlib import Path

from bench.harness import OUR_PYTHON, Report, Settings, Target, in_process, new_table

RUNS_PER_SECOND = 100
FAILING_SHARE = 0.2
DEADLINE_SECONDS = 30
ALLOWED_LATE_PERCENT = 0.5
_WAYS = ("call_webhook", "subscription")


def run(settings: Settings) -> Report:
    figures = ("sent", "calls", "failed", f"within {DEADLINE_SECONDS} s", "p50 ms", "p99 ms")
    table = new_table("Deliveries to a receiver that fails one call in five", ["way"], figures)
    targets = []
    for way in _WAYS:
        row = in_process(OUR_PYTHON, "bench.delivery", way, settings.rounds * settings.seconds)
        times = sorted(row["seconds"]) + [math.inf] * (row["sent"] - len(row["seconds"]))
        late = sum(each > DEADLINE_SECONDS for each in times) / len(times)
        table.add_row(
            way,
            *(f"{row[key]:,}" for key in ("sent", "calls", "failed")),
            f"{1 - late:.2%}",
            *(f"{times[int(len(times) * share)] * 1000:,.0f}" for share in (0.5, 0.99)),
        )
        description = f"late or lost by {way}, with one call in five failing"
        targets.append(Target(description, late * 100, "at most", ALLOWED_LATE_PERCENT, "%"))
    notes = [
        f"Runs start at {RUNS_PER_SECOND} a second. Each is timed from when it was due to the first 200.",
        "The receiver is on loopback in the engine's process, and answers 503 at random.",
    ]
    return Report(table, notes, targets)


async def _measure(folder: Path, way: str, seconds: float) -> dict[str, object]:
    from aiohttp import web

    from threadwork.app.config import Config, Egress
    from threadwork.app.host import Host, Options

    count, chance = max(1, round(seconds * RUNS_PER_SECOND)), random.Random(1)
    statuses: list[int] = []
    arrived: dict[str, float] = {}
    all_arrived = asyncio.Event()

    async def receive(request: web.BaseRequest) -> web.Response:
        run_id = (await request.json())["subject"]
        statuses.append(status := 503 if chance.random() < FAILING_SHARE else 200)
        if status == 200:
            arrived.setdefault(run_id, time.monotonic())
            if len(arrived) == count:
                all_arrived.set()
        return web.Response(status=status)

    runner = web.ServerRunner(web.Server(receive, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    place = f"127.0.0.1:{runner.addresses[0][1]}"
    host = await Host.open(Options(folder=folder, role="service", config=Config(egress=Egress((place,)))))
    session = host.operator()
    step: dict[str, object] = {"action": way, "url": f"http://{place}", "json": {"subject": "{{ run.id }}"}}
    if way == "subscription":
        step = {"action": "send_message", "text": "done"}
        await session.subscriptions.add(f"http://{place}", types=["run.succeeded"])
    await session.workflows.publish(json.dumps({"name": "flow", "steps": [{"id": "only", **step}]}))

    async def start(due: float) -> tuple[str, float]:
        await asyncio.sleep(due - time.monotonic())
        return (await session.runs.start("flow")).id, due

    began = time.monotonic()
    started = dict(await asyncio.gather(*(start(began + n / RUNS_PER_SECOND) for n in range(count))))
    with suppress(TimeoutError):
        await asyncio.wait_for(all_arrived.wait(), DEADLINE_SECONDS)
    await host.close(1)
    await runner.cleanup()
    waits = [at - started[run_id] for run_id, at in arrived.items()]
    return {"sent": count, "calls": len(statuses), "failed": statuses.count(503), "seconds": waits}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(_measure(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3])))))
