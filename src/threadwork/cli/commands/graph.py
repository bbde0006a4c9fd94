from pathlib import Path
from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_session
from threadwork.cli.exits import UsageError

app = typer.Typer()


@command(app, panel="Workflows")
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
