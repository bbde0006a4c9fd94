"""The arms of a DAG's conditions: which edges rejoin a node that branches point to, and which cannot matter.

An arm is one branch of one condition, with the nodes that it leads to. Each arm has a bit.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from threadwork.compiler.drafts import Draft, Link
from threadwork.compiler.ordering import follows, walk
from threadwork.compiler.unit import Unit

_Arrival = tuple[Draft, Link]


class _Standing(NamedTuple):
    """Of a node that runs, or of an edge that fires."""

    within: int = 0
    """The arms that lead to it."""
    taken: int = 0
    """Those that must have been taken."""
    ruled_out: int = 0
    """Those that cannot have been."""


def join_arms(unit: Unit, dag: Draft) -> None:
    """Sets `Link.arms`, once the DAG has all its links."""
    if not dag.cyclic and any(node.branches for node in dag.children):
        _Arms(unit, dag).join()


class _Arms:
    def __init__(self, unit: Unit, dag: Draft) -> None:
        self._unit, self._order = unit, walk(dag.children)[0]
        self._arrivals: dict[Draft, list[_Arrival]] = defaultdict(list)
        self._arms: list[_Arrival] = []
        self._numbers: dict[tuple[Draft, str], int] = {}
        self._of_condition: dict[Draft, int] = defaultdict(int)
        self._standings: dict[Draft, _Standing] = {}
        for node in dag.children:
            for link in node.links:
                self._arrivals[link.target].append((node, link))
                if link.role == "branch" and (node, link.port) not in self._numbers:
                    self._numbers[node, link.port] = len(self._arms)
                    self._of_condition[node] |= 1 << len(self._arms)
                    self._arms.append((node, link))

    def join(self) -> None:
        for node in self._order:
            branches, flows, needs = (
                [arrival for arrival in self._arrivals[node] if arrival[1].role == role]
                for role in ("branch", "flow", "need")
            )
            if branches:
                ways = self._rejoin(branches, flows)
            else:
                ways = [self._standings[source] for source, _ in flows]
            needed = [self._standings[source] for source, _ in needs]
            self._standings[node] = _combined([_combined(ways, and_), *needed] if ways else needed, or_)

    def _rejoin(self, branches: list[_Arrival], flows: list[_Arrival]) -> list[_Standing]:
        """The ways by which a node that these branches point to may come to run."""
        ways, others = [], 0
        for condition, link in branches:
            bit, all_bits = 1 << self._numbers[condition, link.port], self._of_condition[condition]
            ways.append(_combined([self._standings[condition], _Standing(bit, bit, all_bits ^ bit)], or_))
            others |= all_bits
        for condition, link in branches:
            others &= ~(1 << self._numbers[condition, link.port])
        for source, link in flows:
            if shared := self._standings[source].within & others:
                self._unit.count_edges(shared.bit_count() - 1, link.start)
                link.arms = tuple(self._arms[number] for number in _numbers_in(shared))
                ways.append(self._standings[source])
        for source, link in flows:
            if not link.arms:
                self._warn_if_idle(source, link, branches[0][0], ways)
        return ways

    def _warn_if_idle(self, source: Draft, link: Link, condition: Draft, ways: list[_Standing]) -> None:
        ruled_out, target = self._standings[source].ruled_out, link.target.id
        if ruled_out and all(way.taken & ruled_out for way in ways):
            reason = f"'{source.id}' and '{target}' never both run"
        elif follows(condition, source):
            reason = f"'{condition.id}' follows '{source.id}' anyway"
        else:
            return
        message = (
            f"this edge can never matter: only the arms of '{condition.id}' can start '{target}',"
            f" and {reason}"
        )
        self._unit.warn("idle_edge", message, link.start)


def _combined(standings: list[_Standing], certainty: Callable[[int, int], int]) -> _Standing:
    """`certainty` is `and_` where one of these is enough, and `or_` where all must hold."""
    if len(standings) <= 1:
        return standings[0] if standings else _Standing()
    within, taken, ruled_out = zip(*standings, strict=True)
    return _Standing(reduce(or_, within), reduce(certainty, taken), reduce(certainty, ruled_out))


def _numbers_in(bits: int) -> Iterator[int]:
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest
