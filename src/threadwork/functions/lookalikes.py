"""After a change of code: the recorded call that a new one may be doing again."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from threadwork.actions import actions
from threadwork.functions.calls import PendingCall
from threadwork.plan.turns import History, RecordedCall


class Lookalikes:
    def __init__(self, history: History, unasked: set[int]) -> None:
        """`unasked` is the execution's own set, which shrinks as the function asks for recorded calls."""
        self._unasked = unasked
        self._by_trait: defaultdict[Hashable, list[int]] = defaultdict(list)
        for number in sorted(unasked.difference(history.excused), reverse=True):
            for trait in _traits(history.calls[number]):
                self._by_trait[trait].append(number)

    def find(self, call: PendingCall, *, is_repeatable: bool) -> int | None:
        """Each goes to one new call, the earliest first, but the last stands for all that follow."""
        for trait in _sought(call, is_repeatable):
            alike = self._by_trait.get(trait, [])
            while alike and alike[-1] not in self._unasked:
                alike.pop()
            if alike:
                return alike.pop() if len(alike) > 1 else alike[-1]
        return None


def _traits(call: RecordedCall) -> Iterator[Hashable]:
    yield "digest", call.digest
    yield "id", call.id
    if call.is_spent:
        yield "spent", call.action, call.subject
        yield "spent"
    if _starts_child(call.action):
        yield "child"


def _sought(call: PendingCall, is_repeatable: bool) -> Iterator[Hashable]:
    """The closest likeness first. A child's calls cannot be seen from here, so it may hold any."""
    yield "digest", call.digest
    yield "id", call.shape.id
    yield "spent", call.shape.action, call.shape.subject
    if _starts_child(call.shape.action):
        yield "spent"
    if not is_repeatable:
        yield "child"


def _starts_child(action: str) -> bool:
    return action in actions() and actions()[action].starts_child
