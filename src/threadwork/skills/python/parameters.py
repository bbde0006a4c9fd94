"""A function's parameters: what a workflow must give, and how that becomes keyword arguments."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from threadwork.errors import ConfigError, InvalidError, did_you_mean
from threadwork.plan.signatures import Callee
from threadwork.plan.types import ANY, Field, describe, mentions
from threadwork.schemas.json_values import to_json
from threadwork.skills.base import Context, PermanentError
from threadwork.skills.failures import to_result
from threadwork.skills.python.annotations import Annotation, output_type
from threadwork.skills.python.tool_schema import tool_schema


class Parameters:
    def __init__(self, function: Callable[..., Any], place: str) -> None:
        """Raises `ConfigError`, naming `place`, for a parameter that no workflow could fill."""
        self._function = function
        self.context_name: str | None = None
        self._named: dict[str, Annotation] = {}
        self._others: Annotation | None = None
        self._required: list[str] = []
        self._null_if_absent: list[str] = []
        self._default_if_null: set[str] = set()

        declared = signature_of(function)
        for name, parameter in declared.parameters.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                raise ConfigError(f"{place}: parameter '{name}' is positional-only, and arguments have names")
            if parameter.kind is not parameter.VAR_POSITIONAL:
                try:
                    self._add(parameter, resolve_hint(parameter.annotation, function))
                except (TypeError, NameError, AttributeError, SyntaxError) as error:
                    raise ConfigError(
                        f"{place}: cannot use the type of parameter '{name}': {error}"
                    ) from None
        try:
            output = output_type(resolve_hint(declared.return_annotation, function))
        except (NameError, AttributeError):
            # Imported for type checkers only. The call works without it.
            output = ANY
        fields = {
            name: Field(each.field.type, name in self._required, description=each.field.description)
            for name, each in self._named.items()
        }
        schemas = {name: each.schema for name, each in self._named.items()}
        schema = tool_schema(schemas, self._required, is_open=self._others is not None)
        self.signature = Callee(None if self._others else fields, output, _description(function), schema)
        self.takes_files = any(each and each.takes_files for each in (*self._named.values(), self._others))
        names = getattr(getattr(innermost(function), "__code__", None), "co_names", ())
        self.uses_files = (
            self.takes_files
            or mentions(output, "file")
            or "File" in names
            or ("File" in str(declared.return_annotation))
        )
        """Only such a call can store one, so that the others pay nothing for that."""

    def _add(self, parameter: inspect.Parameter, hint: Any) -> None:
        name = parameter.name
        bare = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        unannotated = parameter.annotation is parameter.empty
        if bare in (Context, Context | None) or (name == "ctx" and unannotated):
            self.context_name = name
        elif parameter.kind is parameter.VAR_KEYWORD:
            self._others = Annotation(hint)
        else:
            self._named[name] = Annotation(hint)
            optional = NoneType in get_args(bare)
            if parameter.default is parameter.empty:
                (self._null_if_absent if optional else self._required).append(name)
            elif not optional:
                self._default_if_null.add(name)

    def bind(self, arguments: dict[str, Any], *, exact: bool = False) -> dict[str, Any]:
        """Copies of the arguments, of their declared types. Raises `PermanentError`.

        With `exact`, a parameter that takes anything takes a null too, in place of its default.
        """
        keywords = dict.fromkeys(self._null_if_absent) if self._null_if_absent else {}
        for name, value in arguments.items():
            annotation = self._named.get(name, self._others)
            if annotation is None or name == self.context_name:
                hint = (
                    did_you_mean(name, self._named) or f" (it takes: {', '.join(self._named) or 'nothing'})"
                )
                raise PermanentError(f"the skill has no argument '{name}'{hint}")
            if value is not None or name not in self._default_if_null or (exact and not annotation.schema):
                try:
                    keywords[name] = annotation.convert(value, name)
                except InvalidError as error:
                    raise PermanentError(f"argument {error}") from None
        for name in self._required:
            if name not in keywords:
                raise PermanentError(
                    f"argument {name} is required ({describe(self._named[name].field.type)})"
                )
        return keywords

    def exact_result(self, returned: object) -> dict[str, Any]:
        return to_result(self.unmistakable(returned))

    def unmistakable(self, returned: object) -> object:
        """Wraps an object whose only key is `value`, if the annotation allows what is no object too."""
        if self._result is None or self._result.wrapping != "sometimes":
            return returned
        try:
            plain = returned if isinstance(returned, Mapping) else to_json(returned)
        except InvalidError:
            return returned
        return {"value": returned} if isinstance(plain, Mapping) and plain.keys() == {"value"} else returned

    @cached_property
    def _result(self) -> Annotation | None:
        return result_annotation(self._function)


def result_annotation(function: Callable[..., Any]) -> Annotation | None:
    """None for a function that returns None."""
    try:
        hint = resolve_hint(signature_of(function).return_annotation, function)
        return None if hint is NoneType else Annotation(hint)
    except (TypeError, NameError, AttributeError):
        return Annotation(Any)  # No such value can be made from JSON, so the result stays plain data.


def _description(function: Callable[..., Any]) -> str:
    """The whole docstring: a model reads what it says of the arguments as well as a person does."""
    return inspect.cleandoc(innermost(function).__doc__ or "")


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """From Python 3.14 an annotation may name, without quotes, what is defined later or never."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def resolve_hint(annotation: Any, function: Callable[..., Any]) -> Any:
    """One annotation at a time, so that an error can name its parameter."""
    if annotation is inspect.Parameter.empty:
        return Any
    # `Context` is often imported under TYPE_CHECKING alone.
    names = {"Context": Context, **getattr(innermost(function), "__globals__", {})}
    names |= {each.__name__: each for each in getattr(innermost(function), "__type_params__", ())}
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    return _unaliased(get_type_hints(holder, names, {}, include_extras=True)["hint"])


def _unaliased(hint: Any) -> Any:
    """What a `type` statement stands for, since that may be a Context, a date or optional."""
    if type(hint).__name__ == "TypeAliasType":
        return _unaliased(hint.__value__)
    if get_origin(hint) in (Union, UnionType):
        return Union[tuple(map(_unaliased, get_args(hint)))]  # noqa: UP007
    if get_origin(hint) is Annotated:
        return Annotated[_unaliased(get_args(hint)[0]), *hint.__metadata__]
    return hint


def innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function as it was written, under its decorators and partials."""
    function = inspect.unwrap(function)
    return innermost(function.func) if isinstance(function, partial) else function
