"""Which steps follow which. Nothing here recurses along edges, so a chain may be any length."""

from collections.abc import Iterable

from threadwork.compiler.drafts import Draft, Link, siblings_around
from threadwork.compiler.unit import Unit

_MAX_SHOWN_STEPS = 8


def walk(starts: Iterable[Draft]) -> tuple[list[Draft], list[tuple[Link, str]]]:
    """What can be reached, each before those that it leads to; and the links that close a cycle, with it."""
    depths: dict[Draft, int | None] = {}
    finished: list[Draft] = []
    cycles: list[tuple[Link, str]] = []
    for start in starts:
        if start in depths:
            continue
        depths[start], path, taken = 0, [start], [0]
        while path:
            links = path[-1].links
            if taken[-1] == len(links):
                depths[path[-1]] = None
                finished.append(path.pop())
                taken.pop()
                continue
            link = links[taken[-1]]
            taken[-1] += 1
            if link.target not in depths:
                depths[link.target] = len(path)
                path.append(link.target)
                taken.append(0)
            elif (depth := depths[link.target]) is not None:
                shown = [step.id for step in path[depth : depth + _MAX_SHOWN_STEPS]]
                if len(path) - depth > _MAX_SHOWN_STEPS:
                    shown[-2:] = "…", path[-1].id
                cycles.append((link, " → ".join([*shown, link.target.id])))
    return finished[::-1], cycles


def refuse_cycles(unit: Unit, group: Draft) -> None:
    reported = set()
    for link, path in walk(group.children)[1]:
        group.cyclic = True
        if link.target not in reported:
            reported.add(link.target)
            unit.error("cycle", f"these wait for each other, so none can start: {path}", link.start)


def refuse_unreachable(unit: Unit, network: Draft, entry: Draft, noun: str) -> None:
    """Reports the first of each part that nothing leads to."""
    reached = set(walk([entry])[0])
    for draft in walk(network.children)[0]:
        if draft not in reached:
            unit.error(
                "unreachable", f"nothing leads from '{entry.id}' to the {noun} '{draft.id}'", draft.start
            )
        if draft not in reached or draft.links:
            reached.update(link.target for link in draft.links)


def follows(later: Draft, earlier: Draft) -> bool:
    """Whether edges order these two, or the groups that they stand in."""
    pair = siblings_around(later, earlier)
    if pair is None or (group := pair[0].parent) is None:
        return False
    if group.before is None:
        group.before = _predecessors(group)
    return bool(group.before[pair[0]][1] >> group.before[pair[1]][0] & 1)


def _predecessors(group: Draft) -> dict[Draft, tuple[int, int]]:
    order = walk(group.children)[0]
    bits = dict.fromkeys(order, 0)
    for number, step in enumerate(order):
        if step.links:
            passed = bits[step] | 1 << number
            for link in step.links:
                # Sharing the integer keeps a wide fan-out from copying it.
                bits[link.target] = bits[link.target] | passed if bits[link.target] else passed
    return {step: (number, bits[step]) for number, step in enumerate(order)}
