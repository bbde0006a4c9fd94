import os
from collections import defaultdict
from typing import TYPE_CHECKING, Annotated

import typer

from threadwork.cli import output
from threadwork.cli.commands.test import Junit, Name, Paths, conclude, show_each
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import load_skills
from threadwork.cli.exits import UsageError

if TYPE_CHECKING:
    from threadwork.testing.drills.runner import Drilled

app = typer.Typer()

Seed = Annotated[
    str | None, typer.Option("--seed", metavar="SEED", help="Only the trial that has this seed.")
]
Limit = Annotated[
    int | None, typer.Option("--limit", metavar="N", min=1, help="The most trials for a case, if not 1,000.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", metavar="N", min=1, help="Processes, if not one for each core.")
]


@command(app, panel="Workflows")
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
    from threadwork.testing.drills.runner import MAX_TRIALS, Choice, Drilled, drill_files

    config, loaded = load_skills(common, skills)
    choice = Choice(limit or MAX_TRIALS, None if seed is None else seed.strip().lower())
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
