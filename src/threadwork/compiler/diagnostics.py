"""What is wrong with a file, where, and how that is shown."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import msgspec

from threadwork.errors import InvalidError

Severity = Literal["error", "warning"]

_WINDOW_CHARACTERS = 120
_MAX_MESSAGE_CHARACTERS = 1000


class Diagnostic(msgspec.Struct, frozen=True):
    severity: Severity
    code: str
    message: str
    line: int
    """From 1."""
    column: int
    """From 1, in characters."""


class CheckError(InvalidError):
    """A file was refused. Its text is the errors, rendered."""

    def __init__(self, diagnostics: Sequence[Diagnostic], path: str, source: str) -> None:
        super().__init__(
            "\n".join(render(found, path, source) for found in diagnostics if found.severity == "error")
        )
        self.diagnostics = list(diagnostics)


class Report:
    """Collects a file's diagnostics. A place is an offset into its text."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.errors = 0
        # Keyed, because the text behind an alias is read once for each use.
        self._found: dict[tuple[int, Severity, str, str], None] = {}

    def error(self, code: str, message: str, offset: int) -> None:
        self.errors += 1
        self._found[offset, "error", code, message] = None

    def warn(self, code: str, message: str, offset: int) -> None:
        self._found[offset, "warning", code, message] = None

    def line(self, offset: int) -> int:
        return line_and_column(self.source, offset)[0]

    def diagnostics(self) -> list[Diagnostic]:
        """In file order."""
        return [
            Diagnostic(severity, code, _shorten(message), *line_and_column(self.source, offset))
            for offset, severity, code, message in sorted(self._found, key=lambda found: found[0])
        ]


def line_and_column(source: str, offset: int) -> tuple[int, int]:
    starts = _line_starts(source)
    line = bisect_right(starts, offset)
    return line, offset - starts[line - 1] + 1


def render(diagnostic: Diagnostic, path: str, source: str) -> str:
    """The diagnostic, its source line and a caret, safe to print to a terminal."""
    place = f"{path}:{diagnostic.line}:{diagnostic.column}"
    heading = _harmless(f"{place}: {diagnostic.severity} {diagnostic.code}: {diagnostic.message}")
    starts = _line_starts(source)
    if not source or diagnostic.line > len(starts):
        return heading
    start = starts[diagnostic.line - 1]
    end = starts[diagnostic.line] - 1 if diagnostic.line < len(starts) else len(source)
    caret = min(start + diagnostic.column - 1, end)
    left = max(start, min(caret - _WINDOW_CHARACTERS // 2, end - _WINDOW_CHARACTERS))
    right = min(end, left + _WINDOW_CHARACTERS)
    before = ("…" if left > start else "") + _harmless(source[left:caret])
    after = _harmless(source[caret:right]) + ("…" if right < end else "")
    number = f"{diagnostic.line:>4}"
    return f"{heading}\n{number} | {before}{after}\n{' ' * len(number)} | {' ' * _width(before)}^"


@lru_cache(maxsize=1)
def _line_starts(source: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer("\n", source))]


def _shorten(message: str) -> str:
    if len(message) <= _MAX_MESSAGE_CHARACTERS:
        return message
    half = _MAX_MESSAGE_CHARACTERS // 2
    return f"{message[:half]}…{message[-half:]}"


def _harmless(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " if each.isspace() else "\ufffd" for each in text)


def _width(text: str) -> int:
    """The columns that a terminal gives the text."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(each) else 2 if unicodedata.east_asian_width(each) in "WF" else 1
        for each in text
    )
