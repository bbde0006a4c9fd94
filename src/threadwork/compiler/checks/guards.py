"""Proves `guarded_by`: a step cannot run unless an approval was given.

Each approval that guards something has a bit. For every step, the proof finds the bits that hold on all
ways to it. Where it cannot tell, it reports the step.
"""

from collections import deque
from collections.abc import Iterable
from functools import cache, reduce
from operator import and_, or_

from threadwork.compiler.drafts import Draft, Link
from threadwork.compiler.ordering import follows, walk
from threadwork.compiler.unit import Unit

_MAX_SHOWN_STEPS = 12

Arrivals = dict[Draft, list[tuple[Draft, Link]]]


def prove_guards(unit: Unit) -> None:
    claims = []
    for step, written in unit.guarded:
        if (gate := unit.steps.get(written.text)) is None:
            unit.error("unknown_reference", unit.no_such_step(written.text), written.start)
        elif gate.gate:
            claims.append((step, gate, written.start))
        elif gate.signature is not None or gate.layout or gate.branches is not None or unit.format == "plan":
            unit.error(
                "invalid_value", f"'{gate.id}' is not an approval, so it guards nothing", written.start
            )
    # With an edge or a condition missing, the proof would fail for a reason that is already reported.
    if not claims or any(
        found.code in _SPOILING and found.severity == "error" for found in unit.report.diagnostics()
    ):
        return
    proof = _Proof({gate: 1 << bit for bit, gate in enumerate(dict.fromkeys(claim[1] for claim in claims))})
    for step, gate, start in claims:
        if reason := proof.flaw(step, gate):
            unit.error("unguarded", f"'{step.id}' can run without the approval '{gate.id}': {reason}", start)


_SPOILING = (
    "unknown_reference",
    "unknown_port",
    "invalid_expression",
    "cycle",
    "duplicate_id",
    "unreachable",
)


class _Proof:
    def __init__(self, bits: dict[Draft, int]) -> None:
        self._bits = bits
        self._arrivals: Arrivals = {}
        self._known: dict[Draft, int] = {}
        """The approvals given whenever this is reached, by what its own group shows."""
        self._certain: set[Draft] = set()
        """Steps that stand on no branch of their group."""
        self._solve, self._grants, self._inside = (
            cache(self._solve_group),
            cache(self._granted),
            cache(self._held),
        )

    def flaw(self, step: Draft, gate: Draft) -> str:
        """Why the step is not guarded, or ""."""
        around = list(step.lineage())
        if any(gate in outer.demands for outer in around):
            return ""
        for outer in around[:-1]:
            assert outer.parent is not None
            self._solve(outer.parent)
            if not (self._known.get(outer, 0) & self._bits[gate] or self._skipped_together(outer, gate)):
                continue
            leaks = (read for read in outer.reads_gates if read is gate or follows(gate, read))
            leak = next((read for read in leaks if read not in outer.demands), None)
            if leak is None:
                return ""
            return f"the 'if' of '{outer.id}' reads 'approved' of '{leak.id}', so it may run after a refusal"
        return self._explain(around, gate)

    def _mask(self, gates: Iterable[Draft]) -> int:
        return reduce(or_, (self._bits.get(gate, 0) for gate in gates), 0)

    def _held(self, draft: Draft) -> int:
        return reduce(or_, map(self._inside, draft.children), self._bits.get(draft, 0))

    def _granted(self, draft: Draft) -> int:
        """The approvals that were given, if this was reached and the steps after it are not held back."""
        if draft.condition is not None or draft.each:
            return 0
        bits = self._mask(draft.ends_on) | (self._bits.get(draft, 0) if draft.gate == "closed" else 0)
        if draft.layout == "state":
            return self._grants(draft.children[0])
        if draft.children:
            self._solve(draft)
        return reduce(or_, (self._grants(child) for child in draft.children if child in self._certain), bits)

    def _skipped_together(self, step: Draft, gate: Draft) -> bool:
        """The same `if` on both: where it skips the approval, it skips the step."""
        parent = step.parent
        if parent is None or gate.parent is not parent or parent.layout == "finally":
            return False
        # What a machine's conditions read may change from one step to the next.
        steady = list(step.lineage())[-1].layout != "network" and not (step.each or gate.each)
        same = step.condition is not None and step.condition == gate.condition
        return steady and same and gate.gate == "closed" and gate in self._certain and follows(step, gate)

    def _solve_group(self, group: Draft) -> None:
        for child in group.children:
            self._arrivals[child] = []
        for source in (*group.children, *([group] if group.layout == "network" else [])):
            for link in source.links:
                self._arrivals[link.target].append((source, link))
        if group.layout == "network":
            self._solve_network(group)
        elif group.layout != "state":
            self._solve_dag(group)

    def _passed(self, source: Draft, link: Link) -> int:
        """The approvals that were given, if this link fires."""
        group = link.target.parent
        assert group is not None
        if source is group:
            return 0
        bits = self._known[source]
        if group.layout == "network":
            # An approval that is asked for again counts only by its latest answer.
            bits = bits & ~self._inside(source) | (self._grants(source) if link.completes else 0)
        elif group.layout != "finally":
            bits |= self._grants(source)
        return bits | self._mask(link.demands)

    def _started(self, source: Draft, link: Link) -> int:
        """The approvals that were given, if this link is what starts its target."""
        on_arm = reduce(and_, (self._passed(*arm) for arm in link.arms)) if link.arms else 0
        return self._passed(source, link) | on_arm

    def _solve_dag(self, dag: Draft) -> None:
        # Steps of one region are reached together, or not at all. None is the region of the group itself.
        regions: dict[Draft, object] = {}
        for step in walk(dag.children)[0]:
            arrivals = self._arrivals[step]
            branches = [arrival for arrival in arrivals if arrival[1].role == "branch" or arrival[1].arms]
            one_of = branches or [arrival for arrival in arrivals if arrival[1].role == "flow"]
            conditions = {regions[source] for source, link in arrivals if link.role == "need"}
            if branches:
                conditions.add(frozenset((source, link.port) for source, link in branches))
            elif None not in (flows := {regions[source] for source, _ in one_of}) and flows:
                conditions.add(next(iter(flows)) if len(flows) == 1 else step)
            conditions.discard(None)
            region = regions[step] = step if len(conditions) > 1 else next(iter(conditions), None)
            if region is None:
                self._certain.add(step)
            bits = reduce(and_, (self._started(*arrival) for arrival in one_of)) if one_of else 0
            for source, link in arrivals:
                if link.role == "need" or (link.role != "branch" and regions[source] in (None, region)):
                    bits |= self._passed(source, link)
            self._known[step] = bits

    def _solve_network(self, network: Draft) -> None:
        """Starts from "all were given", and takes bits away until nothing changes."""
        order = walk(link.target for link in network.links)[0]
        self._known |= dict.fromkeys(network.children, -1)
        waiting, queued = deque(order), set(order)
        while waiting:
            node = waiting.popleft()
            queued.remove(node)
            passed = (self._passed(*arrival) for arrival in self._arrivals[node])
            bits = reduce(or_ if node.join == "all" else and_, passed)
            if bits != self._known[node]:
                self._known[node] = bits
                targets = [link.target for link in node.links if link.target not in queued]
                waiting += dict.fromkeys(targets)
                queued.update(targets)

    def _explain(self, around: list[Draft], gate: Draft) -> str:
        holders = list(gate.lineage())
        shared = next((outer for outer in around[:-1] if outer.parent in holders), None)
        if shared is None:
            return (
                "'finally' runs however the run ends" if around[-1].layout == "finally" else "it runs earlier"
            )
        path, seen = [shared], {shared}
        while len(path) < _MAX_SHOWN_STEPS:
            arrivals = self._arrivals[path[-1]]
            open_ways = [
                source for source, link in arrivals if not self._passed(source, link) & self._bits[gate]
            ]
            open_ways = [source for source in open_ways if source not in seen]
            if not open_ways or path[-1].parent in open_ways:
                break
            path.append(next((source for source in open_ways if source in holders), open_ways[0]))
            seen.add(path[-1])
        shown = " → ".join(["…"] * (len(path) == _MAX_SHOWN_STEPS) + [step.id for step in reversed(path)])
        passes = any(step in holders for step in path[1:]) or follows(shared, gate)
        return f"by the path {shown}{_weakness(holders, around) if passes else ''}"


def _weakness(holders: list[Draft], around: list[Draft]) -> str:
    """Why passing the approval is not enough."""
    for holder in holders:
        if holder in around:
            return ", because 'finally' goes on after a failure" if holder.layout == "finally" else ""
        if holder.condition is not None:
            return f", because '{holder.id}' has an 'if' and may be skipped"
        if holder.each:
            return f", because '{holder.id}' may have no items"
        if holder.gate == "continue":
            return f", because '{holder.id}' continues after a rejection"
    return ""
