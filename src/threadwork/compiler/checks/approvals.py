"""What a condition says about approvals: which it reads, and which must have been given for it to hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from threadwork.compiler import expressions
from threadwork.compiler.drafts import Draft
from threadwork.compiler.source.tree import Scalar
from threadwork.compiler.visibility import Visibility
from threadwork.expr.compiler import compile_expression
from threadwork.expr.names import ExpressionError
from threadwork.plan.values import Expression, Path, Value

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|&&|\|\||//|[][(){}?]""", re.DOTALL)
_BEYOND_SCANNING = re.compile(r"""\b[bB]?[rR][bB]?["']|\"\"\"|'''""")
_IS_TRUE = re.compile(r"(.*?)(?:\s*==\s*true|\s*!=\s*false)?", re.DOTALL)
_MAX_NESTING = 8


class Condition(NamedTuple):
    value: Value
    reads: tuple[Draft, ...]
    demands: tuple[Draft, ...]


def read_condition(place: Visibility, scalar: Scalar | None, result: Draft | None = None) -> Condition | None:
    """`result` is the step that this name means here, if that is known."""
    if (compiled := expressions.condition(place, scalar)) is None:
        return None
    result = place.reader if place.afterwards else result
    reads = tuple({gate: None for path in compiled.reads if (gate := _approval_at(place, path, result))})
    if not reads or not isinstance(compiled.value, Expression):
        return Condition(compiled.value, reads, ())
    demanded = (_demanded(place, term, result) for term in _conjuncts(compiled.value.source, _MAX_NESTING))
    return Condition(compiled.value, reads, tuple(gate for gate in demanded if gate))


def _approval_at(place: Visibility, path: Path, result: Draft | None) -> Draft | None:
    """The approval whose `approved` this path reads, perhaps through the output of groups and loops."""
    if path[-1] != "approved":
        return None
    if path[0] == "steps" and path[2:3] == ("output",):
        step, parts = place.unit.steps.get(str(path[1])), path[3:-1]
    else:
        step, parts = result if path[0] == "result" else None, path[1:-1]
    for part in parts:
        if step is not None and not (step.repeats and part == "last"):
            inner = place.unit.steps.get(str(part))
            step = inner if inner is not None and inner.parent is step else None
    return step if step is not None and step.gate else None


def _demanded(place: Visibility, term: str, result: Draft | None) -> Draft | None:
    bare = _IS_TRUE.fullmatch(term)
    assert bare is not None
    try:
        value = compile_expression(bare[1], place).value
    except ExpressionError:
        return None
    return _approval_at(place, value.path, result) if isinstance(value, Expression) and value.path else None


def _conjuncts(text: str, nesting: int) -> Iterator[str]:
    """Terms that must all hold for the condition to hold. It errs towards finding fewer."""
    if _BEYOND_SCANNING.search(text) or not nesting:
        return
    depth, cuts = 0, [-2]
    for token in _TOKEN.finditer(text):
        if token[0] == "//" or (not depth and token[0] in ("||", "?")):
            return
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0:
            return
        if not depth and token[0] == "&&":
            cuts.append(token.start())
    for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True):
        term = text[start + 2 : end].strip()
        if term.startswith("(") and term.endswith(")"):
            yield from _conjuncts(term[1:-1], nesting - 1)
        else:
            yield term
