"""A real server beside one bad neighbour at a time: how long `/healthz` and an approval take."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import aiohttp

from bench.harness import Report, Settings, Target, new_table, p99, scratch_folder
from bench.serving import Server, for_each, serving
from threadwork.client import Client

_PROBES_PER_SECOND = 50
_TARGET_MS = 150
_PATIENCE_SECONDS = 120

_SKILLS = """
import os, time
from threadwork import skill

@skill
async def block():
    time.sleep(2)

@skill
def crash():
    os._exit(1)

@skill
def hang():
    time.sleep(3600)

@skill
def nap():
    time.sleep(0.2)

@skill
async def table(rows: int):
    return {"name": "t", "rows": [{"id": number, "text": "x" * 80} for number in range(rows)]}

@skill
async def echo(text: str):
    return {}
"""
_GATE = "name: gate\nsteps: [{id: gate, action: request_approval, from: any, message: Go on}]"
_EACH = 'for_each: "{{ input.numbers }}"'
_TABLE = '{id: a, action: run_skill, skill: table, with: {rows: "{{ size(input.numbers) }}"}}'


class _Neighbour(NamedTuple):
    steps: str
    numbers: int = 1
    """The length of its input, at full scale."""
    runs: int = 1
    """How many are kept going."""
    act: str = "run"


_NEIGHBOURS = {
    "none": _Neighbour("{id: a, action: delay, duration: 1s}"),
    "a blocking skill": _Neighbour("{id: a, action: run_skill, skill: block, timeout: 1s}"),
    "a crashing skill": _Neighbour("{id: a, action: run_skill, skill: crash}"),
    "a hanging skill": _Neighbour("{id: a, action: run_skill, skill: hang, timeout: 1s}", runs=64),
    "a flood of calls": _Neighbour(f"{{id: a, {_EACH}, action: run_skill, skill: nap}}", 100, runs=10),
    "a costly expression": _Neighbour(
        f"{{id: a, {_EACH}, action: send_message, text: never,"
        ' if: "input.numbers.exists(x, input.numbers.exists(y, x + y < 0))"}',
        400,
    ),
    "a loop that never waits": _Neighbour(
        f"{{id: a, {_EACH}, action: send_message, text: never, if: item < 0}}", 10_000
    ),
    "a loop over a large output": _Neighbour(
        f"{_TABLE}, {{id: b, {_EACH}, action: run_skill, skill: echo,"
        ' with: {text: "{{ steps.a.output.name }}"}}',
        4000,
    ),
    "lists of runs with large outputs": _Neighbour(_TABLE, 20_000, runs=50, act="list"),
    "checking a large file": _Neighbour("{id: a, action: delay, duration: 0}", 5000, act="check"),
}


def run(settings: Settings) -> Report:
    # A p99 needs far more samples than a mean does.
    probes = max(2, settings.scaled(round(4 * settings.seconds * _PROBES_PER_SECOND)))
    table = new_table("Beside a bad neighbour", ["neighbour"], ["/healthz, p99", "approval, p99", "longest"])
    targets = []
    for name, neighbour in _NEIGHBOURS.items():
        print(f"measuring beside {name}", file=sys.stderr)
        scaled = neighbour._replace(
            numbers=settings.scaled(neighbour.numbers), runs=settings.scaled(neighbour.runs)
        )
        with scratch_folder() as folder:
            (folder / "skills.py").write_text(_SKILLS, encoding="utf-8")
            with serving(folder, 'skill_modules = ["skills.py"]\n') as server:
                health, approvals = asyncio.run(_measure(server, scaled, probes))
        table.add_row(
            name, *(f"{ms:.0f} ms" for ms in (p99(health), p99(approvals), max(health + approvals)))
        )
        targets += [
            Target(f"{probe} beside {name}, p99", p99(delays_ms), "at most", _TARGET_MS, " ms")
            for probe, delays_ms in (("/healthz", health), ("an approval", approvals))
        ]
    note = (
        f"{probes:,} of each at {_PROBES_PER_SECOND} a second, timed from when each was due."
        " Each neighbour has a server of its own, and begins again whenever it ends."
    )
    return Report(table, [note], targets)


async def _measure(server: Server, neighbour: _Neighbour, probes: int) -> tuple[list[float], list[float]]:
    async with (
        asyncio.timeout(probes / _PROBES_PER_SECOND + _PATIENCE_SECONDS),
        Client(server.url, server.token) as client,
        Client(server.url, server.token) as other,
        aiohttp.ClientSession(server.url, raise_for_status=True) as http,
    ):
        gates: list[str] = []

        async def open_gate(_: int) -> None:
            gates.append(await client.tasks.of_step((await client.runs.start("gate")).id, "gate"))

        async def ask_health() -> None:
            async with http.get("/healthz") as response:
                await response.read()

        await client.workflows.publish(_GATE)
        await for_each(probes, open_gate)
        acts = await _prepare(other, neighbour)
        async with asyncio.TaskGroup() as tasks:
            troubles = [tasks.create_task(_repeat(act)) for act in acts]
            delays_ms = await asyncio.gather(
                _probe(ask_health, probes), _probe(lambda: client.tasks.decide(gates.pop(), True), probes)
            )
            for trouble in troubles:
                trouble.cancel()
        if (await client.runs.find(workflow="gate", status="unfinished")).items:
            raise SystemExit("an approval did not count")
        return delays_ms


async def _prepare(client: Client, neighbour: _Neighbour) -> list[Callable[[], Awaitable[object]]]:
    """What the neighbour does again and again, side by side."""
    if neighbour.act == "check":
        steps = [neighbour.steps.replace("id: a", f"id: a{number}") for number in range(neighbour.numbers)]
        return [partial(client.workflows.check, f"name: bad\nsteps: [{', '.join(steps)}]")]

    async def run_once(_: int = 0) -> None:
        started = await client.runs.start("bad", {"numbers": [*range(neighbour.numbers)]})
        await client.runs.get(started.id, wait=_PATIENCE_SECONDS, outputs=False)

    await client.workflows.publish(f"name: bad\ninput: {{numbers: list}}\nsteps: [{neighbour.steps}]")
    if neighbour.act == "list":
        await for_each(neighbour.runs, run_once)
        return [partial(client.runs.find, workflow="bad")]
    return [run_once] * neighbour.runs


async def _repeat(act: Callable[[], Awaitable[object]]) -> None:
    while True:
        await act()


async def _probe(ask: Callable[[], Awaitable[object]], count: int) -> list[float]:
    """None waits for an earlier one, or a stall would hide the delays that it causes."""
    started = time.perf_counter()

    async def timed(number: int) -> float:
        due = started + (number + 1) / _PROBES_PER_SECOND
        await asyncio.sleep(due - time.perf_counter())
        await ask()
        return (time.perf_counter() - due) * 1000

    return await asyncio.gather(*map(timed, range(count)))
