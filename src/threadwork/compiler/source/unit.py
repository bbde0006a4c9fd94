"""A file that is being read: its diagnostics, its limits, and the shapes that its values must have."""

from collections.abc import Callable
from typing import Literal, TypeVar

from threadwork.compiler.diagnostics import Report
from threadwork.compiler.source.spelling import Speller
from threadwork.compiler.source.tree import Entries, Items, Scalar, Tree, is_null
from threadwork.errors import InvalidError
from threadwork.plan.signatures import Catalog

Format = Literal["steps", "graph", "plan"]

MAX_STEPS = 20_000
MAX_EDGES = 200_000

T = TypeVar("T")


class TooLargeError(Exception):
    """A limit was passed and reported. The rest of the file is not read."""


class SourceUnit:
    def __init__(self, report: Report, catalog: Catalog, format: Format) -> None:
        self.report, self.catalog, self.format = report, catalog, format
        self.error, self.warn = report.error, report.warn
        self.speller = Speller()
        self._step_count = self._edge_count = 0

    def count_step(self, offset: int) -> None:
        self._step_count += 1
        if self._step_count > MAX_STEPS:
            self.error("limit", f"a workflow may have {MAX_STEPS:,} steps at most", offset)
            raise TooLargeError

    def count_edges(self, count: int, offset: int) -> None:
        self._edge_count += count
        if self._edge_count > MAX_EDGES:
            self.error("limit", f"a workflow may have {MAX_EDGES:,} edges at most", offset)
            raise TooLargeError

    def expected(self, what: str, expected: str, tree: Tree) -> None:
        found = "a map" if isinstance(tree, Entries) else "a list"
        if isinstance(tree, Scalar):
            found = "nothing" if is_null(tree) else f"'{tree.text[:60]}'"
        self.error("invalid_value", f"{what} must be {expected}, not {found}", tree.start)

    def scalar(self, tree: Tree, what: str, expected: str = "text") -> Scalar | None:
        if isinstance(tree, Scalar) and not is_null(tree):
            return tree
        self.expected(what, expected, tree)
        return None

    def entries(self, tree: Tree | None, what: str) -> Entries | None:
        if tree is None or isinstance(tree, Entries):
            return tree
        self.expected(what, "a map", tree)
        return None

    def items(self, tree: Tree | None, what: str) -> list[Tree]:
        if isinstance(tree, Items):
            return tree.items
        if tree is not None:
            self.expected(what, "a list", tree)
        return []

    def parsed(self, scalar: Scalar, parse: Callable[[str], T]) -> T | None:
        """What a function that raises `InvalidError` makes of the text."""
        try:
            return parse(scalar.text)
        except InvalidError as error:
            self.error("invalid_value", str(error), scalar.start)
            return None
