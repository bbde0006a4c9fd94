"""The statuses of runs and steps, and the finer phases that a step goes through."""

from typing import Literal, TypeAlias

RunOutcome: TypeAlias = Literal["succeeded", "failed", "cancelled"]
RunStatus: TypeAlias = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]

StepOutcome: TypeAlias = Literal[
    "succeeded", "rejected", "failed", "skipped", "cancelled", "undone", "undo_failed"
]
StepStatus: TypeAlias = Literal["pending", "running", "waiting", "uncertain"] | StepOutcome
Phase: TypeAlias = (
    Literal[
        "new", "queued", "requested", "parked", "running", "waiting", "nested", "between", "backoff",
        "lookup", "uncertain",
    ]
    | StepOutcome
)  # fmt: skip

Holds: TypeAlias = Literal["", "call", "run"]
"""What runs for an effect and takes time to stop: an outside call, or another run."""

LIVE_PHASES: dict[Phase, StepStatus] = {
    "new": "pending",  # on its run's agenda
    "queued": "pending",  # for permits or a key
    "requested": "pending",  # its effect is yet to be taken up
    "parked": "waiting",  # no process has its skill
    "running": "running",
    "waiting": "waiting",  # on a person, an agent, an event or a timer
    "nested": "running",  # its own steps are at work, or waiting
    "between": "running",  # an attempt has failed; only within one decision
    "backoff": "waiting",  # for its next attempt
    "lookup": "running",  # in the cache
    "uncertain": "uncertain",
}

WORKING_PHASES = frozenset({"new", "queued", "requested", "running", "lookup"})
"""A run with no step in one of these is `waiting`."""

EFFECT_PHASES = frozenset({"requested", "parked", "running", "waiting"})
"""In these, a step takes the result of its effect."""
