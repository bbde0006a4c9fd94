"""Times every contender in the same way, and checks that it did the work."""

import asyncio
import json
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from bench.contenders.work import WIDTHS, WORKS, Work, expect_steps

DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
"""Threadwork's own settings, for the peers' connections."""

SQLITE_SETTINGS = "SELECT sqlite_version(), * FROM pragma_journal_mode, pragma_synchronous"
POSTGRES_SETTINGS = (
    "SELECT current_setting('server_version'), current_setting('fsync'),"
    " current_setting('synchronous_commit')"
)
_SYNCHRONOUS = ("OFF", "NORMAL", "FULL", "EXTRA")

Run = Callable[[], Awaitable[object]]


class Contender(NamedTuple):
    engine: str
    """The name of its package."""
    run: Run
    """Starts one run, and returns its result once its end is stored."""
    store: Callable[[], Awaitable[str]]
    """Describes the store, from what its connections answer."""


def in_threads(run: Callable[[], object]) -> Run:
    """Gives each run under way a thread."""
    pool = ThreadPoolExecutor(max(WIDTHS))
    return lambda: asyncio.wrap_future(pool.submit(run))


def main(**set_ups: Callable[[Path, str], AbstractAsyncContextManager[Contender]]) -> None:
    """Takes a folder, a work, a set-up, seconds and widths from the command line, and prints JSON."""
    folder, work, set_up, seconds, *widths = sys.argv[1:]
    opening = set_ups[set_up](Path(folder), work)
    print(json.dumps(asyncio.run(_measure(opening, WORKS[work], float(seconds), [*map(int, widths)]))))


async def _measure(
    opening: AbstractAsyncContextManager[Contender], work: Work, seconds: float, widths: list[int]
) -> list[dict[str, Any]]:
    figures: list[dict[str, Any]] = []
    async with opening as contender:
        runs = len(await _keep_running(contender.run, work, min(seconds, 0.25)))  # To warm up.
        for width in widths:
            started, cpu_seconds = time.perf_counter(), time.process_time()
            lanes = await asyncio.gather(*(_keep_running(contender.run, work, seconds) for _ in range(width)))
            times = [each for lane in lanes for each in lane]
            rate = len(times) * work.steps / (time.perf_counter() - started)
            cpu_us = (time.process_time() - cpu_seconds) * 1e6 / (len(times) * work.steps)
            run_ms = statistics.median(times) * 1e3
            figures.append(
                {"width": width, "run_ms": run_ms, "steps_per_second": rate, "cpu_us_per_step": cpu_us}
            )
            runs += len(times)
        about = {
            "engine": f"{contender.engine} {version(contender.engine)}",
            "store": await contender.store(),
        }
    expect_steps(runs * work.steps)
    return [about | each for each in figures]


async def _keep_running(run: Run, work: Work, seconds: float) -> list[float]:
    """One run after another. Returns the seconds that each took."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline or not times:
        result = await run()
        times.append(time.perf_counter() - started)
        if result != work.result:
            raise RuntimeError(f"a run came to {result!r}, and should have come to {work.result!r}")
    return times


def durable_postgres(answers: Iterable[Sequence[Any]]) -> str:
    """Takes each connection's answer to `POSTGRES_SETTINGS`."""
    postgres, fsync, synchronous = _agreed(answers)
    if "off" in (fsync, synchronous):
        raise SystemExit(f"the commits are not durable: fsync is {fsync}, synchronous_commit {synchronous}")
    return f"PostgreSQL {postgres.split()[0]}, synchronous_commit {synchronous}"


def durable_sqlite(answers: Iterable[Sequence[Any]]) -> str:
    """Takes each connection's answer to `SQLITE_SETTINGS`."""
    sqlite, journal_mode, synchronous = _agreed(answers)
    if synchronous < _SYNCHRONOUS.index("FULL"):
        raise SystemExit(f"the commits are not durable: synchronous is {_SYNCHRONOUS[synchronous]}")
    return f"SQLite {sqlite}, {journal_mode.upper()}, synchronous {_SYNCHRONOUS[synchronous]}"


def _agreed(answers: Iterable[Sequence[Any]]) -> tuple[Any, ...]:
    if len(settings := set(map(tuple, answers))) != 1:
        raise SystemExit(f"the engine's connections do not have one setting: {settings}")
    return settings.pop()
