"""Which name an author meant."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from threadwork.errors import did_you_mean

_HUMP = re.compile(r"(?<=[a-z0-9])[A-Z]")
_MAX_COMPARISONS = 50_000
_MAX_NAME_CHARACTERS = 100
_SLIP_RATIO = 0.75


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    return _HUMP.sub(lambda hump: "_" + hump[0].lower(), key)


def camel_case(key: str) -> str:
    return re.sub(r"_([a-z])", lambda word: word[1].upper(), key)


class Speller:
    """Suggests names for one file. Its effort is bounded, so that thousands of errors stay cheap."""

    def __init__(self) -> None:
        self._comparisons = 0

    def hint(self, name: str, known: Collection[str]) -> str:
        """The end of a message, or ""."""
        return did_you_mean(name, known) if self.can_afford(name, known) else ""

    def slip_for(self, name: str, known: Collection[str]) -> str | None:
        """The known name that this is so near to that it surely meant it."""
        from difflib import get_close_matches

        if not self.can_afford(name, known):
            return None
        return next(iter(get_close_matches(name.lower(), known, 1, _SLIP_RATIO)), None)

    def can_afford(self, name: str, known: Collection[str]) -> bool:
        if len(name) > _MAX_NAME_CHARACTERS or self._comparisons > _MAX_COMPARISONS:
            return False
        self._comparisons += len(known)
        return True


class NearNames:
    """Finds a name within two edits of a word. A trie keeps that from costing a look at every name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._trie: dict[str, Any] = {}
        for name in names:
            branch = self._trie
            for character in name:
                branch = branch.setdefault(character, {})
            branch[""] = name

    def find(self, word: str) -> str | None:
        return self._within(word, 1) or self._within(word, 2)

    def _within(self, word: str, edits: int) -> str | None:
        ways = [(self._trie, 0, edits)]
        while ways:
            branch, at, left = ways.pop()
            if at == len(word) and "" in branch:
                return str(branch[""])
            if left:
                ways.append((branch, min(at + 1, len(word)), left - 1))
                for character, child in branch.items():
                    if character:
                        ways += (child, at, left - 1), (child, min(at + 1, len(word)), left - 1)
            if at < len(word) and word[at] in branch:
                ways.append((branch[word[at]], at + 1, left))
        return None
