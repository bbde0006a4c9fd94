"""What a name may hold, how names compare, and where a word ends."""

import re
import unicodedata
from itertools import takewhile

from threadwork.errors import InvalidError

MAX_NAME_CHARACTERS = 80

_IDENTIFIER = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{64}|npub1[0-9a-z]{58}")

# Control characters, and those that are invisible or turn the text around: with them one name could pass
# for another. The two joiners stay allowed, because Persian and emoji need them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space after a name, and Korean joins particles to
# it. The keycap and the variation selectors count as marks in Unicode, but end an emoji and not a word.
_STANDING_ALONE = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x20E3, 0x20E3), (0x2E80, 0x9FFF),
    (0xAC00, 0xD7FF), (0xF900, 0xFAFF), (0xFE00, 0xFE0F), (0xFF66, 0xFF9F), (0x20000, 0x3FFFF),
)  # fmt: skip

# Normalising takes quadratic time over a run of accents, so a run longer than any name is cut short.
_ENDLESS_MARKS = re.compile(rf"([^\w\x00-\x7f]{{{MAX_NAME_CHARACTERS + 1}}})[^\w\x00-\x7f]+")


def fold(text: str) -> str:
    """The text without letter case, and with one spelling of each accent."""
    return _composed(_composed(text).casefold())


def name_key(reference: str, sigil: str = "") -> str:
    """What a name or an id is looked up by."""
    return fold(_UNPRINTABLE.sub("\ufffd", _tidy(reference, sigil)))


def checked_name(name: str, noun: str, sigil: str = "") -> str:
    """The name as it is stored and shown."""
    name = _composed(_tidy(name, sigil))
    if not name:
        raise InvalidError(f"a {noun} needs a name")
    if len(name) > MAX_NAME_CHARACTERS:
        raise InvalidError(f"a {noun}'s name may have at most {MAX_NAME_CHARACTERS} characters")
    if found := _UNPRINTABLE.search(name):
        raise InvalidError(f"a {noun}'s name cannot hold the character U+{ord(found[0]):04X}")
    if is_identifier(fold(name)):
        raise InvalidError(f"'{name}' cannot be a {noun}'s name, because it reads as an id or a public key")
    return name


def is_identifier(key: str) -> bool:
    """Whether this has the form of an id or a public key, which no name has."""
    return _IDENTIFIER.fullmatch(key) is not None


def joins_word(character: str) -> bool:
    """Whether this character and a letter beside it belong to one word."""
    if character.isascii():
        return character.isalnum()
    point = ord(character)
    return unicodedata.category(character)[0] in "LMN" and not any(
        first <= point <= last for first, last in _STANDING_ALONE
    )


def first_word(text: str) -> str:
    """The word that the text starts with, or else its first character."""
    return "".join(takewhile(joins_word, text)) or text[:1]


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", _ENDLESS_MARKS.sub(r"\1", text))


def _tidy(text: str, sigil: str) -> str:
    return " ".join(text.split()).lstrip(sigil + " ")
