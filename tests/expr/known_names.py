"""A small workflow's names, and a scope that fits them."""

from types import MappingProxyType

from threadwork.expr.compiler import compile_expression, compile_template
from threadwork.expr.evaluation import ABSENT, evaluate
from threadwork.expr.names import ExpressionError
from threadwork.plan.types import ANY, BOOLEAN, INTEGER, MEMBER, NUMBER, STRING, Type, list_of, object_of

ROOTS = {
    "input": object_of(
        count=INTEGER,
        price=NUMBER,
        name=STRING,
        note=STRING,
        owner=MEMBER,
        level=Type("enum", values=("low", "high")),
        users=list_of(object_of(name=STRING, age=INTEGER)),
    ),
    "trigger": object_of(text=STRING, author=STRING, is_reply=BOOLEAN, **{"*": ANY}),
    "item": ANY,
    "index": INTEGER,
}
STEPS = {
    "gate": object_of(approved=BOOLEAN, by=list_of(STRING)),
    **dict.fromkeys(["scan", "skipped", "fetch", "fetch-data", "2fa", "a_output_b", "input", "later"], ANY),
}
SCOPE = {
    "input": {
        "count": 3,
        "price": 2.5,
        "name": "Zoë",
        "owner": "ana",
        "level": "low",
        "users": [{"name": "ana", "age": 41}, {"name": "bo", "age": 17}],
    },
    "trigger": {"text": "P1 {{input.name}}", "author": "ana", "is_reply": False, "build": 7, "none": None},
    "index": 2,
    "steps": {
        "gate": {"output": {"approved": True, "by": ["ana", "bo"]}, "status": "succeeded"},
        "scan": {"output": {"findings": 2, "nothing": None, "a b": 1, "in": 5}, "status": "succeeded"},
        "skipped": MappingProxyType({"output": ABSENT, "status": "skipped"}),
        "fetch": {"output": {"total": 10}},
        "fetch-data": {"output": {"total": 4}},
        "2fa": {"output": {"ok": True}},
        "a_output_b": {"output": {"c": 1}},
    },
}


class KnownNames:
    def __init__(self, *, bare_steps=False, steps=STEPS, **roots):
        self.bare_steps, self.steps, self.roots = bare_steps, steps, ROOTS | roots

    def root(self, name):
        return self.roots.get(name)

    def step(self, id):
        if id not in self.steps or id == "later":
            raise ExpressionError("unknown_reference", f"step '{id}' cannot be read")
        return self.steps[id]

    def has_step(self, id):
        return id in self.steps

    def is_foreign(self, path):
        return False

    def suggestions(self):
        return [*self.roots, "steps", *(self.steps if self.bare_steps else ())]


NAMES = KnownNames()
GRAPH = KnownNames(bare_steps=True)


def value_of(text, item=None, names=NAMES):
    return evaluate(compile_expression(text, names).value, SCOPE | {"item": item})


def text_of(text, item=None):
    return evaluate(compile_template(text, NAMES, as_text=True).value, SCOPE | {"item": item})
