"""One file's compilation: what every part of the compiler shares."""

from collections.abc import Callable
from typing import Literal, TypeVar

from threadwork.compiler.diagnostics import Report
from threadwork.compiler.drafts import Draft
from threadwork.compiler.source.spelling import NearNames, Speller
from threadwork.compiler.source.tree import Entries, Items, Scalar, Tree, is_null
from threadwork.compiler.vocabulary import Table
from threadwork.errors import InvalidError
from threadwork.plan.graph import Node
from threadwork.plan.signatures import Catalog
from threadwork.plan.values import Path

Format = Literal["steps", "graph", "plan"]

MAX_STEPS = 20_000
MAX_EDGES = 200_000
_MIN_NEAR_ID_CHARACTERS = 5

T = TypeVar("T")


class TooLargeError(Exception):
    """A limit was passed and reported. The rest of the file is not read."""


class Unit:
    def __init__(self, report: Report, catalog: Catalog, format: Format) -> None:
        self.report, self.catalog, self.format = report, catalog, format
        self.error, self.warn = report.error, report.warn
        self.speller = Speller()
        self.folded_members = {name.lstrip("@").casefold() for name in catalog.members or ()}
        self.step_tables: dict[tuple[str, str], Table] = {}
        self.steps: dict[str, Draft] = {}
        self.guarded: list[tuple[Draft, Scalar]] = []
        """Each step that has `guarded_by`, with that key's value."""
        self.nodes: dict[int, Node] = {}
        self.events: set[str | None] = set()
        """None stands for a name that is computed."""
        self.reads: list[Path] = []
        """What the expressions compiled so far read."""
        self._positions = self._step_count = self._edge_count = 0
        self._near_ids: NearNames | None = None

    def reserve(self) -> int:
        """A position in the plan's table. A node takes it before those inside it take theirs."""
        self._positions += 1
        return self._positions - 1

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

    def declare(self, step: Draft) -> None:
        first = self.steps.setdefault(step.id, step)
        if first is step or ((first.unnamed or step.unnamed) and first.subject == step.subject != ""):
            return
        line = self.report.line(first.start)
        self.error("duplicate_id", f"the id '{step.id}' is taken by the step on line {line}", step.start)

    def id_near(self, word: str) -> str | None:
        """Call it once every step is declared."""
        if self._near_ids is None:
            self._near_ids = NearNames(id for id in self.steps if len(id) >= _MIN_NEAR_ID_CHARACTERS)
        return self._near_ids.find(word)

    def no_such_step(self, id: str) -> str:
        noun = "step" if self.format == "steps" else "node"
        return f"there is no {noun} '{id}'{self.speller.hint(id, self.steps)}"

    def expected(self, what: str, expected: str, tree: Tree) -> None:
        found = "a map" if isinstance(tree, Entries) else "a list"
        if isinstance(tree, Scalar):
            found = "nothing" if is_null(tree) else f"'{tree.text[:60]}'"
        self.error("invalid_value", f"{what} must be {expected}, not {found}", tree.start)

    def warn_of_channel(self, name: str, offset: int) -> None:
        key = " ".join(name.split()).lstrip("# ").casefold()
        if (known := self.catalog.channels) is not None and key not in map(str.casefold, known):
            self.warn(
                "unknown_reference", f"there is no channel '{name}'{self.speller.hint(key, known)}", offset
            )

    def require_queue(self, name: str, offset: int) -> None:
        if name and (known := self.catalog.queues) is not None and name not in known:
            hint = self.speller.hint(name, known)
            self.error("unknown_reference", f"the configuration has no queue '{name}'{hint}", offset)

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
