from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command
from threadwork.cli.connect import open_host

app = typer.Typer()


@command(app, panel="Administration")
async def restored(
    common: Common,
    trust_runs: Annotated[
        bool,
        typer.Option("--trust-runs", help="The original did nothing after the copy, so no step is in doubt."),
    ] = False,
) -> None:
    """Tell a store that it was restored, before any server starts on it."""
    from threadwork.app.operator import restores
    from threadwork.cli.format import count

    async with open_host(common) as host:
        if trust_runs:
            runs = await restores.trust_runs(host.runtime)
            said = f"Trusted {count(runs, 'unfinished run')}. Steps that are uncertain already stay so."
            output.answer(common, {"unfinished_runs": runs}, said)
        else:
            marked = await restores.mark_restored(host.runtime)
            output.answer(common, marked, marked.text)
