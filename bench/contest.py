"""Finds each side's best set-up and width in a short trial, and then lets only those take turns."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from rich.table import Table

from bench.harness import OUR_PYTHON, PEERS_PYTHON, Settings, in_process, new_table


class Entrant(NamedTuple):
    module: str
    """In `bench.contenders`."""
    set_up: str = "asyncio"


class Figure(NamedTuple):
    entrant: Entrant
    engine: str
    store: str
    width: int
    run_ms: float
    steps_per_second: float
    cpu_us_per_step: float


class Turn(NamedTuple):
    ours: Figure
    theirs: Figure


class Contest(NamedTuple):
    table: Table
    alone: list[Turn]
    many: list[Turn]


NOTE = "A trial finds each side's best set-up and width. Only those are repeated, and only the rounds count."


def measure(
    entrant: Entrant, work: str, seconds: float, widths: Sequence[int], folder: Path | None = None
) -> list[Figure]:
    """In one new process."""
    python = PEERS_PYTHON if entrant.module.startswith(("on_dbos", "on_langgraph")) else OUR_PYTHON
    arguments = (work, entrant.set_up, f"{seconds:g}", *widths)
    rows = in_process(python, f"bench.contenders.{entrant.module}", *arguments, folder=folder)
    return [Figure(entrant, **row) for row in rows]


def hold(
    title: str,
    work: str,
    ours: Entrant,
    peers: Sequence[Entrant],
    settings: Settings,
    *,
    widths: Sequence[int],
    alone: bool,
    many: bool,
) -> Contest:
    """`alone` and `many` say which the rounds measure: one run at a time, and the best of all widths."""
    table = figures_table(title)
    sides = []
    for entrants in ([ours], peers):
        trial = _trial(entrants, work, settings.seconds / 3, widths)
        for figure in trial:
            add_figures(table, "trial", [figure])
        quickest = min((figure for figure in trial if figure.width == 1), key=lambda figure: figure.run_ms)
        busiest = max(trial, key=lambda figure: figure.steps_per_second)
        sides.append([quickest] * alone + [busiest] * many)

    rounds = [[_again(best, work, settings.seconds) for best in sides] for _ in range(settings.rounds)]
    turns = [[Turn(mine[n], theirs[n]) for mine, theirs in rounds] for n in range(alone + many)]
    table.add_section()
    for series in turns:
        for figures in zip(*series, strict=True):
            add_figures(table, f"median of {len(figures)}", figures)
    return Contest(table, turns[0] if alone else [], turns[-1] if many else [])


def _trial(entrants: Sequence[Entrant], work: str, seconds: float, widths: Sequence[int]) -> list[Figure]:
    """The last width costs more than all others, so it is for those still gaining and not far behind."""
    first, last = widths[:-1] or widths, widths[1:][-1:]
    trial = {each: measure(each, work, seconds, first) for each in entrants}
    peaks = [max(figures, key=lambda figure: figure.steps_per_second) for figures in trial.values()]
    best = max(peak.steps_per_second for peak in peaks)
    for peak in peaks:
        if last and peak.width == first[-1] and peak.steps_per_second >= best / 2:
            trial[peak.entrant] += measure(peak.entrant, work, seconds, last)
    return [figure for figures in trial.values() for figure in figures]


def _again(best: list[Figure], work: str, seconds: float) -> list[Figure]:
    fresh = {}
    for entrant in dict.fromkeys(figure.entrant for figure in best):
        widths = sorted({figure.width for figure in best if figure.entrant == entrant})
        fresh |= {(entrant, figure.width): figure for figure in measure(entrant, work, seconds, widths)}
    return [fresh[figure.entrant, figure.width] for figure in best]


def figures_table(title: str) -> Table:
    return new_table(title, ["", "engine", "set-up", "store"], ["runs at once", "ms per run", "steps/s"])


def add_figures(table: Table, label: str, figures: Sequence[Figure]) -> None:
    first = figures[0]
    table.add_row(
        *(label, first.engine, first.entrant.set_up, first.store, str(first.width)),
        f"{median(figure.run_ms for figure in figures):,.1f}",
        f"{median(figure.steps_per_second for figure in figures):,.0f}",
    )
