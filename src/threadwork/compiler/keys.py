"""Reads a map of the format's own keys against its table.

A value that is wrong is reported and then counts as absent, so the rest of the file is still checked.
"""

from collections.abc import Mapping
from typing import Any

from threadwork.compiler.durations import parse_duration
from threadwork.compiler.source.spelling import camel_case, snake_case
from threadwork.compiler.source.tree import Entries, Items, Scalar, Tree, is_null
from threadwork.compiler.source.unit import SourceUnit
from threadwork.compiler.vocabulary import Rule, Table
from threadwork.plan.durations import format_duration

MAX_INTEGER = 2**31 - 1
_NO_SPELLINGS: Mapping[str, str] = {}


class Keys:
    __slots__ = ("_excused", "_table", "_tree", "_written", "start", "unit", "values", "what")

    def __init__(
        self,
        unit: SourceUnit,
        tree: Tree,
        table: Table,
        what: str,
        spellings: Mapping[str, str] = _NO_SPELLINGS,
    ) -> None:
        """`what` names the map in messages. `spellings` are other names for keys of the table."""
        self.unit, self._table, self.what, self.start = unit, table, what, tree.start
        self.values: dict[str, Tree] = {}
        self._written: dict[str, str] = {}
        self._excused = not isinstance(tree, Entries)
        if not isinstance(tree, Entries):
            unit.expected(what, "a map", tree)
            return
        self._tree = tree
        unknown = []
        for written, value in tree.values.items():
            name = written if written in table else snake_case(written)
            name = spellings.get(name, name)
            if name not in table:
                unknown.append(written)
            elif name in self.values and not is_null(value):
                message = f"'{written}' and '{self._written[name]}' are the same key"
                unit.error("yaml", message, tree.key_starts[written])
            elif not is_null(value):
                self.values[name], self._written[name] = value, written
        for written in unknown:
            if not written.startswith("x-"):
                self._refuse_unknown(written, spellings)
        for name, rule in table.items():
            if rule.required and name not in self.values:
                self.missing(f"'{self.spelt(name)}'")

    def _refuse_unknown(self, written: str, spellings: Mapping[str, str]) -> None:
        known = [*self._table, *(other for other, name in spellings.items() if name in self._table)]
        speller, value = self.unit.speller, self._tree.values[written]
        if (slip := speller.slip_for(snake_case(written), known)) is None:
            shown = [self.spelt(name) for name in known]
            hint = speller.hint(written, shown) or f"; its keys are {', '.join(shown)}"
        else:
            hint = f"; did you mean '{self.spelt(slip)}'?"
            # Reading it as what was meant keeps one slip from causing other errors.
            name = spellings.get(slip, slip)
            if name not in self.values and not is_null(value):
                self.values[name], self._written[name] = value, written
        if is_null(value) and " " in written:
            hint = "; inside { }, text that holds a comma needs quotes"
        self.unit.error(
            "unknown_key", f"{self.what} has no key '{written}'{hint}", self._tree.key_starts[written]
        )

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def get(self, name: str) -> Tree | None:
        return self.values.get(name)

    def requires(self, name: str) -> bool:
        return self._table[name].required

    def spelt(self, name: str) -> str:
        """As the author wrote it, or as this format's docs do."""
        return self._written.get(name) or (name if self.unit.format == "steps" else camel_case(name))

    def missing(self, wanted: str) -> None:
        if not self._excused:
            self.unit.error("missing_key", f"{self.what} needs {wanted}", self.start)

    def key_start(self, name: str) -> int:
        return self._tree.key_starts[self._written[name]]

    def refuse(self, name: str, reason: str) -> None:
        """Reports the key if it is there, and forgets it."""
        if self.values.pop(name, None) is not None:
            self.unit.error("invalid_value", f"'{self.spelt(name)}' {reason}", self.key_start(name))

    def one_of(self, *names: str) -> str | None:
        """Which of these keys is given. Exactly one must be."""
        given = sorted((name for name in names if name in self.values), key=self.key_start)
        if not given:
            self.missing(" or ".join(f"'{self.spelt(name)}'" for name in names))
        for name in given[1:]:
            self.refuse(name, f"cannot be given together with '{self.spelt(given[0])}'")
        return given[0] if given else None

    def scalar(self, name: str, expected: str = "text") -> Scalar | None:
        tree = self.values.get(name)
        if tree is None or isinstance(tree, Scalar):
            return tree
        return self.unit.scalar(tree, f"'{self.spelt(name)}'", expected)

    def text(self, name: str, default: str = "") -> str:
        scalar = self.scalar(name)
        return default if scalar is None else scalar.text

    def name(self, name: str, default: str = "") -> str:
        """Text that names something: it is not blank, and is no template."""
        if (scalar := self.scalar(name)) is None:
            return default
        if not scalar.text.strip() or "{{" in scalar.text:
            self._expected(name, "a name, written out")
            return default
        return scalar.text.strip()

    def choice(self, name: str, default: str = "") -> Any:
        if (scalar := self.scalar(name)) is None:
            return default
        choices = self._rule(name).choices
        if scalar.text in choices:
            return scalar.text
        hint = self.unit.speller.hint(scalar.text, choices)
        message = f"'{self.spelt(name)}' must be one of {', '.join(choices)}, not '{scalar.text}'{hint}"
        self.unit.error("invalid_value", message, scalar.start)
        return default

    def boolean(self, name: str, default: bool) -> bool:
        if (scalar := self.scalar(name, "true or false")) is None:
            return default
        if scalar.text.lower() not in ("true", "false"):
            self._expected(name, "true or false")
        return scalar.text.lower() == "true"

    def integer(self, name: str, default: int) -> int:
        if (tree := self.values.get(name)) is None:
            return default
        number = read_integer(self.unit, tree, f"'{self.spelt(name)}'", self._rule(name).minimum)
        return default if number is None else number

    def duration_ms(self, name: str) -> int | None:
        scalar = self.scalar(name, "a duration")
        if scalar is None or (duration_ms := self.unit.parsed(scalar, parse_duration)) is None:
            return None
        if duration_ms < (minimum_ms := self._rule(name).minimum):
            self._expected(name, f"{format_duration(minimum_ms)} or more")
        return duration_ms

    def names(self, name: str, *, at_least_one: bool = False) -> list[Scalar]:
        """One name, or a list of them."""
        if (tree := self.values.get(name)) is None:
            return []
        trees = self.items(name, at_least_one=at_least_one) if isinstance(tree, Items) else [tree]
        scalars = (
            self.unit.scalar(each, f"'{self.spelt(name)}'", "a name or a list of names") for each in trees
        )
        return [scalar for scalar in scalars if scalar is not None]

    def entries(self, name: str) -> Entries | None:
        return self.unit.entries(self.values.get(name), f"'{self.spelt(name)}'")

    def items(self, name: str, *, at_least_one: bool = False) -> list[Tree]:
        tree = self.values.get(name)
        if at_least_one and isinstance(tree, Items) and not tree.items:
            self.unit.error("invalid_value", f"'{self.spelt(name)}' must not be empty", tree.start)
        return self.unit.items(tree, f"'{self.spelt(name)}'")

    def table(self, name: str) -> "Keys | None":
        tree = self.values.get(name)
        return (
            None if tree is None else Keys(self.unit, tree, self._table[name].keys, f"'{self.spelt(name)}'")
        )

    def tables(self, name: str, what: str) -> "list[Keys]":
        rule = self._table[name]
        return [
            Keys(self.unit, tree, rule.keys, what) for tree in self.items(name, at_least_one=rule.required)
        ]

    def _rule(self, name: str) -> Rule:
        rule = self._table[name]
        assert isinstance(rule, Rule)
        return rule

    def _expected(self, name: str, expected: str) -> None:
        self.unit.expected(f"'{self.spelt(name)}'", expected, self.values[name])


def unquoted(scalar: Scalar) -> Any:
    """Its value as if it had no quotes, for where text cannot be meant."""
    return Scalar(scalar.text.strip(), True, scalar.start, scalar.end).value


def read_integer(unit: SourceUnit, tree: Tree, what: str, minimum: int) -> int | None:
    number: Any = unquoted(tree) if isinstance(tree, Scalar) else None
    if type(number) in (int, float) and minimum <= number <= MAX_INTEGER and number == int(number):
        return int(number)
    too_large = type(number) in (int, float) and number > MAX_INTEGER
    unit.expected(
        what, f"{MAX_INTEGER:,} at most" if too_large else f"a whole number, {minimum} or more", tree
    )
    return None


def peek(tree: Tree, *names: str) -> Tree | None:
    """The value of the first of these keys that a map has, for the key that decides which table applies."""
    if isinstance(tree, Entries):
        for name in names:
            if (value := tree.values.get(name)) is not None and not is_null(value):
                return value
    return None
