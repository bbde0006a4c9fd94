"""Declares an operation of the API, from which both the client's method and the server's route are made.

An operation is a decorated method of a family's interface, and the first line of its docstring is its
summary. An argument that the path names goes there. The others are the query of a GET or a DELETE, and
otherwise the body. A list is answered as one `Page`. `Wire` marks what HTTP carries in another form.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from operator import attrgetter, or_
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec

from threadwork.schemas.views import MAX_PAGE, Page

F = TypeVar("F", bound=Callable[..., Any])

REQUIRED: Any = inspect.Parameter.empty

Limit = Annotated[int, msgspec.Meta(ge=1, le=MAX_PAGE)]
Cursor = Annotated[str | None, msgspec.Meta(description="The `next` of the page before.")]
Wait = Annotated[float, msgspec.Meta(ge=0, description="Seconds for which the answer may be held.")]
Version = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]


class Body(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt key is refused: one that was ignored could leave a channel open."""


@dataclass(frozen=True, eq=False)
class Wire:
    """How HTTP carries an argument or an answer. What is left out is as the method has it."""

    type: Any = None
    name: str = ""
    default: Any = msgspec.UNSET
    dump: Callable[[Any], Any] | None = None
    """From Python's form to HTTP's. `load` is the way back."""
    load: Callable[[Any], Any] | None = None


LOCAL = Wire()
"""Marks an argument that is not sent."""


@dataclass(frozen=True)
class Operation:
    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    id: str
    body: str | type[Body] = ""
    """Its name in OpenAPI, or a struct if it holds more than the arguments."""
    status: int | None = None
    """By default 201 for a POST, 204 for a DELETE, and otherwise 200."""
    scope: Literal["read", "write", "admin"] | None = None
    """By default `read` for a GET, and otherwise `write`."""
    secret: bool = False
    """The answer must not be stored in the clear for an `Idempotency-Key`."""
    per_channel: bool = False
    """It counts against the rate limit of its `channel`."""
    until: Callable[[Any], object] | None = None
    """Of a long poll: whether this answer is the one that was waited for."""
    first: Sequence[str] = ()
    """The arguments that lead on the wire. What an `Idempotency-Key` stands for depends on their order."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """What it always sends, where it shares the route of another."""
    function: Any = None

    def __call__(self, function: F) -> F:
        vars(function)["operation"] = replace(self, function=function)
        return function

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0].removesuffix(".")

    @cached_property
    def signature(self) -> inspect.Signature:
        """As a caller in Python sees it."""
        declared, hints = inspect.signature(self.function), get_type_hints(self.function)
        parameters = [p.replace(annotation=hints.get(p.name, p.empty)) for p in declared.parameters.values()]
        returned = None if declared.return_annotation is None else hints["return"]
        return inspect.Signature(parameters, return_annotation=returned)

    @cached_property
    def arguments(self) -> dict[str, Wire]:
        """Those that are sent, by their names in Python."""
        found = {}
        for name, parameter in list(inspect.signature(self.function).parameters.items())[1:]:
            if (wire := _wire_of(parameter.annotation)) is not LOCAL:
                default = parameter.default if wire.default is msgspec.UNSET else wire.default
                found[name] = replace(
                    wire,
                    type=wire.type or _concrete(parameter.annotation),
                    name=wire.name or name,
                    default=[] if default == () else default,
                )
        return {name: found[name] for name in (*self.first, *found)}

    @cached_property
    def answer(self) -> Wire:
        declared = self.function.__annotations__["return"]
        if get_origin(declared) is list:
            page = Page.__class_getitem__(get_args(declared))  # type: ignore[attr-defined]
            return Wire(page, dump=Page, load=attrgetter("items"))
        wire = _wire_of(declared)
        return replace(wire, type=wire.type or declared)

    def in_path(self, argument: Wire) -> bool:
        return f"{{{argument.name}}}" in self.path


get, post = partial(Operation, "GET"), partial(Operation, "POST")
put, delete = partial(Operation, "PUT"), partial(Operation, "DELETE")


def variant_of(function: Any, **fixed: Any) -> Operation:
    """Declares a second method on the route of `function`."""
    operation: Operation = function.operation
    return replace(operation, fixed=fixed)


def operations_of(interface: type) -> dict[str, Operation]:
    return {name: method.operation for name, method in vars(interface).items() if not name.startswith("_")}


def _wire_of(hint: Any) -> Wire:
    return next((each for each in getattr(hint, "__metadata__", ()) if isinstance(each, Wire)), Wire())


def _concrete(hint: Any) -> Any:
    """With the containers that JSON is read into, and no `Wire`."""
    origin, inner = get_origin(hint), get_args(hint)
    if origin is Annotated and isinstance(inner[1], Wire):
        return _concrete(inner[0])
    if origin in (Union, UnionType):
        return reduce(or_, map(_concrete, inner))
    containers: dict[Any, Any] = {Sequence: list, Mapping: dict}
    return containers[origin][inner] if origin in containers else hint
