"""Compares the working tree with a commit, in alternating rounds: steps a second, and CPU time per step."""

import argparse
import statistics
import subprocess
from pathlib import Path

from rich.console import Console

from bench.contenders.work import WIDTHS, WORKS
from bench.harness import OUR_PYTHON, ROOT, in_process, new_table, scratch_folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    add = parser.add_argument
    add("commit", help="anything that git takes for one")
    add("--work", choices=WORKS, default="chain", help="(chain)")
    add("--width", type=int, default=max(WIDTHS), help="how many runs at once (%(default)s)")
    add("--rounds", type=int, default=5, help="how often the two take turns (5)")
    add("--seconds", type=float, default=1.5, help="the least that a measurement lasts (1.5)")
    options = parser.parse_args()
    if min(options.width, options.rounds, options.seconds) <= 0:
        parser.error("--width, --rounds and --seconds must be above zero")

    arguments = "bench.contenders.on_threadwork", options.work, "asyncio", options.seconds, options.width
    with scratch_folder() as folder:
        sources = _extract(options.commit, folder), ROOT / "src"
        rounds = [
            [in_process(OUR_PYTHON, *arguments, source=source)[0] for source in sources]
            for _ in range(options.rounds)
        ]
    rates = [
        statistics.median(each["steps_per_second"] for each in side) for side in zip(*rounds, strict=True)
    ]
    costs = [min(each["cpu_us_per_step"] for each in side) for side in zip(*rounds, strict=True)]
    table = new_table(
        f"{options.work}, {options.width} at once", [""], [options.commit, "working tree", "gain"]
    )
    table.add_row("steps a second, median", *(f"{rate:,.0f}" for rate in rates), f"{rates[1] / rates[0]:.2f}")
    table.add_row(
        "µs of CPU per step, least", *(f"{cost:.1f}" for cost in costs), f"{costs[0] / costs[1]:.2f}"
    )
    Console(markup=False, highlight=False).print(table)


def _extract(commit: str, folder: Path) -> Path:
    archive = subprocess.run(
        ["git", "archive", "--end-of-options", commit, "src"], cwd=ROOT, stdout=subprocess.PIPE
    )
    if archive.returncode != 0:
        raise SystemExit(f"git cannot give the source of {commit!r}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / "src"


if __name__ == "__main__":
    main()
