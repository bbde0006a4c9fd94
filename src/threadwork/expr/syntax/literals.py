"""CEL's literals: numbers, text, bytes, booleans and null."""

import math
import re

from threadwork.expr.data import Unsigned
from threadwork.expr.names import ExpressionError
from threadwork.expr.syntax.tree import Node

WORDS = {"true": True, "false": False, "null": None}
NUMBER = re.compile(
    r"-?(?:(?P<decimal>\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)|(?:0[xX][\da-fA-F]+|\d+)[uU]?)(?!\w)",
    re.ASCII,
)
QUOTE = re.compile(r"""([bB]?)([rR]?)("{3}|'{3}|"|')""")
_ESCAPE = re.compile(
    r"\\(?:([0-3][0-7]{2})|([xX][\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})|(.))", re.DOTALL
)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))


def number(match: re.Match[str]) -> Node:
    text = match[0]
    value: int | float
    if match["decimal"]:
        value = float(text)
        fits = math.isfinite(value)
    else:
        digits = text.rstrip("uU")
        # Python refuses to read thousands of digits, and the first hundred are already too many.
        value = int(digits[:100], 16 if "x" in digits.lower() else 10)
        lowest = -(2**63) if digits == text else 0
        fits = len(digits) <= 100 and lowest <= value < lowest + 2**64
        value = value if digits == text else Unsigned(value)
    if not fits:
        raise ExpressionError("invalid_expression", "this number does not fit in 64 bits", match.start())
    return Node("literal", match.start(), text, value)


def quoted(opening: re.Match[str], limit: int) -> Node:
    """The text or bytes that begin with this match of `QUOTE`, and end before `limit`."""
    source, (binary, raw, quote) = opening.string, opening.groups()
    character = "." if len(quote) == 3 else r"[^\r\n]"
    body = f"{character}*?" if raw else rf"(?:\\.|(?!\\){character})*?"
    rest = re.compile(f"({body}){quote}", re.DOTALL).match(source, opening.end(), limit)
    if rest is None:
        raise ExpressionError("invalid_expression", f"this text has no closing {quote}", opening.start())
    # Bytes are read as text of one character for each byte.
    value = rest[1].encode().decode("latin-1") if binary else rest[1]
    if not raw:
        value = _ESCAPE.sub(
            lambda escape: _unescape(escape, opening.end(), 0xFF if binary else 0x10FFFF), value
        )
    text = source[opening.start() : rest.end()]
    return Node("literal", opening.start(), text, value.encode("latin-1") if binary else value)


def _unescape(escape: re.Match[str], offset: int, highest: int) -> str:
    octal, hexadecimal, letter = escape.groups()
    if letter in _ESCAPED:
        return _ESCAPED[letter]
    if letter is None:
        code = int(octal, 8) if octal else int(hexadecimal[1:], 16)
        fits = code <= highest and (highest > 0xFF or escape[0][1] not in "uU")
        if fits and not 0xD800 <= code <= 0xDFFF:
            return chr(code)
    raise ExpressionError(
        "invalid_expression",
        f"{escape[0]} is not an escape; double the backslash, or write the text as r'...'",
        offset + escape.start(),
    )
