"""A start by hand, for which a message or a payload may stand in for the trigger."""

from typing import Any

from threadwork.core.records import Actor
from threadwork.errors import InvalidError
from threadwork.plan.types import OBJECT, conform
from threadwork.plan.values import Expression
from threadwork.runtime.runs.starts import Start
from threadwork.schemas import events
from threadwork.workflows.bindings import Binding
from threadwork.workflows.triggers import fields
from threadwork.workspace.members import Member
from threadwork.workspace.timeline import emoji
from threadwork.workspace.timeline.timeline import Entry, Speaker
from threadwork.workspace.workspaces import Workspace

PAYLOAD_TRIGGERS = ("webhook", "queue")


def start(
    workspace: Workspace,
    binding: Binding,
    speaker: Speaker,
    by: Actor,
    input: Any,
    message: str | None,
    payload: Any,
    now: int,
) -> Start:
    """With neither, there is no event: no filter applies, and only a schedule fills the input."""
    declared, member = binding.version.plan.trigger, workspace.members.get(by.member)
    on = declared.on if declared else None
    _check_fit(binding, on, message, payload)
    if message is not None:
        trigger = fields.of_entry(_post(workspace, binding, speaker, message, now), member)
    else:
        trigger = _without_message(binding, member, now, on, payload)
    stands_in = message is not None or payload is not None
    if stands_in and declared is not None and not fields.passes_filter(binding, trigger):
        shown = f" `{declared.filter.source}`" if isinstance(declared.filter, Expression) else ""
        noun = "payload" if message is None else "message"
        raise InvalidError(f"the {noun} would not start {binding.label}: its filter{shown} does not hold")
    if stands_in or on == "schedule":
        input = fields.filled_input(binding, trigger, conform(OBJECT, input, "input"))
    return Start(binding, by, input, trigger, speaker.depth + 1)


def _check_fit(binding: Binding, on: str | None, message: str | None, payload: Any) -> None:
    if message is not None and payload is not None:
        raise InvalidError("give a message or a payload as the trigger, not both")
    if message is not None and on in (*PAYLOAD_TRIGGERS, "schedule"):
        raise InvalidError(f"{binding.label} has a {on} trigger, which a message cannot stand in for")
    if payload is not None and on not in (*PAYLOAD_TRIGGERS, None):
        raise InvalidError(f"{binding.label} has a {on} trigger, which a payload cannot stand in for")


def _without_message(binding: Binding, by: Member, now: int, on: str | None, payload: Any) -> dict[str, Any]:
    trigger = fields.of_member(by, binding.channel, now)
    if payload is None and on not in PAYLOAD_TRIGGERS:
        return trigger
    return fields.with_payload(trigger, {} if payload is None else payload, {})


def _post(workspace: Workspace, binding: Binding, speaker: Speaker, text: str, now: int) -> Entry:
    """For `reaction_added`, the requester also reacts to the message."""
    declared, timeline = binding.version.plan.trigger, workspace.timeline
    channel = workspace.channels.get(binding.channel)
    if declared is not None and declared.on == "diff_posted":
        return timeline.post(speaker, channel, text, now, kind=events.DIFF)
    mentions = timeline.compose(channel, [("author", text)])[1]
    entry = timeline.post(speaker, channel, text, now, mentions=mentions)
    if declared is not None and declared.on == "reaction_added":
        return timeline.react(speaker, entry.event.id, emoji.normalise(declared.emoji), now)
    return entry
