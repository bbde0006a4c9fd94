"""The types that the workflows declare for the values that a scenario gives."""

from collections.abc import Iterable, Mapping

from threadwork.actions.asking import declared
from threadwork.plan.graph import Call
from threadwork.plan.types import ANY, Field, Type
from threadwork.plan.values import Constant
from threadwork.testing.scenarios.scenario import WorkflowFile


class DeclaredTypes:
    def __init__(self, workflows: list[WorkflowFile]) -> None:
        self.input = Type("object", fields=workflows[-1].plan.input)
        self._calls = [
            (node, node.work) for file in workflows for node in file.plan.nodes if isinstance(node.work, Call)
        ]

    def result(self, skill: str) -> Type:
        return _agreed(node.output for node, call in self._calls if call.subject == skill and not node.picks)

    def output(self, step: str) -> Type:
        """With no step, of any."""
        return _agreed(node.output for node, _ in self._calls if _is(node.id, step) and not node.picks)

    def fields(self, step: str) -> Type:
        """What an approver fills in. With no step, at any."""
        given = (call.arguments.get("fields") for node, call in self._calls if _is(node.id, step))
        return _agreed(declared(each.value) for each in given if isinstance(each, Constant))


def _is(node_id: str, step: str) -> bool:
    return not step or step.partition("[")[0] == node_id


def _agreed(declarations: Iterable[Mapping[str, Field]]) -> Type:
    merged: dict[str, Field] = {}
    for fields in declarations:
        for name, field in fields.items():
            if merged.setdefault(name, field).type != field.type:
                merged[name] = Field(ANY)
    return Type("object", fields=merged)
