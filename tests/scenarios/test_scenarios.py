"""Every case of every scenario file under this folder."""

from pathlib import Path

import pytest

from threadwork.testing.scenarios.player import play
from threadwork.testing.scenarios.reader import load_scenario
from threadwork.testing.scenarios.reports import explanation
from threadwork.testing.scenarios.suite import scenario_files

HERE = Path(__file__).parent


@pytest.mark.parametrize("path", scenario_files([HERE]), ids=lambda path: str(path.relative_to(HERE)))
async def test_every_case_passes(path):
    scenario = load_scenario(path)
    outcomes = [await play(scenario, case) for case in scenario.cases]
    failures = [f"{each.name}\n{explanation(each)}" for each in outcomes if not each.ok]
    assert outcomes and not failures, "\n\n".join(failures)
