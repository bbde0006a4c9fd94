"""The way that a run has taken through its states, counted from its journal."""

from collections import Counter
from collections.abc import Iterable

from threadwork.core import records as r


class Journey:
    """Nodes are named by their positions in the plan."""

    def __init__(self, records: Iterable[r.Record] = ()) -> None:
        self.visits = Counter[int]()
        self.taken = Counter[tuple[int, int]]()
        """By state and the transition's index."""
        self.last_taken: dict[int, int] = {}
        self.latest: dict[int, str] = {}
        """How the latest activation ended, of each node that stands in no loop."""
        nodes: list[int] = []
        looped: set[int] = set()
        for record in records:
            if type(record) is r.StepOpened:
                nodes.append(record.node)
                self.visits[record.node] += 1
                if record.index is not None or record.parent in looped:
                    looped.add(record.step)
                self.latest.pop(record.node, None)
            elif type(record) is r.StepFinished and record.step not in looped:
                self.latest[nodes[record.step]] = record.status
            elif type(record) is r.TransitionTaken:
                self.taken[nodes[record.step], record.index] += 1
                self.last_taken[nodes[record.step]] = record.index
