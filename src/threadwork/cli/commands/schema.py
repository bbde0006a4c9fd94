import typer

from threadwork.cli import output
from threadwork.cli.common import Common, command

app = typer.Typer()


@command(app, panel="Workflows")
def schema(common: Common) -> None:
    """Print the JSON Schema of workflow files, for editors."""
    from threadwork.actions import signatures
    from threadwork.compiler.formats.schema import workflow_schema

    output.say_json(workflow_schema(signatures()))
