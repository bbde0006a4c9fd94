"""The fields that a model is asked for, and whether its answer has them."""

import re
from typing import Any

import msgspec

from threadwork.compiler.fields import read_fields
from threadwork.compiler.source.document import read_tree
from threadwork.compiler.source.unit import SourceUnit
from threadwork.errors import InvalidError
from threadwork.plan.signatures import Catalog
from threadwork.plan.types import Type, conform
from threadwork.skills.base import SettingError

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


def declared_type(table: dict[str, Any]) -> Type:
    """The fields are written as in a workflow, so the compiler reads them: JSON is YAML."""
    tree, report = read_tree(msgspec.json.encode(table))
    unit = SourceUnit(report, Catalog({}), "steps")
    fields = read_fields(unit, unit.entries(tree, "output")).fields
    if report.errors:
        raise SettingError("output", report.diagnostics()[0].message)
    return Type("object", fields=fields)


def read_answer(text: str, type_: Type) -> Any:
    """Raises `InvalidError`, in words that let the model correct itself."""
    text = text.strip()
    if (
        not text.startswith("{")
        and (start := text.find("```")) >= 0
        and (fenced := _FENCED.match(text, start))
    ):
        text = fenced[1]
    try:
        return conform(type_, msgspec.json.decode(text), "answer")
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidError(f"the answer is not one JSON object ({error})") from None
