import copy
import json
import random
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from threadwork.actions import signatures
from threadwork.compiler.formats.schema import workflow_schema
from threadwork.compiler.source.document import load_document

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    f"{page}-{number}": source
    for page in ("steps", "graph", "plan")
    for number, source in enumerate(
        re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / f"docs/reference/{page}.md").read_text())
    )
} | {"code-review": (ROOT / "examples/code-review/workflow.yaml").read_text()}


@pytest.fixture(scope="module")
def validator():
    return Draft202012Validator(workflow_schema(signatures()))


def test_the_schema_is_a_json_schema():
    # These two have most forms of key, and checking the schema of all actions takes seconds.
    schema = workflow_schema({name: signatures()[name] for name in ("run_skill", "request_approval")})
    Draft202012Validator.check_schema(schema)
    assert json.loads(json.dumps(schema)) == schema


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_compiles_cleanly_and_fits_the_schema(compiler, validator, name):
    assert compiler(EXAMPLES[name]).diagnostics == []
    validator.validate(load_document(EXAMPLES[name], name).data)


@pytest.mark.parametrize(
    "source",
    [
        "name: a",
        "steps: [{id: a, action: send_message}]",
        "steps: [{id: a, action: send_mesage, text: hi}]",
        "steps: [{id: a, action: delay, duration: 1, text: hi}]",
        "steps: [{id: a, steps: [{id: b, action: fail, onFailure: skip}]}]",
        "{trigger: {on: webhook, cron: x}, steps: [{id: a, action: fail}]}",
        "workflow: {nodes: [{id: a, skil: b}]}",
        "states: {a: {transitions: [{evnt: x}]}}",
        "{apiVersion: loop.plan/v1, graph: {nodes: [{id: a, type: end}]}}",
    ],
)
def test_the_schema_refuses_wrong_keys_as_the_compiler_does(compiler, validator, source):
    assert compiler(source).plan is None
    assert not validator.is_valid(load_document(source, "").data)


def slots(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from slots(data[key])


def test_a_damaged_example_is_refused_with_an_error_or_fits_the_schema(compiler, validator):
    chance = random.Random(1)
    examples = [load_document(source, name).data for name, source in EXAMPLES.items()]
    parts = [(str(key), holder[key]) for example in examples for holder, key in slots(example)]
    for _ in range(400):
        data = copy.deepcopy(chance.choice(examples))
        holder, key = chance.choice(list(slots(data)))
        other_key, other = copy.deepcopy(chance.choice(parts))
        if isinstance(holder, dict) and chance.random() < 0.3:
            key = other_key
        holder[key] = chance.choice([other, other, None, [], {}, "", -1, "{{"])
        compilation = compiler(json.dumps(data))
        assert (compilation.plan is None) == any(
            found.severity == "error" for found in compilation.diagnostics
        )
        assert compilation.plan is None or validator.is_valid(data), data
