"""Between a body's bytes and its text, as its `Content-Encoding` and the charset of its type declare."""

import codecs
import zlib
from collections.abc import Mapping
from email.message import Message
from functools import lru_cache

from threadwork.errors import InvalidError, ThreadworkError

_GZIP = 16 + zlib.MAX_WBITS
_WINDOW_BITS = {"gzip": _GZIP, "x-gzip": _GZIP, "deflate": zlib.MAX_WBITS}
_MAX_CODINGS = 2
_PIECE_BYTES = 4096
"""zlib copies what follows a gzip member, so a body of many members is fed to it in pieces."""
_MAX_TYPE_CHARACTERS = 1000
_NO_CHARSETS = {"charmap", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}
"""Python counts these among its text codecs."""


class TooLargeError(ThreadworkError):
    """The body is past the limit."""

    code = "too_large"


def read_text(headers: Mapping[str, str], body: bytes, limit: int) -> str:
    """Raises `InvalidError`, or `TooLargeError` if it has over `limit` bytes once it is decompressed."""
    return decode(decompress(body, headers.get("content-encoding", ""), limit), headers.get("content-type"))


def decode(body: bytes | bytearray, content_type: str | None) -> str:
    """Raises `InvalidError`."""
    name = charset(content_type)
    try:
        text = body.decode(name)
        if name == "utf-7":
            text.encode()  # It can spell half a surrogate pair.
    except UnicodeError:
        raise InvalidError(f"the body is not text in {name}") from None
    return text.removeprefix("\ufeff")


def decode_loosely(body: bytes | bytearray, content_type: str | None) -> str:
    """For a body that need not be text. U+FFFD stands for each part that is not."""
    try:
        name = charset(content_type)
    except InvalidError:
        name = "utf-8"
    return body.decode(name, "replace").encode(errors="replace").decode().removeprefix("\ufeff")


def encode(text: str, content_type: str | None) -> bytes:
    """Raises `InvalidError`, which does not show the character: it may be a secret's."""
    name = charset(content_type)
    try:
        return text.encode(name) if text else b""
    except UnicodeError:
        raise InvalidError(f"the body holds a character that its charset, {name}, does not have") from None


def charset(content_type: str | None) -> str:
    """The codec that it declares, or else UTF-8. Raises `InvalidError`."""
    if not content_type or ";" not in content_type:
        return "utf-8"
    if len(content_type) > _MAX_TYPE_CHARACTERS:
        raise InvalidError(f"a Content-Type has at most {_MAX_TYPE_CHARACTERS:,} characters")
    return _declared(content_type)


def codec(name: str) -> str | None:
    """Python's name for a charset. None if it is not one."""
    try:
        " ".encode(name)  # Refuses a codec that is not for text, such as zlib.
        found = codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return None if found in _NO_CHARSETS else found


def is_compressed(content_encoding: str) -> bool:
    return any(coding in _WINDOW_BITS for coding in _codings(content_encoding))


def decompress(body: bytes, content_encoding: str, limit: int) -> bytes:
    """Raises `InvalidError`, or `TooLargeError` as soon as it has made over `limit` bytes."""
    if not content_encoding or not body:
        return body
    codings = _codings(content_encoding)
    if len(codings) > _MAX_CODINGS:
        raise InvalidError(f"a body may be compressed {_MAX_CODINGS} times at most")
    for coding in reversed(codings):
        if coding not in _WINDOW_BITS:
            raise InvalidError(f"the Content-Encoding {coding[:40]!r} is not read; use gzip, deflate or none")
        try:
            body = _inflate(body, _WINDOW_BITS[coding], limit)
        except zlib.error:
            raise InvalidError(f"the body is not whole {coding}, as its Content-Encoding declares") from None
    return body


@lru_cache(maxsize=64)
def _declared(content_type: str) -> str:
    header = Message()
    header["content-type"] = content_type
    declared = header.get_param("charset") or "utf-8"
    if not isinstance(declared, str) or (name := codec(declared)) is None:
        raise InvalidError(f"the charset {str(declared)[:40]!r} is not known; use UTF-8")
    return name


def _codings(content_encoding: str) -> list[str]:
    names = (name.strip() for name in content_encoding.lower().split(","))
    return [name for name in names if name not in ("", "identity")]


def _inflate(body: bytes, window_bits: int, limit: int) -> bytes:
    plain, inflater = bytearray(), zlib.decompressobj(window_bits)
    for start in range(0, len(body), _PIECE_BYTES):
        piece = body[start : start + _PIECE_BYTES]
        while piece:
            if inflater.eof:
                inflater = zlib.decompressobj(window_bits)
            plain += inflater.decompress(piece, limit + 1 - len(plain))
            if len(plain) > limit:
                raise TooLargeError(f"a body has at most {limit:,} bytes, also once it is decompressed")
            piece = inflater.unused_data
    if not inflater.eof:
        raise zlib.error
    return bytes(plain)
