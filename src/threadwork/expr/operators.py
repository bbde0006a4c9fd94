"""CEL's binary operators, but for `&&` and `||`, which choose what to evaluate."""

import operator
from typing import Any

from threadwork.expr import library
from threadwork.expr.budget import STEP, Budget
from threadwork.expr.data import NUMBERS, BooleanKey, EvaluationError, kind_of
from threadwork.expr.times import Duration, Timestamp

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ORDERED = (str, bytes, bool, Timestamp, Duration)
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_DIVISIONS = {"/": operator.floordiv, "%": operator.mod}
"""Python rounds as CEL does where neither number is negative."""
_SHARED_ITEM = 8
"""An item that is only pointed to or scanned past is much cheaper than one that is made."""


def apply(sign: str, left: Any, right: Any, budget: Budget) -> Any:
    if sign in ("==", "!="):
        return equal(left, right, budget) == (sign == "==")
    if sign == "in":
        return _contains(right, left, budget)
    alike = type(left) is type(right)
    numbers = type(left) in NUMBERS and type(right) in NUMBERS
    if sign in _ORDERINGS:
        if not (numbers or (alike and isinstance(left, _ORDERED))):
            raise EvaluationError(f"'{sign}' cannot compare {kind_of(left)} with {kind_of(right)}")
        _spend_on_scan(left, right, budget)
        return _ORDERINGS[sign](left, right) if alike else _ORDERINGS[sign](*_comparable(left, right))
    if numbers and float in (type(left), type(right)):
        # CEL would refuse to mix them, but JSON does not keep 2.0 apart from 2.
        left, right, alike = float(in_range(left)), float(in_range(right)), True
    if alike and sign == "+" and isinstance(left, str | bytes | list):
        budget.spend((len(left) + len(right)) * (_SHARED_ITEM if isinstance(left, list) else 1))
        return left + right
    if alike and sign in _ARITHMETIC and type(left) in (int, float):
        return in_range(_ARITHMETIC[sign](left, right))
    if alike and sign in _DIVISIONS and type(left) is int and left >= 0 and right > 0:
        return _DIVISIONS[sign](in_range(left), in_range(right))
    return library.call(f"{{}} {sign} {{}}", f"'{sign}'", (left, right), budget)


def in_range(number: float) -> float:
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        raise EvaluationError("an integer does not fit in 64 bits")
    return number


def equal(left: Any, right: Any, budget: Budget) -> bool:
    """Unlike Python's, this tells `true` from `1`, at any depth."""
    budget.spend(STEP)
    if type(left) is not type(right):
        return (
            type(left) in NUMBERS and type(right) in NUMBERS and bool(operator.eq(*_comparable(left, right)))
        )
    if isinstance(left, list):
        return len(left) == len(right) and all(equal(*pair, budget) for pair in zip(left, right, strict=True))
    if isinstance(left, dict):
        return len(left) == len(right) and all(
            key in right and equal(item, right[key], budget) for key, item in left.items()
        )
    _spend_on_scan(left, right, budget)
    return bool(left == right)


def as_key(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise EvaluationError(f"{kind_of(value)} cannot be a key or an index")
    return BooleanKey(value) if isinstance(value, bool) else value


def _comparable(left: float, right: float) -> tuple[float, float]:
    """CEL rounds an integer to a decimal to compare it with one, where Python would compare exactly."""
    if float in (type(left), type(right)) and abs(left) <= 2**64 and abs(right) <= 2**64:
        return float(left), float(right)
    return left, right


def _contains(container: Any, wanted: Any, budget: Budget) -> bool:
    if isinstance(container, dict):
        return as_key(wanted) in container
    if not isinstance(container, list):
        hint = "; for text, use contains()" if isinstance(container, str) else ""
        raise EvaluationError(f"'in' needs a list or an object, not {kind_of(container)}{hint}")
    if isinstance(wanted, str):
        budget.spend(len(container) * (_SHARED_ITEM + len(wanted) // STEP))
        return wanted in container
    return any(equal(wanted, item, budget) for item in container)


def _spend_on_scan(left: Any, right: Any, budget: Budget) -> None:
    if isinstance(left, str | bytes):
        budget.spend(min(len(left), len(right)) // _SHARED_ITEM)
