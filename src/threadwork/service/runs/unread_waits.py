"""Steps that wait for another, and never read it. Each may be a chance to run the two side by side."""

from collections.abc import Iterator

from threadwork.actions import traits_of
from threadwork.plan.graph import ANY_PORT, COMPLETED, Group, Node, Route
from threadwork.plan.values import Path
from threadwork.plan.workflow import Plan
from threadwork.service.runs.reads import paths, within


def unread_waits(plan: Plan) -> Iterator[tuple[str, str]]:
    """The id of the step that waits, and of the one that it waits for."""
    nodes, reads = plan.nodes, dict[int, set[Path]]()
    for at in (at for group in nodes if isinstance(group.work, Group) for at in group.work.nodes):
        inside = [*within(nodes, at)]
        if nodes[at].hidden or any(map(_orders, inside)):
            continue
        wanted = {("steps",), *(("steps", node.id) for node in inside)}
        if nodes[at].sets_result:
            wanted.add(("result",))
        for edge in nodes[at].edges:
            if edge.role == "branch" or edge.port not in (ANY_PORT, COMPLETED) or nodes[edge.target].hidden:
                continue
            if edge.target not in reads:
                read = paths([*within(nodes, edge.target)])
                reads[edge.target] = {path[: 2 if path[0] == "steps" else 1] for path in read}
            if wanted.isdisjoint(reads[edge.target]):
                yield nodes[edge.target].id, nodes[at].id


def _orders(node: Node) -> bool:
    work = node.work
    return isinstance(work, Route) or traits_of(work).waits
