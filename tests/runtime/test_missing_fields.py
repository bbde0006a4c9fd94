"""A field that is not there is an error, unless a declaration or `default(null)` says that it may be."""

import json
from typing import NotRequired, TypedDict

import pytest

from threadwork import skill
from threadwork.errors import InvalidError
from threadwork.testing.world import World

INPUT = {
    "data": "object",
    "note": {"type": "string"},
    "extra": {"type": "object"},
    "rows": {"type": "list", "items": {"type": "object", "fields": {"note": {"type": "string"}}}},
}
GIVEN = {"data": {"amount": 7, "none": None}, "rows": [{}]}


class Order(TypedDict):
    coupon: NotRequired[str]


@skill
def find() -> Order:
    return {}


@skill
def echo(value: object = "default") -> dict:
    return {"value": value}


@pytest.fixture
async def run():
    async with World.open(skills=[find, echo]) as world:

        async def run(given=GIVEN, payload=None, **keys):
            session, known = (
                world.session(),
                {each.name: each.signature for each in world.host.options.skills},
            )
            await session.workflows.publish(
                json.dumps({"name": "flow", "input": INPUT, **keys}), skills=known
            )
            started = await session.runs.start("flow", given, payload=payload)
            await world.settle()
            return await session.runs.get(started.id)

        yield run


def call(id, skill="echo", **keys):
    return {"id": id, "action": "run_skill", "skill": skill, **keys}


def passing(expression):
    return [
        call("find", "find"),
        call("loose"),
        call("last", **{"with": {"value": f"{{{{ {expression} }}}}"}}),
    ]


@pytest.mark.parametrize(
    "expression",
    [
        "input.data.amout",
        "input.data.none.amout",
        "input.data.none | default(input.data.amout)",
        "steps.loose.output.amout",
        "input.rows[1].note",
    ],
)
async def test_a_missing_field_fails_the_step(run, expression):
    ended = await run(steps=passing(expression))
    assert ended.code == "expression_error"
    assert expression in ended.message


@pytest.mark.parametrize(
    "expression",
    [
        "input.note",
        "input.extra.anything",
        "input.rows[0].note",
        "input.data.none",
        "input.data.amout | default(null)",
        "input.data.a | default(input.data.b) | default(null)",
        "input.data.a | default(input.note)",
        "steps.find.output.coupon",
    ],
)
async def test_a_field_that_may_be_missing_is_null(run, expression):
    ended = await run(steps=[call("find", "find")], output={"value": f"{{{{ {expression} }}}}"})
    assert (ended.status, ended.output) == ("succeeded", {"value": None})


async def test_an_optional_object_that_is_given_must_have_the_field(run):
    ended = await run(GIVEN | {"extra": {}}, steps=passing("input.extra.anything"))
    assert ended.code == "expression_error"


async def test_a_field_of_a_skipped_step_is_null(run):
    ended = await run(steps=[call("a", **{"if": False})], output={"value": "{{ steps.a.output.x.y }}"})
    assert ended.output == {"value": None}


@pytest.mark.parametrize(
    "keys",
    [
        {"steps": [call("a")], "output": {"all": [{"x": "{{ input.data.amout }}"}]}},
        {"steps": [call("a", for_each="input.rows", **{"with": {"value": "{{ input.data.amout }}"}})]},
        {"nodes": [{"id": "echo", "input": {"value": "input.data.amout"}}]},
        {"states": {"only": {"onEnter": {"id": "echo", "input": {"value": "input.data.amout"}}}}},
    ],
)
async def test_it_is_an_error_in_every_place(run, keys):
    ended = await run(**keys)
    assert ended.status == "failed"
    assert "has no field 'amout'" in ended.message


async def test_a_trigger_cannot_fill_an_input_from_it(run):
    trigger = {"on": "webhook", "input": {"note": "{{ trigger.payload.nte }}"}}
    with pytest.raises(InvalidError, match=r"cannot fill input\.note"):
        await run(payload={"note": "a"}, steps=[call("a")], trigger=trigger)
