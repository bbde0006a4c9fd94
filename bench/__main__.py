"""Runs the benchmarks, and ends with one table of their targets. Methods: docs/reference/benchmarks.md."""

import argparse
import json
import os
import platform
import shutil
import statistics
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console

from bench import (
    agent_loop,
    check,
    cluster,
    dag,
    delivery,
    files,
    flow,
    footprint,
    functions,
    hooks,
    neighbours,
    peers,
    scaling,
    search,
    server,
    stalls,
    stored,
    temporal,
    web,
)
from bench.harness import MissingError, Report, Settings, scratch_folder
from bench.verdicts import judge, summary


def _web(settings: Settings) -> Report:
    if shutil.which("chromium") is None:
        raise MissingError("Chromium is not on PATH")
    return web.run(settings.seconds, rows=max(50, settings.scaled(100_000)))


BENCHMARKS: dict[str, Callable[[Settings], Report]] = {
    "chains": peers.chains,
    "functions": peers.functions,
    "function-scaling": functions.scaling,
    "function-waiting": functions.waiting,
    "agent": agent_loop.run,
    "served": peers.served,
    "data": peers.data,
    "fan-out": peers.fan_out,
    "postgres": peers.postgres,
    "postgres-servers": cluster.servers,
    "postgres-hooks": cluster.distant_hooks,
    "postgres-reads": cluster.distant_reads,
    "postgres-costs": cluster.costs,
    "dag": dag.run,
    "check": check.run,
    "idle": footprint.idle,
    "skills": footprint.skills,
    "memory": footprint.memory,
    "scaling": scaling.run,
    "server": server.run,
    "neighbours": neighbours.run,
    "stalls": stalls.run,
    "hooks": hooks.run,
    "debounce": flow.debounce,
    "keyed": flow.keyed,
    "delivery": delivery.run,
    "web": _web,
    "temporal": temporal.run,
    "files": files.run,
    "search-cost": search.cost,
    "search": search.run,
    # Last, because the disk stays busy for a while after gigabytes are deleted.
    "stored": stored.run,
}


def main() -> None:
    options = _options()
    settings = Settings(options.seconds, options.rounds, options.scale, options.keep_store)
    console = Console(width=140, markup=False, highlight=False)
    machine = (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores,"
        f" Python {platform.python_version()}; an fsync takes {_fsync_ms():.2f} ms"
    )
    console.print(machine)
    results = {}
    for name in dict.fromkeys(options.only or BENCHMARKS):
        started = time.perf_counter()
        results[name] = _run(BENCHMARKS[name], settings, console)
        console.print(f"{name}: {results[name]['outcome']}, after {time.perf_counter() - started:.0f} s")
        if options.json:
            kept = {"machine": machine, "settings": settings._asdict(), "benchmarks": results}
            options.json.write_text(json.dumps(kept, indent=2, default=str) + "\n", encoding="utf-8")
    console.print("", summary(results), sep="\n")
    raise SystemExit(any(result["outcome"] == "FAILED" for result in results.values()))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--only", choices=BENCHMARKS, nargs="+", action="extend", metavar="NAME", help="of: %(choices)s")
    add("--rounds", type=int, default=3, help="how often the contenders take turns (3)")
    add("--seconds", type=float, default=1.5, help="the least that a measurement lasts (1.5)")
    add("--scale", type=float, default=1, help="shrinks the large sizes for a trial, which is not judged")
    add("--keep-store", type=Path, metavar="FOLDER", help="keeps the million runs there, to use them again")
    add("--json", type=Path, metavar="FILE", help="writes the figures there, after each benchmark")
    options = parser.parse_args()
    if min(options.rounds, options.seconds, options.scale) <= 0:
        parser.error("--rounds, --seconds and --scale must be above zero")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def _run(benchmark: Callable[[Settings], Report], settings: Settings, console: Console) -> dict[str, Any]:
    try:
        table, notes, targets = benchmark(settings)
    except MissingError as error:
        return {"outcome": "not measured", "reason": str(error), "targets": []}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return {"outcome": "FAILED", "reason": str(error) or repr(error), "targets": []}
    console.print("", table, *notes, sep="\n")
    return {
        "outcome": "measured",
        "table": {str(column.header).replace("\n", " "): [*column.cells] for column in table.columns},
        "notes": notes,
        "targets": judge(targets, full_size=settings.scale >= 1),
    }


def _fsync_ms() -> float:
    """The floor under every commit, which explains much of how two machines' figures differ."""
    times = []
    with scratch_folder() as folder, (folder / "probe").open("wb", buffering=0) as file:
        for _ in range(100):
            file.write(bytes(4096))
            started = time.perf_counter()
            os.fsync(file)
            times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


if __name__ == "__main__":
    main()
