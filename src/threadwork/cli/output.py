"""All that a command prints. Users' text never becomes markup or an escape code on the way.

A line is made of parts: text, or `(text, style)` with one of `_STYLES`. Results go to standard output with
`say`, `table` and `answer`; progress and errors go to standard error with `note`.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, Protocol, TextIO, TypeAlias

Part: TypeAlias = str | tuple[str, str]

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
# Controls but for tab and line feed, the marks that reorder text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_results: TextIO | None = None
_question: str | None = None
_log: "Callable[[str], None] | None" = None


class _Options(Protocol):
    @property
    def json(self) -> bool: ...


def safe(text: str) -> str:
    """With what a terminal would obey spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 100) -> str:
    text = " ".join(text[: limit * 4].split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def quoted(text: str) -> str:
    """With a bar before each line, so that no line of it passes for one of ours."""
    return "\n".join(f"  | {line}".rstrip() for line in safe(text).rstrip().split("\n"))


def reserve_stdout() -> None:
    """From now on, what a skill or its child process prints goes to standard error."""
    global _results
    if _results is None:
        sys.stdout.flush()
        _results = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
        os.dup2(2, 1)
        sys.stdout = sys.stderr


def say(*parts: Part) -> None:
    _write(_results or sys.stdout, parts)


def note_through(log: Callable[[str], None]) -> None:
    """From now on, standard error is the log's."""
    global _log
    _log = log


def note(*parts: Part) -> None:
    """Work goes on when nobody reads its progress."""
    if _log is not None:
        _log("".join(part if isinstance(part, str) else part[0] for part in parts))
        return
    try:
        if _question is not None:
            sys.stderr.write("\r\x1b[K" if _is_styled(sys.stderr) else "\n")
        _write(sys.stderr, parts)
        prompt(_question)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def complain(message: str) -> None:
    note(("error: ", "red"), message)


def prompt(question: str | None) -> None:
    """Leaves the question on the last line, below any note, until it is called with None."""
    global _question
    _question = question
    if question is not None:
        _write(sys.stderr, [(question, "bold"), " "], end="")


def is_on_a_screen() -> bool:
    return (_results or sys.stdout).isatty()


def shares_a_screen() -> bool:
    """Whether whoever reads the results also reads the notes."""
    return os.path.sameopenfile((_results or sys.stdout).fileno(), 2)


def answer(common: _Options, value: Any, *parts: Part) -> None:
    """The value with `--json`, and otherwise the line."""
    if common.json:
        say_json(value)
    else:
        say(*parts)


def listing(
    common: _Options, value: Sized, headings: Sequence[str], rows: Iterable[Sequence[Part]], if_none: str
) -> None:
    """The value with `--json`, and otherwise the table."""
    if common.json:
        say_json(value)
    elif len(value):
        table(headings, rows)
    else:
        note(if_none)


def say_json(value: Any) -> None:
    """Plain data and views. JSON is UTF-8 whatever the locale."""
    stream = _results or sys.stdout
    stream.buffer.write(json_text(value, indent=2).encode() + b"\n")
    stream.flush()


def json_text(value: Any, indent: int = 0) -> str:
    import msgspec

    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def table(headings: Sequence[str], rows: Iterable[Sequence[Part]], *, to_stderr: bool = False) -> None:
    """One line for each row and no borders, so that grep and awk can read it."""
    from rich.cells import cell_len

    lines = [[(heading.upper(), "dim") for heading in headings], *([*map(_cell, row)] for row in rows)]
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*lines, strict=True)]
    for line in lines:
        while line and not line[-1][0]:
            line.pop()
        parts: list[Part] = []
        for (text, style), width in zip(line, widths, strict=False):
            parts += [(text, style), " " * (width - cell_len(text) + 2)]
        (note if to_stderr else say)(*parts[:-1])


def _cell(part: Part) -> tuple[str, str]:
    text, style = (part, "") if isinstance(part, str) else part
    return safe(text).replace("\n", " ").replace("\t", " "), style


def _is_styled(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _write(stream: TextIO, parts: Iterable[Part], end: str = "\n") -> None:
    coloured, pieces = _is_styled(stream), []
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        pieces.append(f"\x1b[{_STYLES[style]}m{safe(text)}\x1b[0m" if coloured and style else safe(text))
    stream.write("".join(pieces) + end)
    stream.flush()
