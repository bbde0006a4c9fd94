"""What starts a run, and what `trigger` holds for it."""

import re
from collections.abc import Mapping

from threadwork.compiler import expressions, values, vocabulary
from threadwork.compiler.fields import must_be_given
from threadwork.compiler.keys import Keys, peek
from threadwork.compiler.source.tree import Scalar, Tree
from threadwork.compiler.unit import Unit
from threadwork.compiler.visibility import Visibility
from threadwork.errors import InvalidError
from threadwork.plan.types import ANY, BOOLEAN, OBJECT, STRING, Field, Type, object_of
from threadwork.plan.workflow import Trigger

STANDARD_FIELDS: Mapping[str, Type] = {
    **dict.fromkeys(
        ("text", "author", "author_name", "channel_id", "timestamp", "emoji", "message_id"), STRING
    ),
    "is_reply": BOOLEAN,
}
"""What `trigger` holds however the run was started."""

_PAYLOAD_FIELDS = {"payload": ANY, "headers": OBJECT, "*": ANY}
_MORE_FIELDS = {"schedule": {"previous_at": STRING}, "webhook": _PAYLOAD_FIELDS, "queue": _PAYLOAD_FIELDS}

_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?)\s*(b|[kmg]i?b)?")
_UNITS_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def trigger_type(tree: Tree | None) -> Type:
    kind = _kind(tree)
    unknown = tree is not None and kind not in vocabulary.TRIGGERS
    return object_of(**STANDARD_FIELDS, **(_PAYLOAD_FIELDS if unknown else _MORE_FIELDS.get(kind, {})))


def read_trigger(place: Visibility, tree: Tree, input: Mapping[str, Field]) -> Trigger:
    unit, kind = place.unit, _kind(tree)
    own = vocabulary.TRIGGERS.get(kind) or {
        name: vocabulary.Rule(rule.description, choices=rule.choices)
        for table in vocabulary.TRIGGERS.values()
        for name, rule in table.items()
    }
    what = f"a {kind} trigger" if kind in vocabulary.TRIGGERS else "'trigger'"
    keys = Keys(unit, tree, {**vocabulary.TRIGGER, **own}, what)
    filter, entries = expressions.condition(place, keys.scalar("filter")), keys.entries("input")
    filled = values.named_values(place, entries, input, "the workflow's input") if entries else {}
    for name, field in input.items():
        if must_be_given(field) and name not in filled and kind in vocabulary.TRIGGERS and kind != "command":
            message = f"this trigger cannot start a run until its 'input' fills '{name}', which is required"
            unit.warn("missing_binding", message, tree.start)
    cron, timezone = _schedule(unit, keys) if kind == "schedule" else ("", "UTC")
    max_body = keys.scalar("max_body")
    if queue := keys.name("queue"):
        unit.require_queue(queue, keys.values["queue"].start)
    return Trigger(
        keys.choice("on"),
        filter.value if filter else None,
        filled,
        emoji=keys.name("emoji"),
        cron=cron,
        interval_ms=keys.duration_ms("interval"),
        timezone=timezone,
        missed=keys.choice("missed", "latest"),
        verify=keys.choice("verify"),
        max_body_bytes=unit.parsed(max_body, _parse_size) if max_body else None,
        name=keys.name("name"),
        queue=queue,
    )


def _kind(tree: Tree | None) -> str:
    on = None if tree is None else peek(tree, "on")
    return on.text if isinstance(on, Scalar) else ""


def _schedule(unit: Unit, keys: Keys) -> tuple[str, str]:
    # Time zones and the cron library load only for a workflow that has a schedule.
    from threadwork.compiler.cron import check_cron, check_timezone, numbered_weekdays

    keys.one_of("cron", "interval")
    cron, zone = keys.scalar("cron"), keys.scalar("timezone")
    if cron is not None:
        errors = unit.report.errors
        unit.parsed(cron, check_cron)
        may_be_from_buzz = unit.format == "steps" and zone is None and errors == unit.report.errors
        if may_be_from_buzz and (readings := numbered_weekdays(cron.text)):
            written, here, in_buzz = readings
            message = (
                f"the weekdays {written} are {here} here, and {in_buzz} in buzz;"
                " write the names that you mean"
            )
            unit.warn("numbered_weekday", message, cron.start)
    return " ".join(cron.text.split()) if cron else "", (zone and unit.parsed(zone, check_timezone)) or "UTC"


def _parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().lower())
    if match is None or not (size := int(float(match[1]) * _UNITS_BYTES[match[2] or "b"])):
        raise InvalidError(f"'{text}' is not a size; write a number of bytes, or one like 256KiB or 1MB")
    return size
