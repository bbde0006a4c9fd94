from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

from threadwork.cli import exits, output
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import load_skills, open_host
from threadwork.cli.exits import UsageError
from threadwork.errors import NotFoundError

if TYPE_CHECKING:
    from threadwork.testing.scenarios.player import CaseOutcome

app = typer.Typer()

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH...", help="Scenario files, or folders that hold them. The default is this folder."
    ),
]
Name = Annotated[str, typer.Option("--name", "-k", metavar="TEXT", help="Only cases whose name holds this.")]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML, for CI.")]
WithCoverage = Annotated[
    bool, typer.Option("--coverage", help="List the steps, ports and transitions that no case reached.")
]
FromRun = Annotated[
    str | None,
    typer.Option(
        "--from-run", metavar="RUN", help="Write a scenario from this run. PATH is then its workflow's file."
    ),
]


@command(app)
async def test(
    common: Common,
    paths: Paths = None,
    name: Name = "",
    junit: Junit = None,
    skills: SkillFiles = None,
    coverage: WithCoverage = False,
    from_run: FromRun = None,
) -> int:
    """Run scenario files on the real engine, with a virtual clock and scripted skills."""
    from threadwork.testing.scenarios.coverage import Coverage
    from threadwork.testing.scenarios.player import play
    from threadwork.testing.scenarios.suite import play_files

    if from_run is not None:
        if name or junit or skills or coverage or len(paths or ()) > 1:
            raise UsageError(
                "--from-run writes a scenario and runs none, so it takes only the workflow's file"
            )
        return await _write_scenario(common, from_run, paths[0] if paths else None)
    config, loaded = load_skills(common, skills)
    reached = Coverage()
    player = partial(play, loaded=loaded, config=config, observe=reached.observe if coverage else None)
    outcomes = await show_each(common, paths, name, lambda files: play_files(files, player, name))
    if not coverage:
        return conclude(common, outcomes, junit)
    write, report = output.note if common.json else output.say, reached.report()
    for file, total, missed in report:
        write(
            "\n", (file, "bold"), f": reached {total - len(missed)} of {total} steps, ports and transitions"
        )
        for part in missed:
            write(("  missed  ", "yellow"), part)
    return conclude(common, outcomes, junit, coverage=[each._asdict() for each in report])


async def show_each(
    common: Common,
    paths: list[Path] | None,
    name: str,
    play: "Callable[[list[Path]], AsyncIterator[CaseOutcome]]",
) -> "list[CaseOutcome]":
    from threadwork.testing.scenarios.suite import scenario_files

    outcomes: list[CaseOutcome] = []
    try:
        async for outcome in play(scenario_files(paths or [Path()])):
            _show(common, outcome, first_of_file=not outcomes or outcomes[-1].file != outcome.file)
            outcomes.append(outcome)
    except NotFoundError as error:
        raise UsageError(str(error)) from None
    if not outcomes:
        raise UsageError(f"no case has '{name}' in its name")
    return outcomes


def conclude(common: Common, outcomes: "list[CaseOutcome]", junit: Path | None, **more: Any) -> int:
    from threadwork.testing.scenarios import reports

    if junit is not None:
        _write(junit, reports.junit(outcomes))
    summary = reports.summary(outcomes)
    line = f"{summary['passed']} passed, {summary['failed']} failed"
    output.answer(common, summary | more, "\n", (line, "red" if summary["failed"] else "green"))
    return exits.FAILURE if summary["failed"] else exits.SUCCESS


async def _write_scenario(common: Common, run: str, workflow: Path | None) -> int:
    from threadwork.testing.incidents.files import scenario_of_run

    if workflow is not None and not workflow.is_file():
        raise UsageError(f"{workflow} is not a workflow's file")
    async with open_host(common) as host:
        files = scenario_of_run(host.operator(common.member, common.workspace).access, run, workflow)
    if taken := [path for path in files if path.exists()]:
        raise UsageError(f"{taken[0]} exists already; nothing was written")
    for path, text in files.items():
        _write(path, text.encode())
    scenario = str(next(iter(files)))
    text = f"Wrote {scenario}. It holds the run's data, so read it before you share it."
    output.answer(common, {"file": scenario}, text)
    return exits.SUCCESS


def _show(common: Common, outcome: "CaseOutcome", *, first_of_file: bool) -> None:
    from threadwork.testing.scenarios.reports import explanation

    write = output.note if common.json else output.say
    if first_of_file:
        write((outcome.file, "bold"))
    write(("  ok    ", "green") if outcome.ok else ("  FAIL  ", "red"), outcome.name)
    if not outcome.ok:
        write(indent(explanation(outcome), " " * 8))


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
