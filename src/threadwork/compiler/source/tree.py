"""A file's values, each with its place. A place is an offset into the file's text."""

import math
import re
from typing import Any, TypeAlias

import msgspec

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)
_MAX_NUMBER_CHARACTERS = 400


class Scalar(msgspec.Struct, gc=False):
    text: str
    bare: bool
    """Written without quotes, so that it may mean a number, a boolean or null."""
    start: int
    end: int
    typed: bool = False
    """The file itself says what it is: it is JSON, or has a tag such as `!!float`."""

    @property
    def value(self) -> str | int | float | bool | None:
        """By YAML 1.2's core schema. A number that JSON cannot hold (`.inf`, `1e999`) stays text."""
        text = self.text
        if not self.bare:
            return text
        if text in _WORDS:
            return _WORDS[text]
        if len(text) > _MAX_NUMBER_CHARACTERS or not (number := _NUMBER.fullmatch(text)):
            return text
        if number.lastgroup:
            return int(text, 10 if number.lastgroup == "decimal" else 0)
        return float(text) if math.isfinite(float(text)) else text


class Items(msgspec.Struct, gc=False):
    items: "list[Tree]"
    start: int


class Entries(msgspec.Struct, gc=False):
    values: "dict[str, Tree]"
    """A key is always its text as written."""
    key_starts: dict[str, int]
    start: int


Tree: TypeAlias = Scalar | Items | Entries


def is_null(tree: Tree) -> bool:
    return type(tree) is Scalar and tree.bare and _WORDS.get(tree.text, True) is None


def plain(tree: Tree) -> Any:
    """The tree as JSON's values."""
    if isinstance(tree, Scalar):
        return tree.value
    if isinstance(tree, Items):
        return [plain(item) for item in tree.items]
    return {key: plain(value) for key, value in tree.values.items()}


def offset_within(scalar: Scalar, source: str, offset: int) -> int:
    """The place in the file of a character of the scalar's text, through quotes, escapes and folding."""
    written = source[scalar.start : scalar.end]
    at = properties.end() if (properties := re.match(r"(?:[&!]\S*\s+)+", written)) else 0
    style = written[at : at + 1]
    if style in ("|", ">"):
        at = written.find("\n", at) + 1
    elif style in ("'", '"'):
        at += 1
    # Folding changes only white space, so the other characters pair off in order.
    remaining = sum(not character.isspace() for character in scalar.text[:offset])
    last = at
    for unit in re.compile(_UNITS.get(style, r"\S")).finditer(written, at):
        if style == '"' and _BLANK_ESCAPE.fullmatch(unit[0]):
            continue
        if not remaining:
            return scalar.start + unit.start()
        remaining, last = remaining - 1, unit.end()
    return scalar.start + last


_UNITS = {
    "'": r"''|\S",
    '"': r"\\u[dD][89abAB]..\\u....|\\x..|\\u....|\\U........|\\[\s\S]|\S",
}
_BLANK_ESCAPE = re.compile(r"\\[\sntrfvNLP_]")
