"""The Chat API's discovery document, as google-api-python-client ships it, turned into JSON Schema.

Google publishes no schema for what surrounds an add-on's events and answers. That follows its documentation.
"""

import json
import re
from functools import cache, reduce
from importlib.resources import files

from jsonschema import Draft202012Validator


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


_SAID = {"space": ref("Space"), "message": ref("Message")}
_DIALOG = {name: ref(f"DeprecatedEvent/properties/{name}") for name in ("isDialogEvent", "dialogEventType")}
_CHAT = record(
    "user",
    "eventTime",
    user=ref("User"),
    eventTime={"type": "string"},
    messagePayload=record("space", "message", **_SAID),
    addedToSpacePayload=record("space", space=ref("Space")),
    removedFromSpacePayload=record("space", space=ref("Space")),
    buttonClickedPayload=record("space", **_SAID, **_DIALOG),
    appCommandPayload=record("space", appCommandMetadata=ref("AppCommandMetadata"), **_SAID, **_DIALOG),
)
_NAVIGATION = record(
    pushCard=ref("GoogleAppsCardV1Card"), endNavigation=record("action", action={"const": "CLOSE_DIALOG"})
)
_ADD_ON = {
    "AddOnEvent": record("chat", chat=_CHAT, commonEventObject=ref("CommonEventObject")),
    "AddOnAnswer": record(
        action=record(
            navigations={"type": "array", "items": _NAVIGATION},
            notification=record("text", text={"type": "string", "minLength": 1}),
        )
    ),
}


@cache
def _document():
    return json.loads((files("googleapiclient") / "discovery_cache/documents/chat.v1.json").read_bytes())


def _converted(node, is_request):
    if "$ref" in node:
        return ref(node["$ref"])
    schema = {key: node[key] for key in ("type", "enum") if node.get(key, "any") != "any"}
    if "properties" in node:
        given = {
            name: each
            for name, each in node["properties"].items()
            if not (is_request and each.get("readOnly"))
        }
        schema |= record(**{name: _converted(each, is_request) for name, each in given.items()})
    return schema | {
        key: _converted(node[key], is_request) for key in ("items", "additionalProperties") if key in node
    }


@cache
def _validator(name, is_request):
    known = {each: _converted(node, is_request) for each, node in _document()["schemas"].items()}
    return Draft202012Validator({"$defs": known | _ADD_ON, **ref(name)})


def faults(name, value, *, is_request=False):
    """A request may not hold what is output only."""
    return [f"{each.json_path}: {each.message}" for each in _validator(name, is_request).iter_errors(value)]


def method(name):
    *resources, last = name.split(".")
    return reduce(lambda node, each: node["resources"][each], resources, _document())["methods"][last]


def unknown_parameters(name, query):
    return {each.removeprefix("$") for each in query} - {
        *method(name)["parameters"],
        *_document()["parameters"],
    }


def updatable():
    described = method("spaces.messages.update")["parameters"]["updateMask"]["description"]
    return set(re.findall(r"- `(\w+)`", described))
