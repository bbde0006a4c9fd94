"""A step that asks for an effect, and what becomes of it."""

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.scope import Scope
from threadwork.core.state import Activation
from threadwork.core.turn import Turn, shape_output
from threadwork.core.work.base import Behaviour, work_of
from threadwork.errors import InvalidError
from threadwork.expr.evaluation import evaluate
from threadwork.plan.durations import format_duration
from threadwork.plan.graph import COMPLETED, TIMEOUT, Call

MAX_CRASHES = 5
"""A call that was under way in this many crashes in a row may be their cause."""


class CallBehaviour(Behaviour):
    def begin(self, turn: Turn, step: Activation) -> None:
        arguments = None
        if not step.attempts:
            arguments = {}
            for name, value in work_of(turn, step, Call).arguments.items():
                arguments[name] = evaluate(value, Scope(turn.run, step))
        turn.emit(r.EffectRequested(turn.now, step.number, step.attempts + 1, 0, arguments))

    def alarm_rang(self, turn: Turn, step: Activation, due: int) -> None:
        """The action that set the alarm answers it."""


def began(turn: Turn, step: Activation, input: inputs.Began) -> None:
    deadline, timeout_ms = step.deadline, turn.run.node(step).timeout_ms
    if step.phase in ("requested", "parked") and timeout_ms is not None:
        deadline = turn.now + timeout_ms
    turn.emit(
        r.EffectBegan(turn.now, step.number, deadline, input.waiting, input.holds, input.alarm, input.event)
    )
    if input.event in turn.state.kept_events:
        data = turn.state.kept_events[input.event]
        turn.emit(r.EventTaken(turn.now, step.number, input.event))
        turn.succeed(step, data)


def failed(turn: Turn, step: Activation, input: inputs.Failed) -> None:
    if input.delivery == "unknown" and not turn.run.node(step).repeatable:
        turn.emit(r.StepUncertain(turn.now, step.number, input.message))
        return
    unsent = input.delivery == "unsent"
    turn.fail(
        step, input.cause, input.message, input.output, retry_after_ms=input.retry_after_ms, unsent=unsent
    )


def timed_out(turn: Turn, step: Activation) -> None:
    node = turn.run.node(step)
    assert node.timeout_ms is not None
    message = f"timed out after {format_duration(node.timeout_ms)}"
    if not isinstance(node.work, Call):
        turn.abort(step, r.Cause("step_timed_out", port=TIMEOUT), message)
        return
    may_have_arrived = step.holds == "call"
    turn.abandon(step, undo=True)
    if may_have_arrived and not node.repeatable:
        turn.emit(r.StepUncertain(turn.now, step.number, f"the call {message}, and may have arrived"))
    else:
        turn.fail(step, r.Cause(node.work.timeout_code, port=TIMEOUT), message, node.work.timeout_output)


def lost(turn: Turn, step: Activation, *, crashed: bool) -> None:
    crashes = step.crashes + crashed
    if not turn.run.node(step).repeatable:
        turn.emit(r.StepUncertain(turn.now, step.number, "its process stopped during the call"))
    elif crashes >= MAX_CRASHES:
        turn.emit(r.StepUncertain(turn.now, step.number, f"its process died during {crashes} calls in a row"))
    else:
        turn.emit(r.EffectRequested(turn.now, step.number, step.attempts, crashes))


def doubted(turn: Turn, step: Activation, why: str) -> None:
    """It counts as begun, for an undo and for the retries of a group around it."""
    began(turn, step, inputs.Began(step.number))
    turn.emit(r.StepUncertain(turn.now, step.number, why))


def resolve(turn: Turn, step: Activation, input: inputs.Resolve) -> None:
    node = turn.run.node(step)
    if step.phase != "uncertain":
        raise InvalidError(f"step '{node.id}' is not uncertain, so there is nothing to resolve")
    output = shape_output(node, input.output or {}) if input.outcome == "done" else None
    turn.emit(r.StepResolved(turn.now, step.number, input.outcome, input.by))
    if input.outcome == "done":
        turn.finish(step, "succeeded", COMPLETED, output)
    elif input.outcome == "retry":
        turn.retry_when_ready(step)
    else:
        turn.fail(step, r.Cause("step_failed", "resolved", permanent=True), "a person resolved it as failed")
