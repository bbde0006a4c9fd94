"""Says how each value in the template of a URL or of a body is kept from being more than a value."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from threadwork.plan.values import Expression, Filter, Template, Value

_ESCAPED = re.compile(r"\\.", re.DOTALL)
_URL_FILTERS = ("segment", "path")


def is_run_data(part: str | Expression) -> bool:
    """Whether anything but the author, `vars` and secrets has a say in it."""
    if isinstance(part, str):
        return False
    computed = any(isinstance(each.argument, Expression) for each in part.filters)
    return computed or part.path[:1] not in (("vars",), ("secrets",))


def as_url(value: Value, *, trusts_vars: bool = True) -> Value:
    """`segment` and `path` become escapes, since whoever builds the URL encodes every value."""
    if not isinstance(value, Template):
        return value
    parts: list[str | Expression] = []
    in_query = False
    for part in value.parts:
        if isinstance(part, str):
            in_query = in_query or "?" in part or "#" in part
            parts.append(part)
            continue
        asked = [each.name for each in part.filters if each.name in _URL_FILTERS]
        bare = replace(part, filters=tuple(each for each in part.filters if each.name not in _URL_FILTERS))
        at_start = all(isinstance(each, str) and each.isspace() for each in parts)
        trusted = part.origin == "secret" or (trusts_vars and not is_run_data(part))
        if "segment" in asked:
            bare = replace(bare, escape="segment")
        elif not (asked or at_start or in_query or trusted):
            bare = replace(bare, escape="name")
        elif not (at_start or in_query or part.origin == "secret"):
            bare = replace(bare, escape="path")
        parts.append(bare)
    return replace(value, parts=tuple(parts))


def as_json_body(value: Value, *, sent_as_text: bool = False) -> Value:
    """Text outside quotes becomes a string, unless it says `| json` or is the whole body.

    `sent_as_text` is for JSON under a type whose pieces the sender only joins, such as JSON Lines.
    """
    if not isinstance(value, Template) or _is_one_part(value):
        return value
    return replace(value, parts=tuple(_json_parts(value, sent_as_text)))


def as_markup_body(value: Value) -> Value:
    """In XML or HTML a run's data is text, unless it is the whole body."""
    if not isinstance(value, Template) or _is_one_part(value):
        return value
    parts = (
        replace(part, escape="markup") if isinstance(part, Expression) and is_run_data(part) else part
        for part in value.parts
    )
    return replace(value, parts=tuple(parts))


def _is_one_part(template: Template) -> bool:
    return sum(not (isinstance(part, str) and part.isspace()) for part in template.parts) == 1


def _json_parts(template: Template, sent_as_text: bool) -> Iterator[str | Expression]:
    in_string = False
    for part in template.parts:
        if isinstance(part, str):
            in_string ^= _ESCAPED.sub("", part).count('"') % 2 == 1
            yield part
        elif in_string and sent_as_text:
            yield replace(part, escape="quoted")
        elif in_string or [each.name for each in part.filters if each.name != "default"][-1:] == ["json"]:
            yield part
        elif part.origin == "secret":
            yield from ('"', part, '"')
        elif sent_as_text:
            yield replace(part, filters=(*part.filters, Filter("json")))
        else:
            yield replace(part, escape="string")
