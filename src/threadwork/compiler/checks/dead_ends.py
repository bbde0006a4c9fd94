"""Warns of where a network gets stuck: a join that can never fire, and a state with no way to an end.

Conditions are not looked into, so every port counts as one that may be taken.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from threadwork.compiler.drafts import Draft, Link
from threadwork.compiler.ordering import walk
from threadwork.compiler.unit import Unit

_MAX_WARNINGS = 20
"""Of each kind: finding the path of one takes a walk of the whole graph."""
_MAX_SHOWN_STEPS = 8


class _Past(NamedTuple):
    """What must have happened before an edge fires. Each port of a node that chooses has a bit."""

    taken: int = 0
    ruled_out: int = 0
    once: bool = True
    """It fires at most once in a run."""


def warn_of_endless_states(unit: Unit, network: Draft, finals: Collection[Draft]) -> None:
    """Names the first state of each such part. A machine with no final state is meant to go on for ever."""
    entry, sources = network.links[0].target, dict[Draft, list[Draft]]()
    for state in network.children:
        for link in state.links:
            sources.setdefault(link.target, []).append(state)
    settled, agenda = set(finals), [*finals]
    while agenda:
        found = [state for state in sources.get(agenda.pop(), ()) if state not in settled]
        settled.update(found)
        agenda += found
    endless = (state for state in walk([entry])[0] if finals and state not in settled)
    for state in islice(endless, _MAX_WARNINGS):
        settled.update(walk([state])[0])
        onward, seen = [state], set()
        while onward[-1].links and onward[-1] not in seen:
            seen.add(onward[-1])
            onward.append(onward[-1].links[0].target)
        path = _shown([*_path([entry], state), *onward[1:]])
        unit.warn("no_end", f"no transition leads from the state '{state.id}' to an end: {path}", state.start)


def warn_of_dead_joins(unit: Unit, network: Draft) -> None:
    if any(node.join == "all" for node in network.children):
        dead = dict(islice(_rivalled(network), _MAX_WARNINGS)) | dict(
            islice(_starved(network), _MAX_WARNINGS)
        )
        for join, cause in dead.items():
            unit.warn("dead_join", f"the join '{join.id}' can never fire: {cause}", join.start)


def _starved(network: Draft) -> Iterator[tuple[Draft, str]]:
    """Joins that are reached, and wait for an edge that only they themselves could lead to."""
    entry = network.links[0].target
    wanted = Counter(link.target for node in network.children for link in node.links)
    arrived, fired, agenda = Counter[Draft](), set[Draft](), [entry]
    while agenda:
        arrived[node := agenda.pop()] += 1
        if node not in fired and (node.join != "all" or arrived[node] >= wanted[node]):
            fired.add(node)
            agenda += (link.target for link in node.links)
    for join in islice((node for node in arrived if node not in fired), _MAX_WARNINGS):
        if loop := _path((link.target for link in join.links if link.target not in fired), join, fired):
            yield join, f"it waits for an edge that comes after it: {_shown([join, *loop])}"


def _rivalled(network: Draft) -> Iterator[tuple[Draft, str]]:
    """Joins that wait for edges behind two ports of a node which runs once, and so leaves by only one."""
    order = walk([network.links[0].target])[0]
    places = {node: place for place, node in enumerate(order)}
    looped = {link.target for node in order for link in node.links if places[link.target] <= places[node]}
    pasts = {order[0]: _Past()}
    choices: list[tuple[Draft, list[Link]]] = []
    for node in order:
        past = pasts.pop(node)
        if node.join == "all" and (both := past.taken & past.ruled_out):
            yield node, _rivalry(node, choices, past.taken, both.bit_length() - 1)
            past = _Past()
        if node in looped:
            past = _Past(once=False)
        if node.join:
            past = past._replace(once=True)
        by_port: dict[str, list[Link]] = {}
        for link in node.links:
            by_port.setdefault(link.port, []).append(link)
        ports_bits = (1 << len(by_port)) - 1 << len(choices) if past.once and len(by_port) > 1 else 0
        for links in by_port.values():
            after = past
            if ports_bits:
                own = 1 << len(choices)
                choices.append((node, links))
                after = _Past(past.taken | own, past.ruled_out | ports_bits & ~own)
            for link in links:
                pasts[link.target] = _merged(link.target, pasts.get(link.target), after)


def _rivalry(join: Draft, choices: list[tuple[Draft, list[Link]]], taken: int, bit: int) -> str:
    chooser = choices[bit][0]
    others = [other for other, (node, _) in enumerate(choices) if node is chooser and other != bit]
    others.sort(key=lambda other: not taken >> other & 1)
    paths = (
        (links[0], _path((link.target for link in links), join))
        for _, links in map(choices.__getitem__, [bit, *others])
    )
    ways = [
        f"by '{link.label or link.port}' ({_shown([chooser, *path])})"
        for link, path in islice((each for each in paths if each[1]), 2)
    ]
    return (
        f"'{chooser.id}' is left by one port, and it would have to be left both {' and '.join(sorted(ways))}"
    )


def _merged(target: Draft, earlier: _Past | None, past: _Past) -> _Past:
    if earlier is None:
        return past
    if target.join == "all":
        return _Past(earlier.taken | past.taken, earlier.ruled_out | past.ruled_out)
    exclusive = bool(past.taken & earlier.ruled_out)
    once = earlier.once and past.once and exclusive
    return _Past(earlier.taken & past.taken, earlier.ruled_out & past.ruled_out, once)


def _path(starts: Iterable[Draft], goal: Draft, avoided: Collection[Draft] = ()) -> list[Draft]:
    """A shortest one, or none."""
    came_from: dict[Draft, Draft | None] = dict.fromkeys(starts)
    agenda = deque(came_from)
    while agenda and goal not in came_from:
        for link in (node := agenda.popleft()).links:
            if link.target not in came_from and link.target not in avoided:
                came_from[link.target] = node
                agenda.append(link.target)
    path, step = [], goal if goal in came_from else None
    while step is not None:
        path.append(step)
        step = came_from[step]
    return path[::-1]


def _shown(path: list[Draft]) -> str:
    ids, half = [step.id for step in path], _MAX_SHOWN_STEPS // 2
    return " → ".join(ids if len(ids) <= _MAX_SHOWN_STEPS else [*ids[:half], "…", *ids[-half:]])
