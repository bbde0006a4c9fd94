"""Drills one case: plays it as `test` does, and then once for each fault that it has room for."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import zip_longest
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import msgspec

from threadwork.app.config import Config
from threadwork.skills.base import Skill
from threadwork.testing.clock import VirtualClock
from threadwork.testing.drills.faults import Fault, Kind, possible_faults
from threadwork.testing.drills.replays import Recording, recorded, replayed
from threadwork.testing.drills.trial import TrialResult, TrialSetting, try_case
from threadwork.testing.scenarios.player import CaseOutcome, play
from threadwork.testing.scenarios.scenario import Scenario, ScenarioCase
from threadwork.testing.scenarios.scripts import Pace
from threadwork.testing.scenarios.stage import Stage, for_scenarios
from threadwork.testing.scenarios.suite import play_files

MAX_TRIALS = 1000
"""For one case. Each trial plays it whole, so all of a long case's would take the square of its time."""
_FAILURES_SHOWN = 3


class FaultChoice(NamedTuple):
    """Which of a case's trials to play."""

    limit: int = MAX_TRIALS
    seed: str | None = None


class Drilled(CaseOutcome, frozen=True):
    tried: Counter[Kind] = msgspec.field(default_factory=Counter)
    compared: Counter[Kind] = msgspec.field(default_factory=Counter)
    """The trials that were also held to the case's expectations."""
    failed: Counter[Kind] = msgspec.field(default_factory=Counter)
    left_out: int = 0
    """The trials past the limit."""
    repeated: frozenset[str] = frozenset()
    """The steps that a fault had called twice."""


class _Order(NamedTuple):
    """All that another process needs to drill a case."""

    scenario: Scenario
    case: ScenarioCase
    recording: Recording
    config: Config
    choice: FaultChoice


async def drill_files(
    files: Iterable[Path],
    name: str,
    loaded: Sequence[Skill],
    config: Config,
    choice: FaultChoice,
    jobs: int = 1,
) -> AsyncIterator[CaseOutcome]:
    """In the files' order. A case that fails without a fault is not drilled. Raises `NotFoundError`."""
    orders: dict[tuple[str, str], _Order] = {}

    async def play_first(scenario: Scenario, case: ScenarioCase) -> CaseOutcome:
        recording: Recording = {}
        orders[str(scenario.path), case.name] = _Order(
            scenario, case, recording, for_scenarios(config, scenario), choice
        )
        return await play(scenario, case, recorded(loaded, recording), config)

    outcomes = [outcome async for outcome in play_files(files, play_first, name)]
    passed = [orders[each.file, each.name] for each in outcomes if each.ok]
    with ExitStack() as stack:
        if jobs > 1 and len(passed) > 1:
            pool = ProcessPoolExecutor(min(jobs, len(passed)), get_context("spawn"))
            stack.callback(pool.shutdown, cancel_futures=True)
            futures = iter([pool.submit(_drill_apart, order) for order in passed])
            for outcome in outcomes:
                yield await asyncio.wrap_future(next(futures)) if outcome.ok else outcome
        else:
            for outcome in outcomes:
                yield await _drill(orders[outcome.file, outcome.name]) if outcome.ok else outcome


def _drill_apart(order: _Order) -> Drilled:
    return asyncio.run(_drill(order))


async def _drill(order: _Order) -> Drilled:
    scenario, case, recording, config, choice = order
    began = time.monotonic()
    async with Stage.open(scenario, case, (), config, Pace(VirtualClock(case.now_ms))) as stage:
        await stage.set_up()
        template = await stage.world.to_template()

    def setting() -> TrialSetting:
        return TrialSetting(scenario, case, replayed(recording), config, template)

    def told(result: TrialResult, how: str) -> list[str]:
        return [f"{scenario.path}:{line}: {how}: {text}" for line, text in dict.fromkeys(result.problems)]

    usual = await try_case(setting())
    if usual.problems:
        return Drilled(str(scenario.path), case.name, told(usual, "played again with no fault"), usual.run)
    census = usual.saboteur.census
    faults = [each for each in possible_faults(case, census) if choice.seed in (None, each.seed(case))]
    tried, compared, failed = Counter[Kind](), Counter[Kind](), Counter[Kind]()
    problems, repeated, run = list[str](), set[str](), None
    for fault in _sample(faults, case, choice.limit):
        result = await try_case(setting(), fault, census)
        tried[fault.kind] += result.saboteur.struck
        compared[fault.kind] += result.saboteur.struck and result.compared
        repeated |= result.saboteur.repeated
        if result.problems:
            failed[fault.kind] += 1
            run = run or result.run
            if failed.total() <= _FAILURES_SHOWN:
                problems += told(result, f"{fault.kind} ({fault.place}; --seed {fault.seed(case)})")
    if failed.total() > _FAILURES_SHOWN:
        problems.append(
            f"{scenario.path}:{case.line}: and {failed.total() - _FAILURES_SHOWN} more trials failed"
        )
    seconds, left_out = time.monotonic() - began, max(0, len(faults) - choice.limit)
    return Drilled(
        str(scenario.path),
        case.name,
        problems,
        run,
        seconds,
        tried,
        compared,
        failed,
        left_out,
        frozenset(repeated),
    )


def _sample(faults: list[Fault], case: ScenarioCase, limit: int) -> list[Fault]:
    """Each kind in turn, so that a small sample has them all. The same every time."""
    by_kind: defaultdict[Kind, list[Fault]] = defaultdict(list)
    for fault in sorted(faults, key=lambda each: each.seed(case)):
        by_kind[fault.kind].append(fault)
    chosen = {*[fault for turn in zip_longest(*by_kind.values()) for fault in turn if fault][:limit]}
    return [fault for fault in faults if fault in chosen]
