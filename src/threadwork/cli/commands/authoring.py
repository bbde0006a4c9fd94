import os
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import output
from threadwork.cli.commands.start.test import Junit, Name, Paths, conclude, show_each
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import load_skills, open_session
from threadwork.cli.exits import UsageError

if TYPE_CHECKING:
    from threadwork.testing.drills.runner import Drilled

app = typer.Typer()


@command(app)
async def graph(
    common: Common,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A workflow file.")] = None,
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="Draw this run, coloured by status.")
    ] = None,
    format: Annotated[
        str, typer.Option("--format", metavar="FORMAT", help="mermaid, dot or svg.")
    ] = "mermaid",
) -> None:
    """Draw a workflow, or a run."""
    import msgspec

    from threadwork.cli.files import catalog_of, compile_file, plan_of
    from threadwork.core.records import Record
    from threadwork.service.diagrams import FORMATS, draw
    from threadwork.service.diagrams.journey import Journey

    if (write := FORMATS.get(format.lower())) is None:
        raise UsageError(f"--format is one of {', '.join(FORMATS)}, not '{format}'")
    if file is not None and run is None:
        drawing = draw(plan_of(compile_file(file, catalog_of()), file))
    elif run is not None and file is None:
        async with open_session(common) as session:
            view = await session.runs.get(run, outputs=False)
            records = msgspec.convert(await session.runs.journal(view.id), list[Record])
            drawing = draw(await session.runs.plan(view.id), view, Journey(records))
    else:
        raise UsageError("name either a FILE or --run RUN")
    text = write(drawing)
    output.answer(common, {"format": format.lower(), "text": text}, text)


@command(app)
def schema(common: Common) -> None:
    """Print the JSON Schema of workflow files, for editors."""
    from threadwork.actions import signatures
    from threadwork.compiler.formats.schema import workflow_schema

    output.say_json(workflow_schema(signatures()))


Seed = Annotated[
    str | None, typer.Option("--seed", metavar="SEED", help="Only the trial that has this seed.")
]
Limit = Annotated[
    int | None, typer.Option("--limit", metavar="N", min=1, help="The most trials for a case, if not 1,000.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", min=1, help="Processes, if not one for each core.")
]


@command(app)
async def drill(
    common: Common,
    paths: Paths = None,
    name: Name = "",
    seed: Seed = None,
    limit: Limit = None,
    jobs: Jobs = None,
    junit: Junit = None,
    skills: SkillFiles = None,
) -> int:
    """Run scenario files again under crashes, repeats and races, and check the guarantees."""
    from threadwork.testing.drills.runner import MAX_TRIALS, Drilled, FaultChoice, drill_files

    config, loaded = load_skills(common, skills)
    choice = FaultChoice(limit or MAX_TRIALS, None if seed is None else seed.strip().lower())
    outcomes = await show_each(
        common,
        paths,
        name,
        lambda files: drill_files(files, name, loaded, config, choice, jobs or os.cpu_count() or 1),
    )
    drilled = [each for each in outcomes if isinstance(each, Drilled)]
    if seed is not None and all(each.ok for each in outcomes) and not any(each.tried for each in drilled):
        raise UsageError(f"no trial of these cases has the seed {seed}")
    if any(each.tried for each in drilled):
        _show_faults(common, drilled)
    return conclude(common, outcomes, junit)


def _show_faults(common: Common, drilled: "list[Drilled]") -> None:
    from threadwork.testing.drills.faults import Kind

    write, rows = output.note if common.json else output.say, []
    for kind in Kind:
        counts = [(each.tried[kind], each.compared[kind], each.failed[kind]) for each in drilled]
        rows.append([kind.value, *(f"{sum(column):,}" for column in zip(*counts, strict=True))])
    write()
    output.table(["fault", "trials", "outcome compared", "failed"], rows, to_stderr=common.json)
    if left_out := sum(each.left_out for each in drilled):
        write(f"{left_out:,} more trials were past the limit for their case; see --limit.")
    repeated: defaultdict[str, set[str]] = defaultdict(set)
    for each in drilled:
        if each.repeated:
            repeated[each.file] |= each.repeated
    if repeated:
        write(
            "\nA crash can call these steps twice. Pass ctx.idempotency_key on, or set `repeatable: false`:"
        )
    for file, steps in repeated.items():
        write(f"  {file}: {', '.join(sorted(steps))}")
