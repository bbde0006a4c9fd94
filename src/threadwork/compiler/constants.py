"""What an author wrote out, as the values that its declared type reads in it."""

from typing import Any

from threadwork.compiler.diagnostics import Report
from threadwork.compiler.keys import unquoted
from threadwork.compiler.source.tree import Entries, Items, Tree, is_null
from threadwork.plan.typed_text import ambiguity
from threadwork.plan.types import ANY, TEXT_KINDS, Type

AMBIGUOUS_NUMBER = "ambiguous_number"


def read_constant(report: Report, tree: Tree, type_: Type = ANY, *, unquoting: bool = False) -> Any:
    """`1.10` is text where text is declared, a number where a number is, and else an error.

    With `unquoting`, `"2"` is a number where a number is declared. Nothing is checked against the type.
    """
    if isinstance(tree, Items):
        return [read_constant(report, item, type_.items or ANY, unquoting=unquoting) for item in tree.items]
    if isinstance(tree, Entries):
        types = {name: field.type for name, field in (type_.fields or {}).items()}
        return {
            name: read_constant(report, value, types.get(name, ANY), unquoting=unquoting)
            for name, value in tree.values.items()
        }
    if type_.kind in TEXT_KINDS and not is_null(tree):
        return tree.text
    if unquoting and type_.kind in ("integer", "number", "boolean"):
        return unquoted(tree)
    value = tree.value
    if type_.kind == "any" and not tree.typed and (problem := ambiguity(tree.text, value)):
        report.error(AMBIGUOUS_NUMBER, problem, tree.start)
    return value
