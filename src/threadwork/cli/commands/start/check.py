import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from threadwork.cli import exits, output
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import load_skills

app = typer.Typer()


@command(app)
def check(
    common: Common,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Workflow files.")],
    skill_files: SkillFiles = None,
) -> int:
    """Compile workflow files, and print all that is wrong with them."""
    from threadwork.cli.children import ChildFinder
    from threadwork.cli.files import catalog_of, compile_file, file_label
    from threadwork.compiler.diagnostics import Diagnostic, render
    from threadwork.plan.workflow import digest

    config, skills = load_skills(common, skill_files)
    catalog = catalog_of(config, skills or None)
    children = ChildFinder(common, catalog, files)
    status = exits.SUCCESS
    results: list[dict[str, Any]] = []
    for path in files:
        label = file_label(path)
        result: dict[str, Any] = {"path": label, "format": None, "digest": None}
        results.append(result)
        try:
            compiled = children.check(path, compile_file(path, catalog))
        except exits.UsageError as error:
            output.complain(str(error))
            result["diagnostics"] = [Diagnostic("error", "unreadable", output.safe(str(error)), 1, 1)]
            status = exits.USAGE
            continue
        result |= {"format": compiled.format, "diagnostics": compiled.diagnostics}
        if compiled.plan is None:
            status = max(status, exits.FAILURE)
        elif common.json:
            result["digest"] = digest(compiled.plan)
        if not common.json:
            for found in compiled.diagnostics:
                heading, *excerpt = render(found, label, compiled.source).partition("\n")
                output.say((heading, "red" if found.severity == "error" else "yellow"), *excerpt)
            if compiled.plan is not None:
                output.say(f"{label}: ", ("ok", "green"))
    if common.json:
        output.say_json({"files": results})
    gc.freeze()  # Spares the exit a walk through all that was imported.
    return status
