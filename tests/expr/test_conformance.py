"""Random expressions must mean here what they mean to CEL's own implementation."""

import contextlib
import itertools
import json
import random

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_strings
from expr.known_names import GRAPH, SCOPE, value_of

from threadwork.expr.compiler import compile_template
from threadwork.expr.evaluation import EvaluationError, evaluate
from threadwork.expr.names import ExpressionError

ITEM = {"i": 3, "d": 1.5, "s": "aéb a", "b": True, "l": [1, 2, 0], "n": None, "m": {"a": 1}}
LEAVES = {
    "I": ["0", "1", "-2", "0x1F", "9223372036854775807", "item.i", "item.gone", "item.m['a']"],
    "D": ["0.5", "-2.0", "1e3", "3.0", "item.d"],
    "S": ["''", "'a'", '"é\\t"', "r'a\\b'", "'12'", "item.s"],
    "B": ["true", "false", "item.b", "item.n", "has(item.m.a)", "has(item.m.z)"],
    "L": ["[]", "item.l"],
    "A": ["item.n", "item.m", "item.i", "item.b", "item.d", "item.l", "item.s", "dyn(3u)", "dyn(b'\\xff')"],
}
FORMS = {
    "I": [
        "I + I", "I - I", "I * I", "I / I", "I % I", "(I)", "-(I)", "size(S)", "(L).size()", "(L)[I]",
        "(B ? I : I)", "int(D)", "int(S)", "(S).indexOf(S)",
    ],
    "D": ["D + D", "D - D", "D * D", "(D)", "double(I)"],
    "S": [
        "S + S", "string(I)", "(S).replace(S, S)", "(S).replace(S, S, I)", "(S).split(S).join(S)",
        "(S).split(S, I).join('/')", "(S).substring(I)", "(S).trim()", "(B ? S : S)",
    ],
    "B": [
        "B && B", "B || B", "!(B)", "(B)", "(I < I)", "(I >= D)", "(S <= S)", "(A == A)", "(A != dyn(D))",
        "(I in L)", "(A in [A, A])", "(L == L)", "(S in item.m)", "(S).contains(S)", "(S).startsWith(S)",
        "(S).endsWith(S)", "(L).all(x, 2 / x > I)", "(type(A) == type(A))",
        "(L).exists(x, 2 / x == I || B)", "(L).exists_one(x, x > I)", "(B ? B : B ? B : B)",
        "({'k': A} == {'k': A})",
    ],
    "L": ["[I, I]", "L + L", "(L).map(x, x * I)", "(L).filter(x, B)", "(L).map(x, x > I, x - 1)"],
    "A": ["dyn(I)", "dyn(D)", "dyn(S)", "dyn(B)", "dyn(L)"],
}  # fmt: skip


def expression(chance, kind, depth):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(LEAVES[kind])
    form = chance.choice(FORMS[kind])
    return "".join(expression(chance, letter, depth - 1) if letter in FORMS else letter for letter in form)


def test_results_and_errors_agree_with_the_cel_library():
    environment = cel.NewEnv(variables={"item": cel.Type.DYN}, extensions=[ext_strings.ExtStrings()])
    chance = random.Random(1)
    for _ in range(800):
        text = expression(chance, chance.choice("IDSBBBL"), 3)
        theirs = environment.compile(text, disable_check=True).eval(data={"item": ITEM})
        expected = "error" if theirs.type() == cel.Type.ERROR else repr([theirs.plain_value()])
        try:
            ours = repr(value_of(f"[{text}]", ITEM))
        except EvaluationError:
            ours = "error"
        assert ours == expected, text


def test_damaged_text_gives_plain_data_or_a_clear_error():
    chance = random.Random(2)
    scraps = [*"()[]{}.,'\"`|\\-!?:1ué\n", "}}", "//", " | json", "fetch-data", "steps", "null", "int", ""]
    evaluated = 0
    for _ in range(1500):
        text = expression(chance, chance.choice("IDSBLA"), 2)
        at = chance.randrange(len(text) + 1)
        text = "{{ " + text[:at] + chance.choice(scraps) + text[at + chance.randrange(3) :] + " }}"
        try:
            value = compile_template(text, GRAPH, as_text=False).value
        except ExpressionError as error:
            assert 0 <= error.offset <= len(text), text
            continue
        with contextlib.suppress(EvaluationError):
            result = evaluate(value, SCOPE | {"item": ITEM})
            assert json.loads(json.dumps(result, allow_nan=False)) == result, text
            evaluated += 1
    assert evaluated > 100


EDGES = [
    "1", "1u", "1.0", "1.5", "true", "null", "'a'", "int", "{1: 2}", "{true: 2}", "{'a': 1}", "[1]",
    "9007199254740993", "9007199254740992.0", "duration('1ns')", "duration('-1.000000001s')",
    "timestamp('1969-12-31T23:59:59Z')", "timestamp('1969-12-31T23:59:59.000000001Z')",
]  # fmt: skip


@pytest.mark.parametrize(
    "form",
    [
        "A == B",
        "A < B",
        "A in B",
        "A in [B]",
        "A[B]",
        "size({A: 1, B: 2})",
        "string(A - B) + string(B)",
    ],
)
def test_at_the_edges_of_each_type_a_value_is_the_librarys(form):
    environment, agreed = cel.NewEnv(), 0
    for left, right in itertools.product(EDGES, repeat=2):
        text = form.replace("A", f"dyn({left})").replace("B", f"dyn({right})")
        mixes = "-" in form and left[0].isdigit() and right[0].isdigit() and ("." in left) != ("." in right)
        with contextlib.suppress(EvaluationError):
            ours = value_of(text)
            assert mixes or ours == environment.compile(text, disable_check=True).eval().plain_value(), text
            agreed += 1
    assert agreed


def test_a_boolean_is_a_key_of_its_own():
    assert value_of("{true: 'b', 1: 'a', 0: 'c'}.map(key, string(key))") == ["0", "1", "true"]
    assert value_of("{true: 'b', 1: 'a'}[true]") == "b"


def test_bytes_keep_what_follows_a_nul():
    assert value_of(r"string(b'a\000b')") == "a\0b"


@pytest.mark.parametrize(
    "text",
    [
        r"string(b'\000\xfe')",
        r"size(b'\u00e9')",
        "'%x'.format([duration('1s')])",
        "has(dyn('a').b)",
    ],
)
def test_what_has_no_value_in_cel_is_refused(text):
    with pytest.raises((EvaluationError, ExpressionError)):
        value_of(text)
