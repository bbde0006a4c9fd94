"""A scenario that is written from a run takes the same course. The runs are those of other scenarios."""

from pathlib import Path

import pytest

from threadwork.service.runs.descriptions import describe_run
from threadwork.testing.incidents.files import scenario_of_run
from threadwork.testing.scenarios.player import play
from threadwork.testing.scenarios.reader import load_scenario
from threadwork.testing.scenarios.suite import scenario_files

ROOT = Path(__file__).parents[3]
FILES = scenario_files([ROOT / "tests/scenarios", ROOT / "examples/controlled-change"])


def course(stage):
    """Of the first run, if there was no other but its children."""
    wiring = stage.world.wiring
    roots = wiring.db.column("SELECT number FROM runs WHERE parent IS NULL")
    if len(roots) != 1:
        return None
    with wiring.reading():
        run = describe_run(wiring.storage, wiring.runs.get(roots[0]))
    return run.id, (run.status, run.code, run.state, [(step.id, step.status) for step in run.steps])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.parent.name + "/" + path.name)
async def test_the_written_case_takes_the_run_s_course(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenario = load_scenario(path)
    for case in scenario.cases:
        if any(entry.arguments.get("down") for entry in case.entries):
            continue  # A journal does not say when no process was running.
        courses, files = [], {}

        def write(stage, courses=courses, files=files):
            if found := course(stage):
                courses.append(found[1])
                files.update(scenario_of_run(stage.session().access, found[0], None))

        await play(scenario, case, observe=write)
        for name, text in files.items():
            name.parent.mkdir(exist_ok=True)
            name.write_text(text, encoding="utf-8")
        if files:
            written = load_scenario(next(iter(files)))
            await play(written, written.cases[0], observe=lambda stage, c=courses: c.append(course(stage)[1]))
            assert courses[1] == courses[0], f"{case.name}\n{next(iter(files.values()))}"
