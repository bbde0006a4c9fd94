"""What a step is given, worked out before it begins."""

from collections.abc import Iterator
from typing import Any

from threadwork.core.run import Run
from threadwork.core.scope import Scope
from threadwork.core.state import StepRun
from threadwork.expr.evaluation import evaluate, read
from threadwork.expr.reads import paths_in
from threadwork.expr.syntax import tree
from threadwork.plan.graph import Call, Each, Group, Node, Repeat
from threadwork.plan.values import Constant, Expression, ListValue, MapValue, Template, Value


def arguments_of(run: Run, step: StepRun) -> Any:
    """A call's arguments, or a group's calls as written and all that it reads from outside itself.

    Raises `EvaluationError`.
    """
    node, scope = run.node(step), Scope(run, step)
    if isinstance(node.work, Call):
        return {name: evaluate(value, scope) for name, value in node.work.arguments.items()}
    inside = [*_inside(run, node)]
    own = {("steps", each.id) for each in inside}
    paths = {path for path in paths_in([node.work, inside]) if path[:2] not in own}
    works = (each.work for each in inside if isinstance(each.work, Call))
    calls = [(work.action, work.subject, _written(MapValue(dict(work.arguments)))) for work in works]
    return calls, {tree.write_path(path): read(path, scope) for path in paths}


def _written(value: Value | str | None) -> object:
    """Without what the compiler adds, which may differ between releases for the same text."""
    if isinstance(value, Constant):
        return value.value
    if isinstance(value, Expression):
        return value.path, value.cel, [(each.name, _written(each.argument)) for each in value.filters]
    if isinstance(value, MapValue):
        return {name: _written(each) for name, each in value.entries.items()}
    if isinstance(value, ListValue | Template):
        return [*map(_written, value.items if isinstance(value, ListValue) else value.parts)]
    return value


def _inside(run: Run, node: Node) -> Iterator[Node]:
    work = node.work
    direct = (
        work.nodes if isinstance(work, Group) else (work.body,) if isinstance(work, Each | Repeat) else ()
    )
    for at in direct:
        yield run.program.nodes[at]
        yield from _inside(run, run.program.nodes[at])
