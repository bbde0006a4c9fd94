"""A step that asks for an effect, and what becomes of it."""

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.decision import Behaviour, Decision, shape_output
from threadwork.core.run import Run
from threadwork.core.scope import Scope
from threadwork.core.state import StepRun
from threadwork.core.work.base import work_of
from threadwork.errors import InvalidError
from threadwork.expr.evaluation import evaluate
from threadwork.plan.durations import format_duration
from threadwork.plan.graph import COMPLETED, TIMEOUT, Call

MAX_CRASHES = 5
"""A call that was running in this many crashes in a row may be their cause."""


class CallBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        arguments = None
        if not step.attempts:
            arguments = {}
            for name, value in work_of(decision, step, Call).arguments.items():
                arguments[name] = evaluate(value, Scope(decision.run, step))
        decision.emit(r.EffectRequested(decision.now, step.number, step.attempts + 1, 0, arguments))

    def alarm_rang(self, decision: Decision, step: StepRun, due: int) -> None:
        """The action that set the alarm answers it."""


def beginning(run: Run, step: StepRun, input: inputs.Began, now: int) -> r.EffectBegan:
    deadline, timeout_ms = step.deadline, run.nodes[step.node].timeout_ms
    if step.phase in ("requested", "parked") and timeout_ms is not None:
        deadline = now + timeout_ms
    return r.EffectBegan(now, step.number, deadline, input.waiting, input.holds, input.alarm, input.event)


def began(decision: Decision, step: StepRun, input: inputs.Began) -> None:
    decision.emit(beginning(decision.run, step, input, decision.now))
    if input.event in decision.state.kept_events:
        data = decision.state.kept_events[input.event]
        decision.emit(r.EventTaken(decision.now, step.number, input.event))
        decision.succeed(step, data)


def failed(decision: Decision, step: StepRun, input: inputs.Failed) -> None:
    if input.delivery == "unknown" and not decision.run.node(step).repeatable:
        decision.emit(r.StepUncertain(decision.now, step.number, input.message))
        return
    unsent = input.delivery == "unsent"
    decision.fail(
        step, input.cause, input.message, input.output, retry_after_ms=input.retry_after_ms, unsent=unsent
    )


def timed_out(decision: Decision, step: StepRun) -> None:
    node = decision.run.node(step)
    assert node.timeout_ms is not None
    message = f"timed out after {format_duration(node.timeout_ms)}"
    if not isinstance(node.work, Call):
        decision.abort(step, r.Cause("step_timed_out", port=TIMEOUT), message)
        return
    may_have_arrived = step.holds == "call"
    decision.abandon(step, undo=True)
    if may_have_arrived and not node.repeatable:
        decision.emit(r.StepUncertain(decision.now, step.number, f"the call {message}, and may have arrived"))
    else:
        decision.fail(step, r.Cause(node.work.timeout_code, port=TIMEOUT), message, node.work.timeout_output)


def lost(decision: Decision, step: StepRun, *, crashed: bool, why: str) -> None:
    crashes, how = step.crashes + crashed, why and f": {why}"
    if not decision.run.node(step).repeatable:
        decision.emit(r.StepUncertain(decision.now, step.number, f"its process stopped during the call{how}"))
    elif crashes >= MAX_CRASHES:
        reason = f"its process died during {crashes} calls in a row{how}"
        decision.emit(r.StepUncertain(decision.now, step.number, reason))
    else:
        decision.emit(r.EffectRequested(decision.now, step.number, step.attempts, crashes))


def doubted(decision: Decision, step: StepRun, why: str) -> None:
    """It counts as begun, for an undo and for the retries of a group around it."""
    began(decision, step, inputs.Began(step.number))
    decision.emit(r.StepUncertain(decision.now, step.number, why))


def resolve(decision: Decision, step: StepRun, input: inputs.Resolve) -> None:
    node = decision.run.node(step)
    if step.phase != "uncertain":
        raise InvalidError(f"step '{node.id}' is not uncertain, so there is nothing to resolve")
    output = shape_output(node, input.output or {}) if input.outcome == "done" else None
    decision.emit(r.StepResolved(decision.now, step.number, input.outcome, input.by))
    if input.outcome == "done":
        decision.finish(step, "succeeded", COMPLETED, output)
    elif input.outcome == "retry":
        decision.retry_when_ready(step)
    else:
        decision.fail(
            step, r.Cause("step_failed", "resolved", permanent=True), "a person resolved it as failed"
        )
