"""Puts a tree together as a parser meets its parts, and holds it within the limits."""

import msgspec

from threadwork.compiler.diagnostics import Report
from threadwork.compiler.source.tree import Entries, Items, Scalar, Tree, is_null
from threadwork.errors import did_you_mean

MAX_DEPTH = 64
MAX_ALIASED_SIZE = 4 * 1024 * 1024
"""What aliases may add to a file, in all. A value counts as its characters and `_VALUE_SIZE` more."""
_VALUE_SIZE = 8


class MalformedError(Exception):
    """The rest of the file cannot be read."""

    def __init__(self, message: str, offset: int, code: str = "yaml") -> None:
        super().__init__(message)
        self.offset, self.code = offset, code


class _Open(msgspec.Struct, gc=False):
    """A list or a map whose end has not come yet."""

    tree: Items | Entries
    anchor: str | None
    size_before: int
    height: int = 1
    key: Scalar | None = None
    merged: list[Entries] = []


class TreeBuilder:
    def __init__(self, report: Report) -> None:
        self.root: Tree = Scalar("", True, 0, 0)
        self._report = report
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Tree, int, int]] = {}
        """Each anchor's value, with its size and its height."""
        self._size = self._aliased_size = 0

    def scalar(self, scalar: Scalar, anchor: str | None) -> None:
        size = len(scalar.text) + _VALUE_SIZE
        self._size += size
        if anchor is not None:
            self._anchors[anchor] = scalar, size, 0
        self._add(scalar, 0)

    def open(self, tree: Items | Entries, anchor: str | None) -> None:
        self._check_depth(1, tree.start)
        self._open.append(_Open(tree, anchor, self._size))
        self._size += _VALUE_SIZE

    def close(self) -> None:
        closed = self._open.pop()
        for merged in closed.merged:
            assert isinstance(closed.tree, Entries)
            for key, value in merged.values.items():
                closed.tree.values.setdefault(key, value)
                closed.tree.key_starts.setdefault(key, merged.key_starts[key])
        if closed.anchor is not None:
            self._anchors[closed.anchor] = closed.tree, self._size - closed.size_before, closed.height
        self._add(closed.tree, closed.height)

    def alias(self, anchor: str, start: int) -> None:
        if anchor not in self._anchors:
            hint = did_you_mean(anchor, self._anchors) or "; text that starts with '*' needs quotes"
            raise MalformedError(f"no anchor '&{anchor}' ends before this alias{hint}", start)
        tree, size, height = self._anchors[anchor]
        self._size += size
        self._aliased_size += size
        if self._aliased_size > MAX_ALIASED_SIZE:
            raise MalformedError("aliases may add 4 MiB to a file at most", start, "limit")
        self._check_depth(height, start)
        self._add(tree, height)

    def _check_depth(self, height: int, start: int) -> None:
        if len(self._open) + height > MAX_DEPTH:
            raise MalformedError(f"lists and maps may nest {MAX_DEPTH} deep at most", start, "limit")

    def _add(self, tree: Tree, height: int) -> None:
        if not self._open:
            self._set_root(tree)
            return
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        if isinstance(parent.tree, Items):
            parent.tree.items.append(tree)
        elif (key := parent.key) is None:
            parent.key = tree if isinstance(tree, Scalar) else self._refuse_key(parent.tree, tree)
        else:
            parent.key = None
            if key.text == "<<" and key.bare:
                parent.merged += self._maps_to_merge(tree)
            elif key.text in parent.tree.values:
                first = self._report.line(parent.tree.key_starts[key.text])
                self._report.error("yaml", f"duplicate key '{key.text}' (first on line {first})", key.start)
            else:
                parent.tree.values[key.text] = tree
                parent.tree.key_starts[key.text] = key.start

    def _set_root(self, tree: Tree) -> None:
        if is_null(self.root):
            self.root = tree
        elif not is_null(tree):
            raise MalformedError("a file holds one document, and a second starts here", tree.start)

    def _refuse_key(self, parent: Entries, key: Tree) -> Scalar:
        if self._report.source.startswith("{{", parent.start):
            raise MalformedError("a value that starts with '{{' needs quotes", parent.start)
        raise MalformedError("a key must be text", key.start)

    def _maps_to_merge(self, tree: Tree) -> list[Entries]:
        sources = tree.items if isinstance(tree, Items) else [tree]
        maps = [source for source in sources if isinstance(source, Entries)]
        if len(maps) < len(sources):
            raise MalformedError("'<<' merges a map, or a list of maps", tree.start)
        return maps
