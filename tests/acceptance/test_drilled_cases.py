"""A sample of the acceptance cases' drills. `threadwork drill` on their folder plays them all."""

from pathlib import Path

from threadwork.app.config import Config
from threadwork.testing.drills.runner import FaultChoice, drill_files
from threadwork.testing.scenarios.suite import scenario_files

CASES = Path(__file__).resolve().parents[3] / "shared" / "cases"


async def test_every_case_stands_a_sample_of_its_faults():
    outcomes = [
        each async for each in drill_files(scenario_files([CASES]), "", [], Config(), FaultChoice(limit=8))
    ]
    assert [problem for each in outcomes for problem in each.problems] == []
    assert any(each.tried for each in outcomes)
