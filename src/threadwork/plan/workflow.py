"""A whole plan: its nodes, what starts it, and its digest."""

from hashlib import sha256
from typing import Any, Literal

import msgspec

from threadwork.plan.frozen import Frozen
from threadwork.plan.graph import Node
from threadwork.plan.types import Field
from threadwork.plan.values import Value

TriggerKind = Literal[
    "message_posted", "diff_posted", "reaction_added", "schedule", "webhook", "command", "queue"
]
Priority = Literal["low", "normal", "high"]


class Trigger(Frozen, frozen=True):
    on: TriggerKind
    filter: Value | None = None
    input: dict[str, Value] = {}
    emoji: str = ""
    cron: str = ""
    interval_ms: int | None = None
    timezone: str = "UTC"
    missed: Literal["latest", "all", "skip"] = "latest"
    verify: Literal["", "standard", "github", "stripe", "slack"] = ""
    max_body_bytes: int | None = None
    name: str = ""
    queue: str = ""


class Concurrency(Frozen, frozen=True):
    limit: int = 1
    key: Value | None = None
    on_conflict: Literal["queue", "drop", "replace", "signal"] = "queue"
    event: Value | None = None


class Plan(Frozen, frozen=True):
    name: str
    nodes: tuple[Node, ...]
    main: int
    """A hidden group or network."""
    last: int | None = None
    """The `finally` steps: a hidden, tolerant group."""
    description: str = ""
    enabled: bool = True
    trigger: Trigger | None = None
    channel: str = "general"
    input: dict[str, Field] = {}
    output: Value | None = None
    """None where there is none, or where an `End` gives it."""
    title: Value | None = None
    vars: dict[str, Any] = {}
    timeout_ms: int | None = None
    max_tokens: int | None = None
    concurrency: Concurrency | None = None
    events: tuple[str, ...] | None = ()
    """The events that its steps wait for, sorted. None if the name of one is computed."""
    queues_events: bool = False
    """Early events of one name wait in order. Otherwise each takes the place of the one before."""
    priority: Priority = "normal"


def digest(plan: Plan) -> str:
    """The SHA-256 of the plan's meaning, in hex."""
    return sha256(msgspec.json.encode(plan, order="deterministic")).hexdigest()
