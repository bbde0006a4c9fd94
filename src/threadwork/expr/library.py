"""Calls one of CEL's functions or operators in the CEL library.

The library is given single calls and never a whole expression. Its macros take quadratic time and stop at
10,000 items, it walks maps in an order that changes with each process, and it has no bound on memory.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from threadwork.expr.budget import STEP, Budget
from threadwork.expr.data import EvaluationError, TypeName, Unsigned, as_json, kind_of
from threadwork.expr.times import Duration, Timestamp

_CALL = 10 * STEP
_REBUILT = {Timestamp: "timestamp", Duration: "duration", Unsigned: "uint"}
"""The library takes these only as text, from which the call makes them again."""
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")


def call(form: str, name: str, arguments: Sequence[Any], budget: Budget) -> Any:
    """Evaluates `form`, such as `{}.split({})`, with an argument for each `{}`."""
    budget.spend(_CALL)
    data: dict[str, Any] = {}
    written = []
    for place, argument in enumerate(arguments):
        variable, rebuilt = f"a{place}", _REBUILT.get(type(argument))
        if rebuilt:
            data[variable] = str(as_json(argument, budget))
        elif isinstance(argument, TypeName):
            raise EvaluationError(f"{name} does not work on {kind_of(*arguments)}")
        elif isinstance(argument, float | bytes):
            budget.spend(len(argument) if isinstance(argument, bytes) else 0)
            data[variable] = argument
        else:
            data[variable] = as_json(argument, budget)
            _refuse_unreadable(name, data[variable])
        written.append(f"{rebuilt}({variable})" if rebuilt else variable)
    source = form.format(*written)
    try:
        result = _program(source).eval(data=data)
        kind, value = result.type().name(), result.plain_value()
    except (RuntimeError, ValueError, OverflowError) as error:
        kind, value = "ERROR", str(error)
    if kind == "ERROR":
        if "No matching overloads" in value:
            raise EvaluationError(f"{name} does not work on {kind_of(*arguments)}")
        raise EvaluationError(f"{name} failed: {_STATUS.sub('', value):.200}")
    if kind in ("TIMESTAMP", "DURATION"):
        # Only as text does it give the nanoseconds.
        text = _program(f"string({source})").eval(data=data).plain_value()
        return Timestamp.of(value, text) if kind == "TIMESTAMP" else Duration.of(text)
    if isinstance(value, str | bytearray):
        budget.spend(len(value))
    return Unsigned(value) if kind == "UINT" else bytes(value) if kind == "BYTES" else value


def _refuse_unreadable(name: str, value: Any) -> None:
    if isinstance(value, str) and "\0" in value:
        # The library would silently drop the rest of the text.
        raise EvaluationError(f"{name} cannot read text that holds a NUL character")
    if isinstance(value, list | dict):
        for item in value if isinstance(value, list) else (*value, *value.values()):
            _refuse_unreadable(name, item)


@lru_cache(maxsize=1024)
def _program(source: str) -> Any:
    return _environment().compile(source, disable_check=True)


@cache
def _environment() -> Any:
    from cel_expr_python import cel  # type: ignore[import-untyped]
    from cel_expr_python.ext import ext_strings  # type: ignore[import-untyped]

    variables = {f"a{place}": cel.Type.DYN for place in range(4)}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])
