"""What the expressions in a plan read."""

from collections.abc import Iterator

import msgspec

from threadwork.expr.syntax import tree
from threadwork.expr.syntax.parser import parse_stored
from threadwork.plan.values import Expression, Path


def paths_in(part: object) -> Iterator[Path]:
    """Of every expression in this part of a plan."""
    if isinstance(part, Expression):
        yield from [part.path] if part.path else paths_in(parse_stored(part.cel))
    elif isinstance(part, tree.Node) and part.kind == "path":
        yield tuple(part.value)
    if isinstance(part, msgspec.Struct):
        part = msgspec.structs.astuple(part)
    if isinstance(part, dict | list | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            yield from paths_in(each)
