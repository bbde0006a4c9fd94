"""Compiles the expressions in a scalar, and puts their errors at their place in the file."""

import json
import re
from collections.abc import Callable
from typing import Any

from threadwork.compiler.source.tree import Scalar, offset_within
from threadwork.compiler.unit import Unit
from threadwork.compiler.visibility import Visibility
from threadwork.expr.compiler import Compiled, compile_condition, compile_expression, compile_template
from threadwork.expr.names import ExpressionError

DOTTED = re.compile(r"([\w-]+)((?:\.[\w-]+|\[[0-9]+\])+)")
_PART = re.compile(r"\.([\w-]+)")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def condition(place: Visibility, scalar: Scalar | None) -> Compiled | None:
    if scalar is None:
        return None
    text = scalar.text.strip()
    if isinstance(scalar.value, bool):
        text = text.lower()
    return _compiled(place, scalar, text, compile_condition)


def template(place: Visibility, scalar: Scalar, *, as_text: bool, pieces: bool = False) -> Compiled | None:
    return _compiled(place, scalar, scalar.text, compile_template, as_text=as_text, pieces=pieces)


def reference(place: Visibility, scalar: Scalar, *, pieces: bool = False) -> Compiled | None:
    """An expression, or a dotted path whose parts CEL could not spell: `fetch.headers.content-type`."""
    text = scalar.text.strip()
    if dotted := DOTTED.fullmatch(text):
        head = dotted[1]
        if place.bare_steps and place.has_step(head) and not _NAME.fullmatch(head.replace("-", "_")):
            head = f"steps[{json.dumps(head)}].output"
        text = head + _PART.sub(_selector, dotted[2])
    if pieces:
        return _compiled(place, scalar, f"{{{{ {text} }}}}", compile_template, as_text=True, pieces=True)
    return _compiled(place, scalar, text, compile_expression)


def report_error(unit: Unit, error: ExpressionError, scalar: Scalar, shift: int | None = 0) -> None:
    """`shift` is where the compiled text starts in the scalar's; None if it was rewritten."""
    for each in (error, *error.more):
        within = 0 if shift is None else shift + each.offset
        unit.error(each.problem, str(each), offset_within(scalar, unit.report.source, within))


def _selector(part: re.Match[str]) -> str:
    if _NAME.fullmatch(part[1]):
        return part[0]
    return f"[{part[1] if part[1].isascii() and part[1].isdigit() else json.dumps(part[1])}]"


def _compiled(
    place: Visibility, scalar: Scalar, text: str, compile: Callable[..., Compiled], **options: Any
) -> Compiled | None:
    try:
        compiled = compile(text, place, **options)
    except ExpressionError as error:
        shift = scalar.text.find(text)
        report_error(place.unit, error, scalar, None if shift < 0 else shift)
        return None
    for path in compiled.reads:
        place.unit.reads.append(path)
        if len(path) > 1 and path[0] == "steps":
            place.note_read(str(path[1]), scalar.start)
            if path[2:] == ("output", "status"):
                _warn_of_unseen_status(place.unit, str(path[1]), scalar)
    return compiled


def _warn_of_unseen_status(unit: Unit, id: str, scalar: Scalar) -> None:
    step = unit.steps.get(id)
    if step is None or step.signature is None or step.keys is None or step.picks:
        return
    for name, key in step.signature.keys.items():
        if key.form == "statuses" and name not in step.keys:
            message = (
                f"an answer that is not 2xx fails '{id}', so this never sees one; give that step '{name}'"
            )
            unit.warn("missing_accept", message, scalar.start)
