"""Annotations as the newer Pythons allow them. Where one lacks a form, the older spelling stands in."""

import sys

import pytest

from threadwork import Engine
from threadwork.errors import ConfigError
from threadwork.plan.types import DATE
from threadwork.skills.loader import load_module

TYPE, GENERIC = ("type ", "[T]") if sys.version_info >= (3, 12) else ("", "")
FUTURE = "from __future__ import annotations"
LAZY = "" if sys.version_info >= (3, 14) else FUTURE

FLOWS = f"""
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated, TypeVar

from threadwork import skill, workflow

if TYPE_CHECKING:
    from unknown import Report
    from threadwork import Context

from threadwork import Run

T = TypeVar("T")
{TYPE}Note = str | None
{TYPE}Day = date

@skill
def area(box: Box, day: Day, note: Annotated[Note, "any"], context: Context | None = None) -> Report:
    return {{"area": box.side**2, "weekday": day.isoweekday(), "note": note, "attempt": context.attempt}}

@skill
def first{GENERIC}(items: list[T]) -> T:
    return items[0]

@workflow
async def measure(run: Run, boxes: list[Box]) -> Report:
    return await run.call(area, await run.call(first, boxes), date(2027, 1, 4))

@dataclass
class Box:
    side: int
"""


@pytest.mark.parametrize("head", [LAZY, FUTURE], ids=["as written", "as text"])
async def test_aliases_generics_and_names_defined_later_or_never(project, head):
    flows = FLOWS.replace('T = TypeVar("T")', "") if GENERIC else FLOWS
    skills = load_module(project.write("newer.py", head + flows))
    assert skills[0].signature.arguments["day"].type == DATE
    async with Engine.open(project.folder / "data", skills=skills) as engine:
        result = await (await engine.start("measure", {"boxes": [{"side": 3}]})).result()
    assert result.output == {"area": 9, "weekday": 1, "note": None, "attempt": 1}, result.message


def test_a_parameter_of_an_undefined_type_is_named(project):
    path = project.write(
        "unknown.py", f"{LAZY}\nimport threadwork\n@threadwork.skill\ndef f(box: list[Box]): ..."
    )
    with pytest.raises(ConfigError, match=r"parameter 'box'.*'Box' is not defined"):
        load_module(path)
