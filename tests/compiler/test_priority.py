import msgspec
import pytest
from jsonschema import Draft202012Validator

from threadwork.actions import signatures
from threadwork.compiler.formats.schema import workflow_schema
from threadwork.compiler.source.document import load_document
from threadwork.plan.workflow import digest

FORMATS = {
    "steps": "steps: [{id: a, action: send_message, text: Hello}]",
    "dag": "nodes: [{id: a, type: send_message, text: Hello}]",
    "machine": "type: state-machine\nstates: {a: {onEnter: {id: b, type: send_message, text: Hello}}}",
    "plan": "apiVersion: loop.plan/v1\n"
    "graph: {entry: {nodeId: a}, nodes: [{id: a, type: end, end: {outcome: succeeded}}]}",
}


@pytest.mark.parametrize("source", FORMATS.values(), ids=FORMATS)
def test_each_format_takes_a_priority(compiler, source):
    plain, normal, high = (
        compiler.plan(line + source) for line in ("", "priority: normal\n", "priority: high\n")
    )
    assert high.priority == "high"
    assert b"priority" not in msgspec.json.encode(plain)
    assert digest(plain) == digest(normal) != digest(high)
    compiler.expect("priority: 7\n" + source, "invalid_value: 'priority' must be one of low, normal, high")

    validator = Draft202012Validator(workflow_schema({"send_message": signatures()["send_message"]}))
    for priority, is_valid in (("low", True), ("urgent", False)):
        assert validator.is_valid(load_document(f"priority: {priority}\n{source}", "file").data) == is_valid
