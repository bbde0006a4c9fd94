"""A plan, with the tables that make each decision cheap. Built once for all runs of a version."""

from threadwork.plan.graph import Group, Node
from threadwork.plan.workflow import Plan


class Program:
    __slots__ = ("caching", "entries", "incoming", "nodes", "plan", "readers", "required", "shares")

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.nodes: tuple[Node, ...] = plan.nodes
        self.shares = any(node.key is not None or node.resources or node.caches for node in plan.nodes)
        """Its runs share something with other runs."""
        self.caching = frozenset(at for at, node in enumerate(plan.nodes) if node.caches)
        self.incoming = [0] * len(plan.nodes)
        self.required: dict[int, str] = {}
        """The role of which one edge must fire, for each node that has a flow or a branch into it."""
        for node in plan.nodes:
            for edge in node.edges:
                self.incoming[edge.target] += 1
                if edge.role == "branch" or (edge.role == "flow" and edge.target not in self.required):
                    self.required[edge.target] = edge.role

        groups = {at: node.work.nodes for at, node in enumerate(plan.nodes) if isinstance(node.work, Group)}
        self.entries = {at: [n for n in nodes if not self.incoming[n]] for at, nodes in groups.items()}
        self.readers = {at: [n for n in nodes if plan.nodes[n].reads_gates] for at, nodes in groups.items()}
