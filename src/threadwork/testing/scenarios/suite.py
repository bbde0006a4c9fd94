"""Finds scenario files, and plays their cases one after another."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path

from threadwork.compiler.diagnostics import CheckError
from threadwork.compiler.source.document import SCENARIO_SUFFIXES
from threadwork.errors import NotFoundError
from threadwork.testing.scenarios.player import CaseOutcome
from threadwork.testing.scenarios.reader import load_scenario
from threadwork.testing.scenarios.scenario import Scenario, ScenarioCase

Player = Callable[[Scenario, ScenarioCase], Awaitable[CaseOutcome]]

UNREAD = "the file has errors"
"""Stands in place of a case's name."""


def scenario_files(paths: Iterable[Path]) -> list[Path]:
    """A folder means those under it, but for hidden ones. Raises `NotFoundError`."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = _under(path) if path.is_dir() else [path]
        if not found:
            raise NotFoundError(f"there is no *.test.yaml under {path}")
        if not path.exists():
            raise NotFoundError(f"cannot read {path}: there is no such file or folder")
        for file in found:
            files.setdefault(file.absolute(), file)
    return [*files.values()]


def _under(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*.test.*"))
        if path.name.endswith(SCENARIO_SUFFIXES)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


async def play_files(files: Iterable[Path], player: Player, name: str = "") -> AsyncIterator[CaseOutcome]:
    """The cases whose name holds `name`, in any letter case. Raises `NotFoundError`."""
    for path in files:
        try:
            scenario = load_scenario(path)
        except CheckError as error:
            yield CaseOutcome(str(path), UNREAD, [str(error)])
            continue
        for case in scenario.cases:
            if name.casefold() in case.name.casefold():
                yield await player(scenario, case)
