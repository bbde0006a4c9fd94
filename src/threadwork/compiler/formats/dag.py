"""Reads `nodes` and `edges`."""

from threadwork.compiler.drafts import Draft, Link
from threadwork.compiler.formats.steps import read_step
from threadwork.compiler.keys import Keys
from threadwork.compiler.unit import Unit


def read_dag(unit: Unit, keys: Keys, dag: Draft) -> list[Draft]:
    """Adds the nodes to the group, and gives them. Edges that references imply are added later."""
    nodes = [dag.add(read_step(unit, tree, dag, "dag")) for tree in keys.items("nodes", at_least_one=True)]
    by_id = {node.id: node for node in reversed(nodes)}
    for node in nodes:
        if node.branches is not None:
            _read_branches(node, by_id)
    linked = {(node, link.target) for node in nodes for link in node.links}
    for edge in keys.tables("edges", "an edge"):
        sources, targets = _named(edge, "from", by_id), _named(edge, "to", by_id)
        unit.count_edges(len(sources) * len(targets), edge.start)
        for source in sources:
            for target, start in targets.items():
                if (source, target) not in linked:
                    linked.add((source, target))
                    source.links.append(Link(target, start))
    return nodes


def _read_branches(node: Draft, by_id: dict[str, Draft]) -> None:
    assert node.keys is not None
    assert node.branches is not None
    has_default = False
    for number, branch in enumerate(node.keys.tables("branches", "a branch"), 1):
        condition = branch.scalar("condition")
        if "condition" not in branch and "to" in branch:
            if has_default:
                branch.unit.error("unreachable", "an earlier branch is already the default", branch.start)
            has_default = True
        label = " ".join(condition.text.split()) if condition else "otherwise"
        targets = _named(branch, "to", by_id)
        branch.unit.count_edges(len(targets), branch.start)
        links = [
            Link(target, start, "branch", f"branch {number}", label) for target, start in targets.items()
        ]
        node.links += links
        node.branches.append((condition, links))


def _named(keys: Keys, name: str, by_id: dict[str, Draft]) -> dict[Draft, int]:
    """The nodes that a key names, each with the place where it does."""
    unit, found = keys.unit, {}
    for id in keys.names(name, at_least_one=True):
        if id.text in by_id:
            found[by_id[id.text]] = id.start
        else:
            hint = unit.speller.hint(id.text, by_id)
            unit.error("unknown_reference", f"this DAG has no node '{id.text}'{hint}", id.start)
    return found
