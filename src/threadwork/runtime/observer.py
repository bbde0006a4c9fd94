"""What the runtime tells whoever measures it, beyond the records of runs. By default nobody listens."""

from hashlib import sha256
from typing import Literal, NamedTuple

from threadwork.runtime.runs.cache import LiveRun

CALL_TASK = "effect "
"""With the effect's id, the name of the task that calls a skill."""


class Receiver(NamedTuple):
    workspace: str
    kind: str
    endpoint: str


class Observer:
    """Each may be called inside a job, which may yet be rolled back."""

    def attempted(self, receiver: Receiver, succeeded: bool, wanted_at_ms: int, began_at_ms: int) -> None:
        """One attempt at a delivery has ended."""

    def gave_up(self, receiver: Receiver) -> None:
        """A delivery became a dead letter."""

    def repeated(self, what: Literal["trigger", "answer", "request"]) -> None:
        """Something came a second time, and was known for that."""


def trace_id(run: LiveRun) -> str:
    """Ids are derived, so that every process arrives at the same ones. A family shares one trace."""
    return sha256(run.row.root.encode()).hexdigest()[:32]


def span_id(run_id: str, step: int | None = None) -> str:
    return sha256(f"{run_id}/{step}".encode()).hexdigest()[:16]


def traceparent(run: LiveRun, step: int) -> str:
    """The header of W3C Trace Context: version 0, and sampled."""
    return f"00-{trace_id(run)}-{span_id(run.id, step)}-01"
