"""Shapes that recur in a scenario file."""

from collections.abc import Iterator

from threadwork.compiler.keys import Keys
from threadwork.compiler.source.tree import Entries, Items, Scalar, Tree
from threadwork.compiler.source.unit import SourceUnit


def named(entries: Entries | None) -> Iterator[tuple[Scalar, Tree]]:
    """A map whose keys the author chose, each key with its place."""
    if entries is not None:
        for name, tree in entries.values.items():
            start = entries.key_starts[name]
            yield Scalar(name, False, start, start + len(name)), tree


def scalars(unit: SourceUnit, tree: Tree, what: str) -> list[Scalar]:
    """One text, or a list of them."""
    found = (unit.scalar(each, what) for each in (tree.items if isinstance(tree, Items) else [tree]))
    return [each for each in found if each is not None]


def texts(keys: Keys, key: str) -> dict[str, str]:
    """A map of texts."""
    found = ((name, keys.unit.scalar(tree, f"'{name.text}'")) for name, tree in named(keys.entries(key)))
    return {name.text: value.text for name, value in found if value is not None}
