"""The filters that may follow an expression, as in `{{ trigger.text | truncate(80) }}`."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from threadwork.expr.budget import Budget
from threadwork.expr.data import EvaluationError, as_text, json_text, kind_of

_PUBLIC_KEY = re.compile(r"[0-9a-fA-F]{64}")


class Definition(NamedTuple):
    compute: Callable[[Any, Any, Budget], Any]
    """Takes the value, the argument and the budget."""
    takes: str | None = None
    """Its argument: `an integer`, `text` or `any`."""
    example: str = ""


def _count(argument: Any) -> int:
    if type(argument) is not int or argument < 0:
        raise EvaluationError("a number of characters must be a whole number, 0 or more")
    return argument


def _tail(value: Any, count: Any, _: Budget) -> str:
    text = as_text(value)
    return text[max(len(text) - _count(count), 0) :]


def _npub(value: Any, _: None, __: Budget) -> Any:
    if not isinstance(value, str) or not _PUBLIC_KEY.fullmatch(value):
        return value
    from bech32 import bech32_encode, convertbits

    return bech32_encode("npub", convertbits(bytes.fromhex(value), 8, 5) or [])


def _join(items: Any, separator: Any, budget: Budget) -> str:
    if not isinstance(items, list) or not isinstance(separator, str):
        raise EvaluationError(
            f"join needs a list and text to put between its items, not {kind_of(items, separator)}"
        )
    if None in items:
        raise EvaluationError(
            f"item {items.index(None)} of the list is null; leave it out with .filter(x, x != null)"
        )
    budget.spend(len(items) * len(separator))
    return separator.join(map(as_text, items))


FILTERS = {
    "default": Definition(lambda value, *_: value, "any", "'none'"),
    "join": Definition(_join, "text", "', '"),
    "json": Definition(lambda value, *_: json_text(value)),
    "lower": Definition(lambda value, *_: as_text(value).lower()),
    "npub": Definition(_npub),
    "path": Definition(lambda value, *_: quote(as_text(value), safe="/")),
    "segment": Definition(lambda value, *_: quote(as_text(value), safe="")),
    "tail": Definition(_tail, "an integer", "80"),
    "truncate": Definition(lambda value, count, _: as_text(value)[: _count(count)], "an integer", "80"),
    "upper": Definition(lambda value, *_: as_text(value).upper()),
}
ALIASES = {"truncate_pubkey": "npub"}
