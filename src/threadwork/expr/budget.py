"""The bound on what one evaluation may cost. It counts work, not time, so a replay meets the same bound."""

STEP = 128
"""The cost of one operation or one item; a character that is made or read costs 1."""
LIMIT = 2**28
"""About two million operations: twenty for each of the 100,000 items that `for_each` takes."""
_REPORT = 32 * STEP
"""How much is spent between two reports to a `Metered` scope."""


class OverBudgetError(Exception):
    """Not an `EvaluationError`, which `||`, `exists` and `default` may pass over and carry on."""


class Metered:
    """A scope that is told what an evaluation spends, while that goes on."""

    __slots__ = ()

    def charge(self, cost: int) -> None:
        raise NotImplementedError


class Budget:
    __slots__ = ("_left", "_report_at", "_scope", "_used")

    def __init__(self, scope: object = None, limit: int | None = None) -> None:
        self._scope, self._left = scope, limit or LIMIT
        self._report_at = self._left - _REPORT
        self._used: set[str] | None = None

    def is_first_use(self, name: str) -> bool:
        """For what is prepared once and then used many times."""
        if self._used is None:
            self._used = set()
        is_first = name not in self._used
        self._used.add(name)
        return is_first

    def spend(self, cost: int) -> None:
        self._left -= cost
        if self._left < self._report_at:
            if self._left < 0:
                raise OverBudgetError
            unreported, self._report_at = self._report_at + _REPORT - self._left, max(0, self._left - _REPORT)
            if isinstance(self._scope, Metered):
                self._scope.charge(unreported)
