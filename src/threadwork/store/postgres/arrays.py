"""One statement for many rows: each parameter becomes an array, which costs PostgreSQL far less."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from struct import Struct
from typing import Any

import msgspec

from threadwork.store.postgres.dialect import encode_text
from threadwork.store.postgres.pipeline import Statement

_TYPES = {int: "bigint", str: "text", bytes: "bytea"}
_TEXT, _BYTEA = 25, 17
_head, _length = Struct("!5i").pack, Struct("!i").pack
_NULL = _length(-1)


def for_all(sql: str, rows: Sequence[Sequence[Any]]) -> Statement:
    """`sql` is a plain INSERT, or an UPDATE or DELETE by `column = ? AND ...` that meets no row twice."""
    if len(rows) == 1:
        return sql, rows[0]
    kinds, arrays = [], []
    for column in zip(*rows, strict=True):
        kind = _TYPES.get(type(next((value for value in column if value is not None), None)))
        kinds.append(kind)
        if kind is not None:
            arrays.append(array(column, kind))
    rewritten, key = _rewritten(sql, tuple(kinds))
    return rewritten, arrays if key is None else [*arrays, arrays[key]]


def array(values: Sequence[Any], kind: str) -> str | bytes:
    """JSON with no escape in it is an array's text too, and is made fastest. The rest goes in binary."""
    if kind != "bytea":
        if b"\\" not in (encoded := msgspec.json.encode(values)):
            return f"{{{encoded[1:-1].decode()}}}"
        values = [None if value is None else encode_text(value) for value in values]
    parts = [_NULL if value is None else _length(len(value)) + value for value in values]
    return _head(1, 1, _TEXT if kind == "text" else _BYTEA, len(values), 1) + b"".join(parts)


@lru_cache(256)
def _rewritten(sql: str, kinds: tuple[str | None, ...]) -> tuple[str, int | None]:
    """With the array that it takes once more, if it does. A column of no kind is all nulls."""
    given = [at for at, kind in enumerate(kinds) if kind is not None]
    source = "unnest({}) AS given ({})".format(
        ", ".join(f"CAST(? AS {kinds[at]}[])" for at in given), ", ".join(f"p{at}" for at in given)
    )
    places = count()
    named = re.sub(r"\?", lambda _: f"p{at}" if kinds[at := next(places)] else "NULL", sql)
    if sql.startswith("INSERT"):
        return re.sub(r"VALUES \((.*?)\)", lambda found: f"SELECT {found[1]} FROM {source}", named), None
    head, _, condition = named.partition(" WHERE ")
    column, _, first = condition.partition(" AND ")[0].partition(" = p")
    joining = "FROM" if sql.startswith("UPDATE") else "USING"
    # If the table was small when this was planned, it is the outer side of the join. This bounds its scan.
    bound = f"{column} = ANY(CAST(? AS {kinds[int(first)]}[]))"
    return f"{head} {joining} {source} WHERE {condition} AND {bound}", given.index(int(first))
