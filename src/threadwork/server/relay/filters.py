"""Reads a REQ's filters as NIP-01 writes them."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from threadwork.errors import InvalidError
from threadwork.workspace.timeline.search import Filter

MAX_FILTERS = 10
MAX_VALUES = 1000
"""In all the filters of one subscription, which the server holds for as long as it is open."""
MAX_LIMIT = 500

_Hex = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Value = Annotated[str, msgspec.Meta(max_length=256)]
_TYPES: dict[str, Any] = {
    "ids": frozenset[_Hex],
    "authors": frozenset[_Hex],
    "kinds": frozenset[Annotated[int, msgspec.Meta(ge=0, le=65535)]],
    "since": _Count,
    "until": _Count,
    "limit": _Count,
    "#e": frozenset[_Hex],
    "#p": frozenset[_Hex],
}


def parse(written: Sequence[Any]) -> list[Filter]:
    if not 1 <= len(written) <= MAX_FILTERS:
        raise InvalidError(f"a REQ has 1 to {MAX_FILTERS} filters, not {len(written)}")
    if not all(isinstance(each, dict) for each in written):
        raise InvalidError("a filter is a JSON object")
    if sum(len(value) for each in written for value in each.values() if isinstance(value, list)) > MAX_VALUES:
        raise InvalidError(f"the filters of a REQ list at most {MAX_VALUES:,} values")
    return [*map(_filter, written)]


def _filter(written: dict[str, Any]) -> Filter:
    fields = {key: _value(key, value) for key, value in written.items() if value is not None}
    tags = {key[1]: fields.pop(key) for key in [*fields] if key.startswith("#")}
    limit = min(fields.pop("limit", MAX_LIMIT), MAX_LIMIT)
    return Filter(channels=tags.pop("h", None), tags=tags, limit=limit, **fields)


def _value(key: str, value: Any) -> Any:
    is_tag = len(key) == 2 and key[0] == "#" and key.isascii() and key[1].isalpha()
    if not is_tag and key not in _TYPES:
        # To pass over a condition would be to send events that were not asked for.
        raise InvalidError(f"a filter has no field {key[:80]!r}")
    try:
        return msgspec.convert(value, _TYPES.get(key, frozenset[_Value]))
    except msgspec.ValidationError as error:
        raise InvalidError(f"in a filter's '{key}': {error}") from None
