"""The options that every command takes, before or after its name, and the decorator that adds them."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import typer

from threadwork.cli import output
from threadwork.cli.exits import UsageError
from threadwork.errors import InvalidError

F = TypeVar("F", bound=Callable[..., Any])

SkillFiles = Annotated[
    list[Path] | None,
    typer.Option("--skills", metavar="FILE.py", help="A module of skills, beside those configured."),
]
Run = Annotated[str, typer.Argument(metavar="RUN", help="Its id, or the start or the end of it.")]
Step = Annotated[str, typer.Argument(metavar="STEP", help="Its id, as `show` prints it.")]


class Common(NamedTuple):
    data: Path = Path(".threadwork")
    database: str | None = None
    config: Path | None = None
    member: str | None = None
    workspace: str | None = None
    json: bool = False
    url: str | None = None
    token: str | None = None


_OPTIONS: dict[str, tuple[Any, str, str | None, str]] = {
    "data": (Path | None, "--data", "DIR", "The data directory: THREADWORK_DATA, or else .threadwork."),
    "database": (str | None, "--database", "URL", "postgresql://... or sqlite:///...: THREADWORK_DATABASE."),
    "config": (Path | None, "--config", "FILE", "The configuration, if not threadwork.toml."),
    "member": (str | None, "--as", "NAME", "The member to act as, if not the first owner."),
    "workspace": (str | None, "--workspace", "NAME", "The workspace, if not the first."),
    "json": (bool | None, "--json", None, "Print one JSON value on standard output."),
    "url": (str | None, "--url", "URL", "A server to send the command to: THREADWORK_URL."),
    "token": (str | None, "--token", "TOKEN", "The token for that server: THREADWORK_TOKEN."),
}
_PREFIX = "common_"


def family(app: typer.Typer, name: str, summary: str) -> typer.Typer:
    """Registers a command that has subcommands."""
    subcommands = typer.Typer(name=name, help=summary, no_args_is_help=True)
    app.add_typer(subcommands)
    return subcommands


def command(app: typer.Typer, name: str | None = None, **settings: Any) -> Callable[[F], F]:
    """Registers a plain or async function that takes a `Common`, and then its own typer parameters."""

    def register(function: F) -> F:
        def invoke(context: typer.Context, **values: Any) -> Any:
            common = _gather(context)
            _refuse_undecodable([*common, *values.values()])
            if common.json:
                output.reserve_stdout()
            own = {key: value for key, value in values.items() if not key.startswith(_PREFIX)}
            if not inspect.iscoroutinefunction(function):
                return function(common, **own)
            import asyncio

            return asyncio.run(function(common, **own))

        declare(invoke, [*inspect.signature(function).parameters.values()][1:])
        invoke.__doc__ = function.__doc__
        app.command(name or function.__name__, **settings)(invoke)
        return function

    return register


def duration_option_ms(option: str, text: str, parse: Callable[[str], int] | None = None) -> int:
    """`parse` is for an option that is stricter than a workflow's durations."""
    from threadwork.compiler.durations import parse_duration

    try:
        return (parse or parse_duration)(text)
    except InvalidError as error:
        raise UsageError(f"{option}: {error}") from None


def declare(function: Callable[..., Any], own: list[inspect.Parameter]) -> None:
    """Shows typer a function that takes the context, these parameters and the common options."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter("context", keyword, annotation=typer.Context)]
    parameters += [parameter.replace(kind=keyword) for parameter in own]
    for name, (kind, flag, metavar, text) in _OPTIONS.items():
        option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Common options")
        parameters.append(
            inspect.Parameter(_PREFIX + name, keyword, default=None, annotation=Annotated[kind, option])
        )
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}


def _refuse_undecodable(values: list[Any]) -> None:
    for value in values:
        if isinstance(value, list):
            _refuse_undecodable(value)
        elif isinstance(value, str) and value != value.encode(errors="replace").decode():
            raise UsageError("an argument is not valid UTF-8 text")


def _gather(context: typer.Context) -> Common:
    """What is typed later wins, and what is typed wins over the environment."""
    typed: dict[str, Any] = {}
    for level in (context.find_root(), context):
        for name in _OPTIONS:
            if (value := level.params.get(_PREFIX + name)) not in (None, False):
                typed[name] = value
    for name, value in typed.items():
        if value == "":
            raise UsageError(f"{_OPTIONS[name][1]} is empty")
    # A place that is typed is not overruled by another kind of place in the environment.
    places = () if typed.keys() & {"data", "database"} else ("database", "url")
    inherited = {name: os.environ.get(f"THREADWORK_{name.upper()}") for name in ("data", "token", *places)}
    values: dict[str, Any] = {name: value for name, value in inherited.items() if value} | typed
    values.update({name: Path(values[name]) for name in ("data", "config") if name in values})
    return Common(**values)
