"""What a server takes while it has nothing to do, and whether work makes it grow."""

import asyncio
import sys
import time
from pathlib import Path

from bench.harness import MissingError, Report, Settings, Target, new_table, scratch_folder
from bench.serving import Server, for_each, serving
from bench.workflows import write_workflow
from threadwork.client import Client

_SETTLING_SECONDS = 1
_IDLING_SECONDS = 90
_STEPS_PER_RUN = 50
_READINGS, _WARM_READING = 10, 2
_SKILLS = 'from threadwork import skill\n\n@skill("empty")\nasync def empty() -> dict:\n    return {}\n'


def idle(settings: Settings) -> Report:
    print("measuring an idle server", file=sys.stderr)
    table, targets = new_table("An idle server", ["round"], ["resident MB", "% of a core"]), []
    for number in range(1, settings.rounds + 1):
        with scratch_folder() as folder, serving(folder) as server:
            time.sleep(_SETTLING_SECONDS)
            started, cpu_before = time.perf_counter(), server.cpu_seconds()
            # The system counts in hundredths of a second, so one percent needs several seconds to show.
            time.sleep(4 * settings.seconds)
            percent = (server.cpu_seconds() - cpu_before) / (time.perf_counter() - started) * 100
            megabytes = server.megabytes()
            server.require_ready()
        table.add_row(str(number), f"{megabytes:.1f}", f"{percent:.2f}")
        targets += [
            Target("memory of an idle server", megabytes, "at most", 120, " MB"),
            Target("share of a core that an idle server takes", percent, "at most", 1, "%"),
        ]
    return Report(table, ["Each is a new server, with an empty store and no connection."], targets)


def skills(settings: Settings) -> Report:
    if sys.platform != "linux":
        raise MissingError("only Linux reports proportional memory")
    count = settings.scaled(50)
    print(f"measuring an idle server with {count} skills", file=sys.stderr)
    functions = (f"@skill\n{'async ' * (n % 2)}def s{n}() -> dict:\n    return {{}}\n" for n in range(count))
    with scratch_folder() as folder:
        (folder / "skills.py").write_text("from threadwork import skill\n" + "".join(functions), "utf-8")
        with serving(folder, 'skill_modules = ["skills.py"]\n') as server:
            loaded = server.proportional_megabytes()
            asyncio.run(_call_each(server, count))
            called, deadline = server.proportional_megabytes(), time.monotonic() + _IDLING_SECONDS
            while len(server.process.children(recursive=True)) > 1:
                if time.monotonic() > deadline:
                    raise SystemExit("the skills' processes did not end")
                time.sleep(0.5)
            idle_again = server.proportional_megabytes()
    table = new_table(f"A server with {count} Python skills", ["when"], ["proportional MB"])
    for when, megabytes in (("loaded", loaded), ("each just called", called), ("idle again", idle_again)):
        table.add_row(when, f"{megabytes:.1f}")
    target = Target(
        f"memory of an idle server with {count} skills", max(loaded, idle_again), "at most", 150, " MB"
    )
    return Report(table, ["All of its processes are counted, by proportional set size."], [target])


async def _call_each(server: Server, count: int) -> None:
    steps = ", ".join(f"{{id: s{n}, action: run_skill, skill: s{n}}}" for n in range(count))
    async with Client(server.url, server.token) as client:
        await client.workflows.publish(f"name: each\nsteps: [{steps}]")
        run = await client.runs.get((await client.runs.start("each")).id, wait=60)
    if run.status != "succeeded":
        raise RuntimeError(f"the run that calls each skill is {run.status}")


def memory(settings: Settings) -> Report:
    runs = settings.scaled(1_000_000 // _STEPS_PER_RUN // _READINGS)
    steps = runs * _STEPS_PER_RUN
    print(f"measuring memory over {steps * _READINGS:,} steps", file=sys.stderr)
    with scratch_folder() as folder:
        (folder / "skills.py").write_text(_SKILLS, encoding="utf-8")
        with serving(folder, 'skill_modules = ["skills.py"]\n') as server:
            readings = asyncio.run(_work(server, write_workflow(folder, "chain", _STEPS_PER_RUN), runs))
    table = new_table("A server's memory", [], ["steps done", "resident MB"])
    for number, megabytes in enumerate(readings):
        table.add_row(f"{number * steps:,}", f"{megabytes:.1f}")
    growth = (max(readings[_WARM_READING:]) / readings[_WARM_READING] - 1) * 100
    description = f"growth of memory from step {_WARM_READING * steps:,} to step {_READINGS * steps:,}"
    note = f"Chains of {_STEPS_PER_RUN} empty steps, each started and awaited through the HTTP API."
    return Report(table, [note], [Target(description, growth, "at most", 5, "%")])


async def _work(server: Server, chain: Path, runs_per_reading: int) -> list[float]:
    async def finish(_: int) -> None:
        run = await client.runs.get((await client.runs.start(chain.stem)).id, wait=600, outputs=False)
        done = sum(step.status == "succeeded" for step in run.steps)
        if (run.status, done) != ("succeeded", _STEPS_PER_RUN):
            raise RuntimeError(f"a run is {run.status} after {done} steps")

    async with Client(server.url, server.token) as client:
        await client.workflows.publish(chain.read_text(encoding="utf-8"))
        readings = [server.megabytes()]
        for _ in range(_READINGS):
            await for_each(runs_per_reading, finish)
            readings.append(server.megabytes())
    return readings
