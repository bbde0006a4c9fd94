"""What `trigger` holds for each kind of source event, and what a workflow's trigger makes of it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from threadwork.errors import InvalidError
from threadwork.expr.data import as_text
from threadwork.expr.evaluation import EvaluationError, evaluate, holds
from threadwork.runtime.runs.starts import trigger_data
from threadwork.schemas import events
from threadwork.workflows.bindings import Binding
from threadwork.workspace.members import Member
from threadwork.workspace.timeline.timeline import Entry

_FILTER_LIMIT = 2**24
"""A sixteenth of an expression's budget: a filter is evaluated in the commit of another member's event."""
_CREDENTIAL = re.compile(
    r"auth(?!or\b)|cookie|token|secret|signature|password|credential|api[-_]?key|jwt|hmac"
)


def of_member(member: Member, channel: str, at_ms: int, **fields: Any) -> dict[str, Any]:
    return trigger_data(channel, at_ms, author=member.pubkey, author_name=member.name, **fields)


def of_entry(entry: Entry, author: Member) -> dict[str, Any]:
    """A reaction's `message_id` is the message that it is on, which is where a step replies or reacts."""
    event = entry.event
    if event.kind == events.REACTION:
        own: dict[str, Any] = {"emoji": event.content or "+", "message_id": event.target}
    else:
        own = {"text": event.content, "message_id": event.id, "is_reply": entry.root is not None}
    return of_member(author, entry.channel, event.created_at * 1000, **own)


def with_payload(standard: dict[str, Any], payload: Any, headers: Mapping[str, str]) -> dict[str, Any]:
    """The sender chooses the payload, so it may fill `text` and pass for nothing else."""
    own = payload if isinstance(payload, dict) else {"text": payload} if isinstance(payload, str) else {}
    return {
        **own,
        **standard,
        "text": "" if own.get("text") is None else as_text(own["text"]),
        "payload": payload,
        "headers": {name.lower(): value for name, value in headers.items() if not _is_credential(name)},
    }


@lru_cache(256)
def _is_credential(header: str) -> bool:
    return bool(_CREDENTIAL.search(header.lower()))


def passes_filter(binding: Binding, trigger: dict[str, Any]) -> bool:
    """Raises `InvalidError`."""
    declared = binding.version.plan.trigger
    if declared is None or declared.filter is None:
        return True
    try:
        return holds(declared.filter, _scope(binding, trigger), _FILTER_LIMIT)
    except EvaluationError as error:
        raise InvalidError(f"the trigger's filter failed: {error}") from None


def filled_input(binding: Binding, trigger: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """What is given comes before the trigger's templates. Raises `InvalidError`."""
    declared, filled = binding.version.plan.trigger, dict(given)
    for name, template in declared.input.items() if declared else ():
        try:
            if name not in given and (value := evaluate(template, _scope(binding, trigger))) is not None:
                filled[name] = value
        except EvaluationError as error:
            raise InvalidError(f"the trigger cannot fill input.{name}: {error}") from None
    return filled


def _scope(binding: Binding, trigger: dict[str, Any]) -> dict[str, Any]:
    return {"trigger": trigger, "vars": {**binding.version.plan.vars, **binding.vars}}
