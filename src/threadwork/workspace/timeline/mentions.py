"""Whom a text wakes.

A text comes as pieces, `[origin, text]`. The origin is `author` for the author's own words, `value` for
substituted text, and `member` for a substituted name, id or public key that was declared to be a member.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from threadwork.workspace.keys import hex_pubkey
from threadwork.workspace.members import Member
from threadwork.workspace.names import MAX_NAME_CHARACTERS, first_word, fold, joins_word, name_key

Pieces: TypeAlias = Sequence[Sequence[str]]

# No name holds a control character, so these two can stand in for what is not the author's prose.
_GAP = "\x00"
_MEMBER = "\x01"

_LONGEST_KEY = 3 * MAX_NAME_CHARACTERS
"""Folding a character gives three at most."""

_FENCE = re.compile(r"[ \t>]*+(`{3,}+(?=[^`]*+$)|~{3,}+)")
_BLANK_LINE = re.compile(r"\n[ \t\r]*+\n")
_BACKTICKS = re.compile("(`+)")
_URL = re.compile(r"https?://[\x00!#-'*-;=?-~]*")
_JOINER = re.compile(r"_+|[.-]|")


def mentioned(pieces: Pieces, members: Iterable[Member]) -> list[Member]:
    """Those of these members that the text wakes, each once, in the order of the text."""
    by_key: dict[str, dict[str, Member]] = defaultdict(dict)
    name_lengths: dict[str, set[int]] = defaultdict(set)
    for member in members:
        name = fold(member.name)
        name_lengths[first_word(name)].add(len(name))
        for key in (name, member.id, member.pubkey):
            by_key[key][member.id] = member

    woken: dict[str, Member] = {}
    for text in _after_at_signs(pieces):
        if text.startswith(_MEMBER):
            key = name_key(pieces[int(text[1 : text.index(_GAP)])][1], "@")
            key = hex_pubkey(key) or key
        else:
            lengths = sorted(name_lengths.get(first_word(text), ()), reverse=True)
            key = next((text[:end] for end in lengths if text[:end] in by_key and _ends_name(text, end)), "")
        if len(named := by_key.get(key, {})) == 1:
            woken |= named
    return list(woken.values())


def spans(text: str, names: Iterable[str]) -> Iterator[tuple[int, int]]:
    """Where a line of prose mentions one of these names, with the `@`."""
    keys = sorted(map(fold, names), key=len, reverse=True)
    for sign in re.finditer("@", text):
        if joins_word(text[sign.start() - 1 : sign.start()]):
            continue
        rest = text[sign.end() : sign.end() + _LONGEST_KEY + 8]
        folded = fold(rest)
        if key := next((key for key in keys if folded.startswith(key) and _ends_name(folded, len(key))), ""):
            # Folding may change a length.
            end = next((end for end in range(len(rest) + 1) if fold(rest[:end]) == key), len(key))
            yield sign.start(), sign.end() + end


def first_words(pieces: Pieces) -> set[str]:
    """How a name must start for the author's text to mention it."""
    return {first_word(text) for text in _after_at_signs(pieces)}


def member_pieces(pieces: Pieces) -> list[int]:
    """The positions of the `member` pieces that stand right after the author's `@`."""
    return [
        index
        for index in range(1, len(pieces))
        if pieces[index][0] == "member"
        and pieces[index - 1][0] == "author"
        and pieces[index - 1][1][-1:] == "@"
    ]


def _after_at_signs(pieces: Pieces) -> Iterator[str]:
    """The folded text after each `@` that can start a mention, as far as a name and its end can reach."""
    prose = _URL.sub(_GAP, fold(_without_code(_authored(pieces))))
    for sign in re.finditer(r"(?<!_)_*+@(?![@\s])", prose):
        if not joins_word(prose[sign.start() - 1 : sign.start()]):
            yield prose[sign.end() : sign.end() + _LONGEST_KEY + 8]


def _ends_name(text: str, end: int) -> bool:
    """False where the word goes on, as `ana` does in `anabel` and `ana-bot`."""
    joiner = _JOINER.match(text, end)
    assert joiner is not None
    return not (joins_word(text[end - 1 : end]) and joins_word(text[joiner.end() : joiner.end() + 1]))


def _authored(pieces: Pieces) -> str:
    declared = set(member_pieces(pieces))
    parts = []
    for index, (origin, text) in enumerate(pieces):
        if origin == "author":
            parts.append(text.replace(_MEMBER, _GAP))
        elif index in declared:
            parts.append(f"{_MEMBER}{index}{_GAP}")
        else:
            # `{{ user }}@Example` is an address, as it would be with the user written out.
            parts.append(_GAP + "x" if joins_word(text[-1:]) else _GAP)
    return "".join(parts)


def _without_code(text: str) -> str:
    lines = []
    fence = None
    for line in text.split("\n"):
        if fence:
            # Markdown wants the closing fence on a line of its own; in chat it often ends the last line.
            fence = None if line.rstrip().endswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
            lines.append("")
        else:
            lines.append(line)
    return "\n".join(map(_without_code_spans, _BLANK_LINE.split("\n".join(lines))))


def _without_code_spans(paragraph: str) -> str:
    """A span runs from some backticks to the next run of as many. Backticks with no such run are text."""
    parts = _BACKTICKS.split(paragraph)
    last_of_its_length = {parts[index]: index for index in range(1, len(parts), 2)}
    kept = []
    index = 0
    while index < len(parts):
        if index % 2 and index < last_of_its_length[parts[index]]:
            index = parts.index(parts[index], index + 1)
            kept.append(_GAP)
        else:
            kept.append(parts[index])
        index += 1
    return "".join(kept)
