"""The values that an expression meets while it is evaluated, and how they leave it as JSON data."""

import json
import math
from enum import Enum
from typing import Any, NamedTuple

import msgspec

from threadwork.errors import ThreadworkError
from threadwork.expr.budget import STEP, Budget
from threadwork.expr.times import Duration, Timestamp


class EvaluationError(ThreadworkError):
    """An expression has no value for this data."""

    code = "expression_error"


class MissingError(EvaluationError):
    """A field or an item is not there; the `default` filter stands in for it."""


class Unsigned(int):
    """CEL's `uint`."""


class BooleanKey(Enum):
    """A boolean as the key of a map. To a `dict`, `True` and `1` are one key."""

    FALSE = False
    TRUE = True

    def __repr__(self) -> str:
        return self.name.lower()


class TypeName(NamedTuple):
    """What CEL's `type()` gives."""

    name: str


_TYPES: dict[type, tuple[str, str]] = {
    type(None): ("null_type", "null"),
    bool: ("bool", "a boolean"),
    int: ("int", "an integer"),
    Unsigned: ("uint", "an unsigned integer"),
    float: ("double", "a decimal"),
    str: ("string", "text"),
    bytes: ("bytes", "bytes"),
    list: ("list", "a list"),
    dict: ("map", "an object"),
    Timestamp: ("google.protobuf.Timestamp", "a timestamp"),
    Duration: ("google.protobuf.Duration", "a duration"),
    TypeName: ("type", "a type"),
}
NUMBERS = (int, float, Unsigned)


def type_of(value: Any) -> TypeName:
    return TypeName(_TYPES[type(value)][0])


def kind_of(*values: Any) -> str:
    """In words, for a message, which never shows a run's data."""
    return " and ".join(_TYPES.get(type(value), ("", "an unknown value"))[1] for value in values)


def as_json(value: Any, budget: Budget) -> Any:
    """A computed value as plain data. Timestamps and durations become the text that CEL reads them from."""
    budget.spend(STEP + len(value) if isinstance(value, str) else STEP)
    match value:
        case float() if not math.isfinite(value):
            raise EvaluationError("the result is not a finite number")
        case Unsigned():
            return int(value)
        case None | str() | int() | float():
            return value
        case list():
            return [as_json(item, budget) for item in value]
        case dict():
            if not all(isinstance(key, str) for key in value):
                raise EvaluationError("the keys of an object in a result must be text; use string()")
            budget.spend(sum(map(len, value)))
            return {key: as_json(item, budget) for key, item in value.items()}
        case Timestamp() | Duration():
            return str(value)
        case TypeName():
            return value.name
    raise EvaluationError(f"a result cannot hold {kind_of(value)}; use string()")


def as_text(value: Any) -> str:
    """Plain data as it stands in a template: text as it is, and anything else as JSON."""
    return str(value) if isinstance(value, str) or type(value) is int else json_text(value)


def is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
