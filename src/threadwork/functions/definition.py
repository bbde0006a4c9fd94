"""`@workflow`. A function's head is a workflow's text, which is compiled and published as any other."""

import inspect
import linecache
from collections.abc import Callable, Coroutine, Mapping
from datetime import timedelta
from functools import cached_property, partial, update_wrapper
from hashlib import sha256
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import msgspec

from threadwork.actions import signatures
from threadwork.compiler.compilation import compile_workflow
from threadwork.errors import ConfigError, InvalidError
from threadwork.functions.execution import Execution
from threadwork.functions.failures import MisuseError, calling_place, written
from threadwork.functions.run import Run
from threadwork.functions.skill import WorkflowSkill
from threadwork.functions.targets import Target
from threadwork.plan.signatures import Catalog
from threadwork.plan.types import Field
from threadwork.schemas.json_values import to_json
from threadwork.skills.base import PermanentError
from threadwork.skills.failures import to_result
from threadwork.skills.files.file import File
from threadwork.skills.python.function import MakesSkill
from threadwork.skills.python.parameters import Parameters, innermost, signature_of

P = ParamSpec("P")
R = TypeVar("R")


class WorkflowKeys(TypedDict, total=False):
    description: str
    trigger: Mapping[str, Any]
    triggers: list[Mapping[str, Any]]
    channel: str
    timeout: str | float | timedelta
    max_tokens: int
    priority: Literal["low", "normal", "high"]
    concurrency: Mapping[str, Any]
    enabled: bool
    title: str
    vars: Mapping[str, Any]
    finally_: list[Mapping[str, Any]]


class WorkflowFunction(MakesSkill, Generic[P, R]):
    def __init__(
        self, name: str | None, keys: Mapping[str, Any], function: Callable[..., Coroutine[Any, Any, R]]
    ) -> None:
        written_as = innermost(function)
        self.name, self._keys, self._function = name or written_as.__name__, keys, function
        self._home = written_as.__code__.co_filename, written_as.__code__.co_firstlineno
        self._place = f"{written(self._home)}: workflow '{self.name}'"
        first = next(iter(signature_of(function).parameters.values()), None)
        takes_run = first is not None and (first.name == "run" or "Run" in str(first.annotation))
        if not inspect.iscoroutinefunction(written_as) or not takes_run:
            raise ConfigError(f"{self._place} must be an `async def` whose first parameter is the Run")
        linecache.checkcache(self._home[0])
        text = "".join(linecache.getlines(self._home[0], written_as.__globals__))
        self._code = sha256(f"{self._home[1]}\n{text}".encode(errors="replace")).hexdigest()[:16]
        update_wrapper(self, function)

    def __call__(self, run: Run, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R]:
        """Inside a run, as any helper: its steps are that run's. `run.call` gives it a run of its own."""
        if not isinstance(run, Run):
            advice = "start it with Engine.start, or from another workflow with run.call"
            raise MisuseError(calling_place(self._home), f"'{self.name}' is called outside a run; {advice}")
        return self._function(run, *args, **kwargs)

    def input_of(self, *args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        """A run's input. Raises `InvalidError`."""
        return self.__threadwork_target__.arguments(args, kwargs)

    def from_output(self, output: dict[str, Any]) -> R:
        """What the function returned, from a run's output. Raises `InvalidError`."""
        result: R = self.__threadwork_target__.result(output)
        return result

    @cached_property
    def source(self) -> str:
        """The workflow's head. Raises `ConfigError`."""
        callee = self._parameters.signature
        if callee.arguments is None or self._parameters.context_name is not None:
            raise ConfigError(f"{self._place} can take neither **keywords nor a Context")
        for name in self._keys.keys() & {"name", "input", "output", "steps", "function", "returns"}:
            raise ConfigError(f"{self._place} has no key '{name}'; the function itself says that")
        head = {"name": self.name, "description": (inspect.getdoc(self._function) or "").partition("\n\n")[0]}
        try:
            head |= {name.rstrip("_"): to_json(value, name) for name, value in self._keys.items()}
        except InvalidError as error:
            raise ConfigError(f"{self._place}: {error}") from None
        returns = {} if callee.output.fields is None else {"returns": _declarations(callee.output.fields)}
        whole = {**head, "input": _declarations(callee.arguments), **returns, "function": self._code}
        source = msgspec.json.format(msgspec.json.encode(whole)).decode() + "\n"
        compiled = compile_workflow(source, Catalog(signatures()), default_name=self.name)
        if errors := [each.message for each in compiled.diagnostics if each.severity == "error"]:
            raise ConfigError(f"{self._place}: {'; '.join(errors)}")
        return source

    def __as_skill__(self) -> WorkflowSkill:
        return WorkflowSkill(self.name, self.source, self._body, self._home)

    @cached_property
    def __threadwork_target__(self) -> Target:
        return Target("run_workflow", self.name, self._parameters.signature, self._function)

    @cached_property
    def _parameters(self) -> Parameters:
        """Not before the module has been read: its annotations may name what is defined further down."""
        return Parameters(partial(self._function, None), self._place)

    async def _body(self, execution: Execution) -> dict[str, Any]:
        try:
            keywords = self._parameters.bind(execution.history.input, exact=True)
        except PermanentError as error:
            reason = str(error).replace("the skill", "it")
            raise MisuseError(self._home, f"the run's input does not fit the function: {reason}") from None
        returned = await self._function(Run(execution), **keywords)
        try:
            if isinstance(returned, File):
                return to_result({"value": returned})
            return self._parameters.exact_result(returned)
        except PermanentError as error:
            raise MisuseError(self._home, f"the function's {error}") from None


class _Decorator(Protocol):
    def __call__(
        self, function: Callable[Concatenate[Run, P], Coroutine[Any, Any, R]], /
    ) -> WorkflowFunction[P, R]: ...


@overload
def workflow(name: Callable[Concatenate[Run, P], Coroutine[Any, Any, R]], /) -> WorkflowFunction[P, R]: ...
@overload
def workflow(name: str | None = None, **keys: Unpack[WorkflowKeys]) -> _Decorator: ...
def workflow(name: Any = None, **keys: Any) -> Any:
    """Makes an async function a workflow, called `name` or else after the function."""
    return WorkflowFunction(None, keys, name) if callable(name) else partial(WorkflowFunction, name, keys)


def _declarations(fields: Mapping[str, Field]) -> dict[str, Any]:
    return {name: _declaration(field) for name, field in fields.items()}


def _declaration(field: Field) -> dict[str, Any]:
    """With no default, which the function's own conversion fills in."""
    type_ = field.type
    parts = {
        "type": type_.kind,
        "required": field.required and field.default is None,
        "description": field.description,
        "values": type_.values,
        "items": type_.items and _declaration(Field(type_.items)),
        "fields": type_.fields and _declarations(type_.fields),
    }
    return {name: part for name, part in parts.items() if part}
