"""What the kinds of work share."""

from typing import Any, TypeVar

from msgspec.structs import replace

from threadwork.core.decision import Decision
from threadwork.core.records import BodyBegan
from threadwork.core.state import Frame, Problem, StepRun
from threadwork.plan.graph import FAILED

W = TypeVar("W")


def work_of(decision: Decision, step: StepRun, kind: type[W]) -> W:
    work = decision.run.program.nodes[step.node].work
    assert isinstance(work, kind)
    return work


def frame_of(step: StepRun) -> Frame:
    assert step.frame is not None
    return step.frame


def begin_body(decision: Decision, step: StepRun, arguments: Any = None) -> None:
    timeout_ms = decision.run.node(step).timeout_ms
    decision.emit(
        BodyBegan(
            decision.now, step.number, None if timeout_ms is None else decision.now + timeout_ms, arguments
        )
    )


def inherited(problem: Problem | None) -> Problem:
    """A child's problem as its parent's. The child's timeout is no timeout of the parent."""
    assert problem is not None
    if problem.cause.gates:
        return problem
    return Problem(replace(problem.cause, port=FAILED), problem.message)
