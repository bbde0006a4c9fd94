"""Finds the command, runs it, and turns whatever it raises into a message and an exit status."""

import inspect
import io
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from threadwork.cli import commands, exits, output
from threadwork.cli.common import declare
from threadwork.errors import ThreadworkError

_PLACES = {
    name: (heading, module)
    for heading, modules in commands.GROUPS.items()
    for module, names in modules.items()
    for name in names
}


class _Commands(TyperGroup):
    """Loads a command's module when the command is asked for."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.commands:
            # An unknown name loads them all, so that the nearest can be suggested.
            for place in [_PLACES[cmd_name]] if cmd_name in _PLACES else dict.fromkeys(_PLACES.values()):
                self._load(*place, ctx)
        return self.commands.get(cmd_name)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_PLACES)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _blank_flag_types(self, ctx)
        super().format_help(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        try:
            status = super().invoke(ctx)
        except ThreadworkError as error:
            status = _refuse(error)
        except BrokenPipeError:
            _discard_output()
            status = exits.SIGNALLED + signal.SIGPIPE
        except OSError as error:
            _discard_output()
            output.complain(
                f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
            )
            status = exits.FAILURE
        raise typer.Exit(status or exits.SUCCESS)

    def _load(self, heading: str, module: str, ctx: Any) -> None:
        holder = typer.Typer(rich_markup_mode="markdown")
        holder.add_typer(import_module(f"{commands.__name__}.{module}").app)
        group = typer.main.get_group(holder)
        _blank_flag_types(group, ctx)
        for command in group.commands.values():
            vars(command)["rich_help_panel"] = heading
        self.commands.update(group.commands)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        cls=_Commands,
        help="A durable workflow engine for teams of people and AI agents. Start with `threadwork init`.",
        epilog="To begin: `threadwork init demo && cd demo && threadwork run workflow.yaml`\n\n"
        "For a command's options: `threadwork COMMAND --help`",
        no_args_is_help=True,
        rich_markup_mode="markdown",
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    def before_the_command(**_: Any) -> None:
        """The command reads these options from its root context."""

    option = typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    version = inspect.Parameter(
        "version", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Annotated[bool, option]
    )
    declare(before_the_command, [version])
    app.callback()(before_the_command)
    app(prog_name="threadwork")


def _blank_flag_types(command: Any, ctx: Any) -> None:
    """typer shows `--json <bool>`, which reads as if the flag took a value."""
    for parameter in command.get_params(ctx):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    for inner in command.commands.values() if isinstance(command, TyperGroup) else ():
        _blank_flag_types(inner, ctx)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.say(f"threadwork {version('threadwork')}")
        raise typer.Exit


def _refuse(error: ThreadworkError) -> int:
    if hasattr(error, "diagnostics"):
        output.note(str(error))
    else:
        output.complain(str(error))
    return exits.of_error(error)


def _discard_output() -> None:
    """Or Python would try again to flush it on the way out, and say so."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
