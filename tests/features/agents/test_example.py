"""examples/incident-triage, with its own configuration and skills."""

import json
import shutil
from pathlib import Path

import pytest

from threadwork import skill
from threadwork.app.config import load_config
from threadwork.testing.world import World

EXAMPLE = Path(__file__).parents[3] / "examples" / "incident-triage"


@pytest.fixture
def folder(project):
    shutil.copytree(
        EXAMPLE, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.json", ".*")
    )
    return project.folder


def test_scenarios_answer_for_an_agent_that_the_configuration_backs(project, folder):
    report = project.json("test")
    assert report["passed"] and not report["failed"]


async def test_a_fix_that_works_stays_and_a_later_one_that_fails_is_undone(folder):
    sizes = iter([50, 20])

    @skill
    def classify(alert: str):
        return {"severity": "urgent"}

    @skill
    def propose(text: str, thread: list):
        return {"setting": "pool_size", "value": next(sizes), "reason": thread[0]["text"]}

    config = load_config(folder / "threadwork.toml")
    real = [each for each in config.load_skills() if each.name not in ("classify", "propose")]
    async with World.open([*real, classify, propose], config=config) as world:
        ana = world.session()
        await ana.groups.add("on-call", ["ana"])
        await ana.workflows.publish((folder / "workflow.yaml").read_text())
        for fix in ("succeeded", "undone"):
            run = await ana.runs.start("incident-triage", payload={"alert": "The pool is full"})
            await world.settle()
            await ana.tasks.decide(await ana.tasks.of_step(run.id, "gate"), True)
            await world.advance(60_000)
            assert {step.id: step.status for step in (await ana.runs.get(run.id)).steps}["fix"] == fix
            assert json.loads((folder / "service" / "overrides.json").read_text()) == {"pool_size": 50}
