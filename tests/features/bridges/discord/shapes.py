"""Checks payloads against the types that discord.py declares for them, and against the documented limits."""

import sys
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Literal, NotRequired, Required, Union, get_args, get_origin, get_type_hints, is_typeddict


@cache
def sdk_type(name):
    if "discord.types.interactions" not in sys.modules:
        # These modules are meant for a type checker, and import one another in a circle.
        sys.modules["discord.types.message"] = SimpleNamespace(Message=dict, Attachment=dict)
        try:
            import_module("discord.types.interactions")
        finally:
            del sys.modules["discord.types.message"]
    module, _, attribute = name.partition(".")
    return getattr(import_module(f"discord.types.{module}"), attribute)


@cache
def _fields(kind):
    """Each field's type, and whether it is required."""
    names = {"Message": sdk_type("message.Message")}  # Imported there only for the type checker.
    hints = get_type_hints(kind, localns=names, include_extras=True).items()
    return {
        name: (get_args(hint)[0], get_origin(hint) is Required)
        if get_origin(hint) in (Required, NotRequired)
        else (hint, name in kind.__required_keys__)
        for name, hint in hints
    }


def fits(value, kind):
    """No field is missing, unknown or of another type."""
    kind = sdk_type(kind) if isinstance(kind, str) else kind
    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        fields = _fields(kind)
        required = {name for name, (_, needed) in fields.items() if needed}
        has_keys = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return has_keys and all(fits(each, fields[name][0]) for name, each in value.items())
    if origin is Union:
        return any(fits(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(fits(each, arguments[0]) for each in value)
    return isinstance(value, origin or kind)


def length(text):
    return len(text.encode("utf-16-le")) // 2


def flattened(components):
    for each in components:
        yield each
        yield from flattened([each["component"]] if "component" in each else each.get("components", ()))


LONGEST = {
    2: {"label": 80, "custom_id": 100},
    3: {"custom_id": 100},
    4: {"custom_id": 100, "value": 4000},
    10: {"content": 4000},
    18: {"label": 45, "description": 100},
}


def faults_of(components):
    parts = [*flattened(components)]
    names = [part["custom_id"] for part in parts if "custom_id" in part]
    if not all(fits(each, "components.Component") for each in components):
        yield "a component is not of the SDK's types"
    if not 0 < len(parts) <= 40 or len(names) != len({*names}):
        yield "there are no components, too many, or two with one custom_id"
    if sum(length(part.get("content", "")) for part in parts) > 4000:
        yield "the text is over 4,000 characters"
    for part in parts:
        for field, limit in LONGEST.get(part["type"], {}).items():
            if field in part and not (part[field].strip() and length(part[field]) <= limit):
                yield f"a {field} is empty or too long"
        if part["type"] == 1 and not 0 < len(part["components"]) <= 5:
            yield "a row holds 1 to 5 buttons"
        if part["type"] == 3:
            texts = [option[key] for option in part["options"] for key in ("label", "value")]
            if not (0 < len(part["options"]) <= 25 and all(0 < length(text) <= 100 for text in texts)):
                yield "a select holds 1 to 25 options of 1 to 100 characters"
