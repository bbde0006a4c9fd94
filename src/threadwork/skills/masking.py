"""Finds secrets in text and in JSON data, however they are spelled, and puts `[secret]` in their place."""

import html
import json
import os
import re
from base64 import b64encode
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

MASK = "[secret]"
MIN_MASKED_CHARACTERS = 8
"""A shorter secret is too like ordinary data to be masked in the calls that do not ask for it."""
_PERCENT_ESCAPE = re.compile("%[0-9A-F]{2}")
_SECRET_PATH = re.compile(r"^https?://[^/]+(/.{16,})")
"""Of a secret that is a URL. An error page repeats the path alone; a short one is a word, and no secret."""
_LINE_BREAK = re.compile("[\r\n]")
_AS_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "&<>"}
_MIN_BASE64_CHARACTERS = 4
_PROBE_CHARACTERS = 12
_PROBE_MEMORY_BYTES = 256 << 20
"""A ceiling, which RE2 nears only with many thousands of secrets."""


class Mask:
    """Some secrets, ready to be looked for. Any thread may use it."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = frozenset(values)
        self.id = os.urandom(12).hex() if self.values else ""
        """Lets a worker keep its copy, and tells nothing of the values."""

    def scrub(self, value: Any) -> Any:
        return scrub(value, (self,)) if self.values else value

    @cached_property
    def spellings(self) -> frozenset[str]:
        """Without line breaks, which are passed over: base64 is wrapped, and a terminal adds CR."""
        return frozenset(_unbroken(each) for value in self.values for each in _spellings(value)) - {""}

    @cached_property
    def shortest(self) -> int:
        """JSON of fewer bytes holds no spelling. A probe costs more than the rest of a small result."""
        return min(map(len, self.spellings), default=0)

    @cached_property
    def probe(self) -> Any:
        """Finds the end of any spelling in encoded JSON, in one pass. Keys of one make begin alike."""
        import re2  # type: ignore[import-untyped]

        def pattern(text: str) -> bytes:
            # Text with a lone surrogate cannot be encoded, and is searched without the probe.
            characters = text.encode(errors="replace").decode()
            return rb"(?:\\[rn])*".join(re2.escape(msgspec.json.encode(each)[1:-1]) for each in characters)

        options = re2.Options()
        options.max_mem, options.never_capture, options.log_errors = _PROBE_MEMORY_BYTES, True, False
        ends = sorted({each[-_PROBE_CHARACTERS:] for each in self.spellings})
        return re2.compile(b"|".join(map(pattern, ends)), options)


NO_MASK = Mask()


def scrub(value: Any, masks: Collection[Mask]) -> Any:
    """A message, or plain JSON data. What holds no secret is not walked or copied."""
    try:
        encoded = msgspec.json.encode(value)
    except UnicodeEncodeError:
        pass
    else:
        for mask in masks:
            if len(encoded) >= mask.shortest and mask.probe.search(encoded):
                break
        else:
            return value
    whole = _unbroken("\0".join(_texts(value)))
    present = {each for mask in masks for each in mask.spellings if each in whole}
    return _masked(value, present) if present else value


def _spellings(secret: str) -> set[str]:
    """As it would stand in a URL, a header, a page, a JSON body or an exception's message.

    A receiver that quotes the request in its own JSON escapes any of these once more.
    """
    secret = secret.strip()
    raw = os.fsencode(secret)
    in_base64 = _in_base64(raw)
    in_urls = {quote(raw, safe) for safe in ("", "/", "/:", "!'()*")} | {quote_plus(raw)}
    in_urls |= {quote(each, "") for each in in_base64}
    once = {
        *in_urls,
        *(_PERCENT_ESCAPE.sub(lambda match: match[0].lower(), each) for each in in_urls),
        *in_base64,
        *(each.replace("+", "-").replace("/", "_") for each in in_base64),
        *_in_json(secret),
        *_SECRET_PATH.findall(secret),
        html.escape(secret),
        repr(secret)[1:-1],
        repr(raw)[2:-1],
    }
    return {twice for each in once for twice in _in_json(each)}


def _in_base64(raw: bytes) -> set[str]:
    """At each of the three places in a group of bytes: at the end of what is encoded, and amid it."""
    found = set()
    for before in range(3):
        # A character holds six bits. Those that share some with a neighbouring byte vary with it.
        encoded, first = b64encode(bytes(before) + raw).decode().rstrip("="), -(-before * 8 // 6)
        found |= {encoded[first:], encoded[first : (before + len(raw)) * 8 // 6]}
    return {each for each in found if len(each) >= _MIN_BASE64_CHARACTERS}


def _in_json(text: str) -> set[str]:
    escaped = {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    escaped.add(json.dumps(text, ensure_ascii=False)[1:-1].translate(_AS_GO_ESCAPES))
    return {text, *escaped, *(each.replace("/", "\\/") for each in escaped)}


def _unbroken(text: str) -> str:
    return text.replace("\n", "").replace("\r", "")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = [*value.values()]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    else:
        yield str(value)


def _masked(value: Any, spellings: set[str]) -> Any:
    if isinstance(value, str):
        return _masked_text(value, spellings)
    if isinstance(value, list):
        return [_masked(item, spellings) for item in value]
    if isinstance(value, dict):
        masked: dict[str, Any] = {}
        for key, item in value.items():
            name = _masked_text(key, spellings)
            if name != key and (name in masked or name in value):  # Or one entry would replace another.
                name = f"{name} {len(masked) + 1}"
            masked[name] = _masked(item, spellings)
        return masked
    return MASK if type(value) in (int, float) and str(value) in spellings else value


def _masked_text(text: str, spellings: set[str]) -> str:
    """Secrets that overlap become one mask, so that no end of either shows."""
    unbroken, spans = _unbroken(text), []
    for spelling in spellings:
        end = 0
        while (start := unbroken.find(spelling, end)) >= 0:
            end = start + len(spelling)
            spans.append((start, end))
    if not spans:
        return text
    breaks = [*accumulate(map(len, _LINE_BREAK.split(text)))]
    pieces, done = [], 0
    for start, end in sorted(spans):
        if (first := start + bisect_right(breaks, start)) >= done:
            pieces += [text[done:first], MASK]
        done = max(done, end + bisect_right(breaks, end - 1))
    return "".join(pieces) + text[done:]
