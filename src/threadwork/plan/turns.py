"""What the engine and a workflow function say to each other. A turn is stored, so a field may only be added.

A call is known by its place among all that the run's function has asked for.
"""

from typing import Any, Literal, Protocol, runtime_checkable

import msgspec

from threadwork.plan.graph import Node

AGENT_PREFIX = "pydantic-ai:"
"""Of the skill that makes a wrapped agent's requests and tool calls. Only a function may call it."""
EXACT = "$exact"
"""Among the arguments of a Python skill that a function calls. A null is then None, and not the default.
A result whose only key is `value` is wrapped as one that is no object is, so the two can be told apart."""
SKILL_PREFIX = "workflow:"
"""Before a workflow's name, it names the skill that takes its function's turns."""
HOLD_STEP = "accept_change"
"""The id of the approval that a held run asks of its owner."""


class RecordedCall(msgspec.Struct, array_like=True, gc=False):
    id: str
    digest: str
    """Of its target and its arguments."""
    action: str = ""
    subject: str = ""
    is_spent: bool = False
    """It is not repeatable, and has begun."""


def bare_digest(action: str, subject: str) -> str:
    """Of a call with no arguments."""
    return f"{action} {subject}"


class Conflict(msgspec.Struct, omit_defaults=True):
    """A call that is not recorded, and the recorded one that it resembles. With no `recorded`, an error."""

    id: str
    digest: str = ""
    recorded: int | None = None
    name: str = ""
    args: Any = None
    place: str = ""


class History(msgspec.Struct, omit_defaults=True):
    """All that a replay needs beside the results."""

    input: dict[str, Any]
    trigger: dict[str, Any]
    vars: dict[str, Any]
    calls: list[RecordedCall] = []
    draws: dict[str, list[Any]] = {}
    """The times, random numbers and UUIDs that were recorded, by kind."""
    inherited_draws: dict[str, list[Any]] = {}
    """Of the run that this one retries. They are drawn again, so that its calls have the same arguments."""
    seen: int | None = None
    """How many results the function has had without failing. None before its first turn."""
    accepted: list[Conflict] = []
    """Since the last turn, by the owner."""
    excused: list[int] = []
    """The calls that the owner has let the code leave behind."""


class CallResult(msgspec.Struct, array_like=True, gc=False):
    call: int
    status: Literal["approved", "succeeded", "skipped", "rejected", "failed"]
    """`approved` is no end: the call waits until the function releases it."""
    output: Any = None
    code: str = ""
    reason: str = ""
    message: str = ""


class TurnRequest(msgspec.Struct, omit_defaults=True, gc=False):
    run: str
    now: int
    nodes: int
    """How many the run has."""
    results: list[CallResult]
    """In the order in which they came: all of them with a history, and otherwise the new ones."""
    execution: str = ""
    turns: int = 0
    """With `execution`, which live function may take this turn."""
    history: History | None = None


class Ask(msgspec.Struct, array_like=True, gc=False):
    node: int
    call: dict[str, Any] | None
    """What the step is opened with: `name`, `args`, `digest`, and whatever else its node reads. None if its
    node says all."""


class Failure(msgspec.Struct, omit_defaults=True):
    code: str
    message: str
    reason: str = ""
    step: str = ""
    rejected: bool = False


class Turn(msgspec.Struct, omit_defaults=True, gc=False):
    execution: str = ""
    """Empty if the function that was to take the turn is gone, and so needs the history."""
    results: int = 0
    """How many it has been given in all."""
    nodes: list[Node] = []
    asks: list[Ask] = []
    cancels: list[int] = []
    releases: list[int] = []
    draws: dict[str, list[Any]] = {}
    output: dict[str, Any] | None = None
    failure: Failure | None = None
    conflicts: list[Conflict] = []
    """If there are any, nothing else of the turn counts."""


@runtime_checkable
class TakesTurns(Protocol):
    """A function's skill, in the process where the function runs."""

    def is_alive(self, run: str, execution: str, turns: int) -> bool: ...

    def take_turn(self, request: TurnRequest) -> Turn | None:
        """At once, and outside any task. None if the function is gone, and so needs the history."""
