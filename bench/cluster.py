"""Several servers on one PostgreSQL at a distance, and what a step costs that database."""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import aiohttp
import psutil
import psycopg

from bench import hooks
from bench.contenders.databases import scratch_database, why_unreachable
from bench.contenders.work import STEPS
from bench.distance import at_a_distance
from bench.harness import OUR_PYTHON, MissingError, Report, Settings, Target, new_table, p99, scratch_folder
from bench.serving import Server, serving
from threadwork.client import Client

_BUSY = 256
_WARM_UP_SECONDS = 0.4
_READERS = 16
_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
_WAL = "SELECT CAST(pg_current_wal_insert_lsn() - '0/0' AS bigint)"
_COMMITS = "SELECT CAST(sum(commits) AS bigint) FROM commit_counts"


class _Servers:
    def __init__(self, stack: ExitStack, url: str) -> None:
        self._stack, self._url, self._folder = stack, url, stack.enter_context(scratch_folder())
        self._nodes: list[subprocess.Popen[str]] = []

    def grow_to(self, count: int) -> None:
        command, pipe = (
            [str(OUR_PYTHON), "-m", "bench.cluster_node", str(self._folder), self._url],
            subprocess.PIPE,
        )
        while len(self._nodes) < count:
            node = self._stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
            self._nodes.append(node)
            _answer(node)

    def run(self, width: int, seconds: float) -> tuple[int, float]:
        """The steps of all, and the seconds until the last has ended its runs."""
        started = time.perf_counter()
        for node in self._nodes:
            print(width, seconds, file=node.stdin, flush=True)
        return sum(int(_answer(node)) for node in self._nodes), time.perf_counter() - started

    def stop(self) -> None:
        for node in self._nodes:
            node.communicate()
            if node.returncode:
                raise SystemExit("a server did not make exactly its runs' calls")


def servers(settings: Settings) -> Report:
    _require_postgres()
    table = new_table(
        f"Chains of {STEPS} empty steps, steps/s", ["round trip", "runs each"], ["one server", "several"]
    )
    targets = []
    for round_trip_ms, width, count, bound in ((10, 1, 3, 2.5), (1, _BUSY, 2, 1)):
        for _ in range(settings.rounds):
            rates = []
            with (
                scratch_database() as near,
                at_a_distance(near, round_trip_ms) as url,
                _servers(url) as group,
            ):
                for size in (1, count):
                    group.grow_to(size)
                    group.run(width, _WARM_UP_SECONDS)
                    steps, seconds = group.run(width, 2 * settings.seconds)
                    rates.append(steps / seconds)
            table.add_row(f"{round_trip_ms} ms", str(width), f"{rates[0]:,.0f}", f"{count}: {rates[1]:,.0f}")
            description = (
                f"steps/s of {count} servers against one, {width} runs each, {round_trip_ms} ms away"
            )
            targets.append(Target(description, rates[1] / rates[0], "at least", bound))
    return Report(table, ["Each server is a process with an `Engine`. A relay adds the round trip."], targets)


def distant_hooks(settings: Settings) -> Report:
    _require_postgres()
    count = max(2, round(3000 * settings.seconds))
    table = new_table("Inbound hooks, with PostgreSQL 1 ms away", [], ["hooks/s", "p50", "p99", "server CPU"])
    targets = []
    for _ in range(settings.rounds):
        with scratch_database() as near, at_a_distance(near, 1) as url, scratch_folder() as folder:
            with serving(folder, variables={"THREADWORK_DATABASE": url}) as server:
                load = asyncio.run(hooks.send(server, count, None, hooks.WORKFLOW))
            with psycopg.connect(near) as database:
                if (stored := _value(database, "SELECT count(*) FROM runs")) != count:
                    raise SystemExit(f"{count:,} hooks were accepted, and {stored:,} runs are stored")
        times = (f"{each:.1f} ms" for each in (statistics.median(load.delays_ms), p99(load.delays_ms)))
        table.add_row(f"{load.per_second:,.0f}", *times, f"{load.server_cpu_ms:.2f} ms")
        targets.append(
            Target("hooks accepted with PostgreSQL 1 ms away", load.per_second, "at least", 1000, "/s")
        )
    return Report(
        table, [f"{count:,} hooks as in `hooks`, flat out. Runs are counted after a SIGKILL."], targets
    )


def distant_reads(settings: Settings) -> Report:
    _require_postgres()
    table = new_table("Reads of a run, with PostgreSQL 10 ms away", [], ["reads/s", "p99 of /healthz"])
    for _ in range(settings.rounds):
        with (
            scratch_database() as near,
            at_a_distance(near, 10) as url,
            scratch_folder() as folder,
            serving(folder, variables={"THREADWORK_DATABASE": url}) as server,
        ):
            per_second, delays_ms = asyncio.run(_read(server, 3 * settings.seconds))
        table.add_row(f"{per_second:,.0f}", f"{p99(delays_ms):.1f} ms")
    return Report(table, [f"{_READERS} clients ask for one waiting run, and another for `/healthz`."], [])


async def _read(server: Server, seconds: float) -> tuple[float, list[float]]:
    async with Client(server.url, server.token) as client, aiohttp.ClientSession(server.url) as http:
        run = await client.runs.start((await client.workflows.publish(hooks.WORKFLOW)).name)
        await asyncio.gather(*(client.runs.get(run.id) for _ in range(_READERS)))
        reads, delays_ms, started = 0, list[float](), time.perf_counter()

        async def read() -> None:
            nonlocal reads
            while time.perf_counter() < started + seconds:
                await client.runs.get(run.id)
                reads += 1

        reading = asyncio.gather(*(read() for _ in range(_READERS)))
        while not reading.done():
            asked = time.perf_counter()
            async with http.get("/healthz", raise_for_status=True):
                delays_ms.append((time.perf_counter() - asked) * 1000)
            await asyncio.sleep(0.01)
        await reading
        return reads / (time.perf_counter() - started), delays_ms


def costs(settings: Settings) -> Report:
    _require_postgres()
    figures = ["steps/s", "steps a commit", "database CPU", "WAL", "stored"]
    table = new_table(
        f"What a step of a chain of {STEPS} costs PostgreSQL", ["servers", "runs each"], figures
    )
    with scratch_database() as url, _servers(url) as group, psycopg.connect(url, autocommit=True) as database:
        for count, width in ((1, 1), (1, 16), (1, _BUSY), (2, _BUSY)):
            group.grow_to(count)
            group.run(width, _WARM_UP_SECONDS)
            before = _spent(database)
            steps, seconds = group.run(width, 2 * settings.seconds)
            commits, cpu, wal, size = (
                after - was for after, was in zip(_spent(database), before, strict=True)
            )
            each = f"{cpu / steps * 1e6:,.0f} µs", f"{wal / steps:,.0f} B", f"{size / steps:,.0f} B"
            table.add_row(str(count), str(width), f"{steps / seconds:,.0f}", f"{steps / commits:,.0f}", *each)
    note = "With a tenth of a run's start and end. CPU is the backends', without vacuum or checkpoints."
    return Report(table, [note], [])


def _spent(database: psycopg.Connection) -> tuple[float, ...]:
    try:
        backends = [psutil.Process(pid) for (pid,) in database.execute(_BACKENDS)]
    except psutil.NoSuchProcess:
        raise MissingError("PostgreSQL's CPU time can be read only on its own machine") from None
    cpu = sum(sum(each.cpu_times()[:2]) for each in backends)
    size = _value(database, "SELECT pg_database_size(current_database())")
    return _value(database, _COMMITS), cpu, _value(database, _WAL), size


def _value(database: psycopg.Connection, sql: str) -> int:
    [(value,)] = database.execute(sql.encode())
    return int(value)


@contextmanager
def _servers(url: str) -> Iterator[_Servers]:
    with ExitStack() as stack:
        yield (group := _Servers(stack, url))
        group.stop()


def _answer(node: "subprocess.Popen[str]") -> str:
    assert node.stdout is not None
    if not (line := node.stdout.readline()):
        raise SystemExit("a server has stopped")
    return line


def _require_postgres() -> None:
    if reason := why_unreachable():
        raise MissingError(reason)
    print("measuring servers on PostgreSQL", file=sys.stderr)
