import enum
import json
from collections import Counter, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadwork.errors import InvalidError
from threadwork.schemas.json_values import MAX_BYTES, to_json


class Colour(enum.StrEnum):
    RED = "red"


class Markup(str):
    pass


@dataclass
class Box:
    content: Any


class Finding(msgspec.Struct, rename="camel", tag=True):
    line_number: Any
    note: str | msgspec.UnsetType = msgspec.UNSET


class Model(pydantic.BaseModel):
    on: date
    score: float = pydantic.Field(1.0, serialization_alias="Score")


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (Box((1, Colour.RED)), {"content": [1, "red"]}),
        (Finding(3), {"type": "Finding", "lineNumber": 3}),
        ([Model(on=date(2030, 1, 7))], [{"on": "2030-01-07", "Score": 1.0}]),
        (datetime(2030, 1, 7, 8, tzinfo=UTC), "2030-01-07T08:00:00Z"),
        (timedelta(seconds=90), "PT90S"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Decimal("1.10"), "1.10"),
        (Path("a/b"), "a/b"),
        (Markup("<b>"), "<b>"),
        (Counter({404: 2, Colour.RED: 1}), {"404": 2, "red": 1}),
        (namedtuple("Pair", "x y")(1, 2), [1, 2]),
        (2**80, 2**80),
    ],
)
def test_rich_values_become_plain_data(value, plain):
    assert repr(to_json(value)) == repr(plain)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text(),
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
        max_leaves=15,
    )
)
def test_the_result_is_what_decoding_its_json_gives(value):
    assert repr(to_json(value)) == repr(json.loads(json.dumps(value)))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"scores": [1, float("nan")]}, "input.scores[1] is nan"),
        (Box(float("-inf")), "input.content is -inf"),
        (Model(on=date.min, score=float("inf")), "input.Score is inf"),
        (Finding({1}), "input.lineNumber is of type set"),
        ({"a b": b"x"}, "input['a b'] is of type bytes"),
        ([object()], "input[0] is of type object"),
        (Box, "input is of type type"),
        ({"name": "\udc80"}, "input.name holds a lone surrogate"),
        ({"\udc80": 1}, "input['\\udc80'] holds a lone surrogate"),
        ({(1, 2): 1}, "input[(1, 2)] has a key of type tuple"),
        ({"1": 1, 1: 2}, "input[1] has the same key"),
        pytest.param([10**4000], "input[0] is an integer of over", id="long integer"),
    ],
)
def test_what_json_cannot_hold_is_refused_with_its_place(value, message):
    with pytest.raises(InvalidError) as caught:
        to_json(value, "input")
    assert str(caught.value).startswith(message)


def test_a_cycle_is_named_where_it_closes():
    parent = {"children": []}
    parent["children"].append(parent)
    with pytest.raises(InvalidError, match=r"^result\.children\[0\] refers back"):
        to_json(parent)


def test_nesting_stops_after_64():
    assert to_json(nested(64)) == nested(64)
    with pytest.raises(InvalidError, match="nested more than 64 deep"):
        to_json(nested(65))


def test_size_stops_after_64_mib_of_json():
    assert len(to_json("x" * (MAX_BYTES - 2))) == MAX_BYTES - 2
    with pytest.raises(InvalidError, match=r"^result is larger than 64 MiB"):
        to_json("x" * (MAX_BYTES - 1))


def test_a_value_that_repeats_itself_vastly_is_refused_before_it_is_copied():
    value = "x" * 10_000
    for _ in range(60):
        value = [value, value]
    with pytest.raises(InvalidError, match="larger than 64 MiB"):
        to_json(value)
