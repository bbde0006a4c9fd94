"""What every benchmark shares: a process and a store for each measurement, and the shape of a report."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rich import box
from rich.table import Column, Table

ROOT = Path(__file__).resolve().parents[1]
OUR_PYTHON = Path(sys.executable)
PEERS_PYTHON = ROOT / ".venv-peers" / "bin" / "python"


class Settings(NamedTuple):
    seconds: float
    rounds: int
    scale: float
    keep_store: Path | None

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))


class Target(NamedTuple):
    """One round's figure. Those with the same description and bound are judged together, by their median."""

    description: str
    value: float
    side: Literal["at least", "at most"]
    bound: float
    unit: str = "x"


class Report(NamedTuple):
    table: Table
    notes: list[str]
    targets: list[Target]


class MissingError(Exception):
    """A benchmark needs something that this machine lacks."""


def require_peers() -> None:
    if not PEERS_PYTHON.exists():
        raise MissingError("the peers are not installed; `make bench` installs them")


def new_table(title: str, labels: Iterable[str], figures: Iterable[str]) -> Table:
    columns = (Column(figure, justify="right") for figure in figures)
    return Table(*labels, *columns, title=title, box=box.SIMPLE_HEAD)


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On the repository's disk: the system's temporary folder may be in memory, where a sync is free."""
    (ROOT / "build").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build") as folder:
        yield Path(folder)


def in_process(
    python: Path, module: str, *arguments: object, folder: Path | None = None, source: Path | None = None
) -> Any:
    """Runs the module with a folder, by default empty, as its first argument. Returns the JSON it prints.

    It imports from `source` ahead of what is installed.
    """
    environment = source and {**os.environ, "PYTHONPATH": str(source)}
    described = " ".join([module, *map(str, arguments)])
    print(f"measuring {described}", file=sys.stderr)
    with nullcontext(folder) if folder else scratch_folder() as place:
        command = [python, "-m", module, place, *map(str, arguments)]
        done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE)
    if done.returncode != 0:
        raise SystemExit(f"{described} failed with status {done.returncode}")
    return json.loads(done.stdout)
