"""Walks an expression's tree, reading from the scope only what the walk reaches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from threadwork.expr import library
from threadwork.expr.budget import STEP, Budget
from threadwork.expr.data import BooleanKey, EvaluationError, MissingError, TypeName, kind_of
from threadwork.expr.functions import invoke
from threadwork.expr.operators import apply, as_key, in_range
from threadwork.expr.paths import ABSENT, follow, select, settled
from threadwork.expr.syntax.tree import Node, write_path


class Interpreter:
    __slots__ = ("_budget", "_paths", "_scope", "_variables")

    def __init__(self, scope: Mapping[str, Any], budget: Budget) -> None:
        self._scope, self._budget = scope, budget
        self._variables: dict[int, Any] = {}
        self._paths: dict[Any, Any] = {}

    def value(self, node: Node) -> Any:
        self._budget.spend(STEP)
        return _RULES[node.kind](self, node)

    def _place(self, node: Node) -> Any:
        """The value, left lazy or `ABSENT`, so that a field of it can be read without the rest."""
        if node.kind == "path":
            return follow(node.value, self._scope)
        if node.kind not in ("field", "index"):
            return self.value(node)
        self._budget.spend(STEP)
        owner = node.children[0]
        place = self._place(owner)
        if place is ABSENT:
            return ABSENT
        key = node.text if node.kind == "field" else as_key(self.value(node.children[1]))
        try:
            return select(place, key)
        except MissingError as error:
            raise MissingError(
                f"{write_path(owner.value) if owner.kind == 'path' else 'a value'} {error}"
            ) from None

    def _path(self, node: Node) -> Any:
        # Inside a macro, a lazy value would otherwise be put together again for each item.
        if node.value not in self._paths:
            self._paths[node.value] = settled(follow(node.value, self._scope))
        return self._paths[node.value]

    def _has(self, node: Node) -> bool:
        try:
            return self._place(node.children[0]) is not ABSENT
        except MissingError:
            self._require_fields(node.children[0])
            return False

    def _require_fields(self, field: Node) -> None:
        """What is missing or null has no fields. CEL lets nothing else but an object be asked for one."""
        with suppress(MissingError):
            if field.kind == "path":
                owner = follow(field.value[:-1], self._scope)
            else:
                owner = self._place(field.children[0])
            if owner is not None and not isinstance(owner, Mapping):
                raise EvaluationError(f"has() needs a field of an object, not of {kind_of(owner)}")

    def _call(self, node: Node) -> Any:
        arguments = [self.value(child) for child in node.children]
        return invoke(node.text, node.kind == "method", arguments, self._budget)

    def _unary(self, node: Node) -> Any:
        if node.text == "!":
            return not self._truth(node.children[0], "'!'")
        value = self.value(node.children[0])
        if type(value) in (int, float):
            return in_range(-value)
        return library.call("-{}", "'-'", (value,), self._budget)

    def _chain(self, node: Node) -> Any:
        if node.text in ("&&", "||"):
            return self._decide(node.children, node.text == "||", f"'{node.text}'")
        value = self.value(node.children[0])
        for sign, child in zip(node.value, node.children[1:], strict=True):
            value = apply(sign, value, self.value(child), self._budget)
        return value

    def _choice(self, node: Node) -> Any:
        condition, chosen, otherwise = node.children
        return self.value(chosen if self._truth(condition, "'?'") else otherwise)

    def _map(self, node: Node) -> dict[Any, Any]:
        entries = {}
        for key_node, item in zip(node.children[::2], node.children[1::2], strict=True):
            if (key := as_key(self.value(key_node))) in entries:
                raise EvaluationError("an object is given the same key twice")
            if isinstance(key, float):
                raise EvaluationError("a decimal cannot be the key of an object")
            entries[key] = self.value(item)
        return entries

    def _macro(self, node: Node) -> Any:
        name, first, last = f"{node.text}()", node.children[1], node.children[-1]
        items = self._bind_each(node)
        match node.text:
            case "all" | "exists":
                return self._decide((first for _ in items), node.text == "exists", name)
            case "exists_one":
                return sum(self._truth(first, name) for _ in items) == 1
            case "filter":
                return [item for item in items if self._truth(first, name)]
        return [self.value(last) for _ in items if first is last or self._truth(first, name)]

    def _bind_each(self, macro: Node) -> Iterator[Any]:
        items = self.value(macro.children[0])
        if isinstance(items, dict):
            # Sorted, because the order of an object's keys is no part of its meaning.
            self._budget.spend(STEP * len(items))
            keys = (key.value if isinstance(key, BooleanKey) else key for key in items)
            items = sorted(keys, key=lambda key: (isinstance(key, str), key, isinstance(key, bool)))
        elif not isinstance(items, list):
            raise EvaluationError(f"{macro.text}() needs a list or an object, not {kind_of(items)}")
        for item in items:
            self._variables[macro.value] = item
            yield item

    def _decide(self, operands: Iterable[Node], decisive: bool, name: str) -> bool:
        """In CEL, an operand that settles the answer wins over an error, whichever of them comes first."""
        first_error = None
        for operand in operands:
            try:
                if self._truth(operand, name) is decisive:
                    return decisive
            except EvaluationError as error:
                self._budget.spend(4 * STEP)
                first_error = first_error or error
        if first_error is not None:
            raise first_error
        return not decisive

    def _truth(self, node: Node, name: str) -> bool:
        value = self.value(node)
        if not isinstance(value, bool):
            raise EvaluationError(f"{name} needs true or false, not {kind_of(value)}")
        return value


_RULES: dict[str, Callable[[Interpreter, Node], Any]] = {
    "literal": lambda _, node: node.value,
    "type": lambda _, node: TypeName(node.text),
    "path": Interpreter._path,
    "variable": lambda self, node: self._variables[node.value],
    "field": lambda self, node: settled(self._place(node)),
    "index": lambda self, node: settled(self._place(node)),
    "has": Interpreter._has,
    "call": Interpreter._call,
    "method": Interpreter._call,
    "macro": Interpreter._macro,
    "unary": Interpreter._unary,
    "chain": Interpreter._chain,
    "choice": Interpreter._choice,
    "list": lambda self, node: [self.value(child) for child in node.children],
    "map": Interpreter._map,
}
