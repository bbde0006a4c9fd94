"""A request's headers and body from their templates, in which substituted text stays text."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote_plus

import msgspec

from threadwork.errors import InvalidError
from threadwork.expr.data import is_json
from threadwork.net import content
from threadwork.net.failures import refusal
from threadwork.net.urls import Pieces, named

Secret = Callable[[str], str]

_JSON = "application/json"
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")
_ESCAPED = re.compile(r"\\.", re.DOTALL)


def fill_headers(headers: Mapping[str, Pieces], secret: Secret) -> dict[str, str]:
    filled = {name.lower(): _plain(pieces, secret).strip() for name, pieces in headers.items()}
    for name, value in filled.items():
        if _CONTROL.search(value):
            raise refusal("invalid_header", f"the header '{name}' holds a line break or a control character")
    return filled


def fill_body(pieces: Pieces, content_type: str | None, secret: Secret) -> tuple[str, str]:
    """The body and its type. With no type given, it is JSON if the author's text is an object or a list."""
    if content_type is None:
        outline = "".join(text if origin == "author" else "0" for origin, text in pieces)
        holds_json = outline.lstrip()[:1] in ("{", "[") and is_json(outline)
        content_type = _JSON if holds_json else "text/plain; charset=utf-8"
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type.endswith(("/json", "+json")):
        return _json_text(pieces, secret), content_type
    if media_type == "application/x-www-form-urlencoded":
        return _plain(pieces, secret, lambda text: quote_plus(encoded(text, content_type))), content_type
    return _plain(pieces, secret), content_type


def encoded(text: str, content_type: str | None) -> bytes:
    try:
        return content.encode(text, content_type)
    except InvalidError as error:
        raise refusal("invalid_body", str(error)) from None


def fill_document(document: Mapping[str, Any], content_type: str | None, secret: Secret) -> tuple[str, str]:
    """For the `document` form of a key."""
    holder = msgspec.json.decode(msgspec.json.encode([document["value"]]))
    for path, pieces in document["secrets"]:
        container, key = holder, 0
        for part in path:
            container, key = container[key], part
        container[key] = _plain(pieces, secret)
    return msgspec.json.encode(holder[0]).decode(), content_type or _JSON


def outline(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A call's arguments for people to read, with each secret's name in its place."""
    headers = {name: _plain(pieces, named) for name, pieces in arguments.get("headers", {}).items()}
    shown = {
        "method": arguments.get("method", "POST"),
        "url": _plain(arguments["url"], named),
        "headers": headers,
    }
    for key, fill in (("body", fill_body), ("json", fill_document)):
        if key in arguments:
            # Without its charset, which may be what the call failed for.
            declared = headers.get("content-type")
            shown["body"], implied = fill(arguments[key], declared and declared.partition(";")[0], named)
            headers["content-type"] = declared or implied
    return shown


def _plain(pieces: Pieces, secret: Secret, escape: Callable[[str], str] = str) -> str:
    return "".join(
        text if origin == "author" else escape(secret(text) if origin == "secret" else text)
        for origin, text in pieces
    )


def _json_text(pieces: Pieces, secret: Secret) -> str:
    """Between quotes a value is escaped. Outside them it becomes exactly one JSON value."""
    parts, in_string = [], False
    for origin, written in pieces:
        if origin == "author":
            in_string ^= _ESCAPED.sub("", written).count('"') % 2 == 1
            parts.append(written)
            continue
        text = secret(written) if origin == "secret" else written
        quoted = json.dumps(text, ensure_ascii=False)
        is_structure = not in_string and origin != "string" and is_json(text)
        parts.append(text if is_structure else quoted[1:-1] if in_string else quoted)
    return "".join(parts)
