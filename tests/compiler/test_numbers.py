"""A number that would not print back as it was written is text, a number, or an error."""

import pytest

from threadwork.errors import InvalidError
from threadwork.plan.typed_text import read_typed
from threadwork.plan.types import ANY, NUMBER, STRING, Field
from threadwork.plan.values import Constant
from threadwork.workflows.chat_commands import Invocation

DELAY = "steps: [{id: a, action: delay, duration: 1}]"
UNTYPED = [
    "steps: [{id: a, action: run_skill, skill: s, with: {v: @}}]",
    "steps: [{id: a, action: run_skill, skill: s, with: {v: [{w: @}]}}]",
    "steps: [{id: a, action: call_webhook, url: 'https://a.test', json: {v: @}}]",
    "nodes: [{id: a, skill: s, input: {v: {value: [@]}}}]",
    f"vars: {{v: @}}\n{DELAY}",
    f"output: {{v: @}}\n{DELAY}",
    f"input: {{v: {{type: any, default: @}}}}\n{DELAY}",
    f"input: {{v: {{type: list, default: [@]}}}}\n{DELAY}",
]


@pytest.mark.parametrize("source", UNTYPED)
def test_it_is_an_error_where_no_type_is_declared(compiler, source):
    for written in ("1.10", "0755", "12345e3", "0x1F", "+49", ".5", "-0", "0.12345678901234567890"):
        compiler.expect(source.replace("@", written), "ambiguous_number: .* would become the number")
    for written in ("1.1", "755", "-0.5", "1.0", '"1.10"', "!!float 1.10", "1.2.3"):
        compiler.plan(source.replace("@", written))


def test_a_declared_type_decides(compiler):
    fields = """{
        text: {type: string, default: 1.10}, number: {type: number, default: 1.10},
        texts: {type: list, items: string, default: [0755]}, one: {type: enum, values: [1.10], default: 1.10}
    }"""
    defaults = [field.default for field in compiler.plan(f"input: {fields}\n{DELAY}").input.values()]
    assert defaults == ["1.10", 1.1, ["0755"], "1.10"]


def test_a_number_in_a_json_file_is_a_number(compiler):
    step = '{"id": "a", "action": "run_skill", "skill": "s", "with": {"v": 1e-7}}'
    assert Constant({"v": 1e-7}) in compiler.steps(f'{{"steps": [{step}]}}')["a"].work.arguments.values()


def test_typed_text_follows_the_same_rule():
    assert [read_typed("1.10", type_, "v") for type_ in (STRING, NUMBER)] == ["1.10", 1.1]
    assert [read_typed(text, ANY, "v") for text in ("1.1", '"1.10"', "0755", "1e999")] == [
        1.1,
        "1.10",
        "0755",
        "1e999",
    ]
    with pytest.raises(InvalidError, match=r"v: 12345e3 would become the number 12345000\.0"):
        read_typed("12345e3", ANY, "v")
    assert Invocation.of("ship", 'v="1.10"').values({"v": Field(ANY)}) == {"v": "1.10"}


@pytest.mark.parametrize(
    ("cron", "readings"),
    [
        ("0 9 * * 2-6", "2-6 are TUE-SAT here, and MON-FRI"),
        ("0 0 9 * * 1,7/2 *", "1,7/2 are MON,SUN/2 here, and SUN,SAT/2"),
    ],
)
def test_numbered_weekdays_are_spelt_out_for_a_file_that_may_be_from_buzz(compiler, cron, readings):
    compiler.expect(
        f"trigger: {{on: schedule, cron: '{cron}'}}\n{DELAY}", f"numbered_weekday: .* {readings} in buzz"
    )
    compiler.plan(f"trigger: {{on: schedule, cron: '{cron}', timezone: UTC}}\n{DELAY}")


@pytest.mark.parametrize("cron", ["0 9 * * MON#2", "0 9 1 * */2", "0 9 * * 0-4", "@weekly"])
def test_other_weekdays_mean_one_thing(compiler, cron):
    compiler.plan(f"trigger: {{on: schedule, cron: '{cron}'}}\n{DELAY}")
