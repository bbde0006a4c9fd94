"""A state: its work, the events that it takes, and the way out of it."""

from collections.abc import Iterator

from threadwork.core import records as r
from threadwork.core.decision import Behaviour, Decision
from threadwork.core.scope import Scope
from threadwork.core.state import StepRun
from threadwork.core.work.base import begin_body, frame_of, inherited, work_of
from threadwork.expr.evaluation import EvaluationError, holds
from threadwork.plan.graph import INNER_EVENTS, State, Transition


class StateBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        begin_body(decision, step)
        _set_alarm(decision, step, after_ms=-1)
        if (body := work_of(decision, step, State).body) is not None:
            decision.open(body, step.number)
        _advance(decision, step)

    def child_ended(self, decision: Decision, step: StepRun, child: StepRun) -> None:
        frame = frame_of(step)
        state = work_of(decision, step, State)
        if not child.unhandled or (frame.transition is not None and child.node == state.body):
            _advance(decision, step)
        elif frame.transition is not None or not _take_failure(decision, step, child):
            decision.close(step, "failed", inherited(child.problem))

    def alarm_rang(self, decision: Decision, step: StepRun, due: int) -> None:
        assert step.started_at is not None
        elapsed_ms = due - step.started_at
        _set_alarm(decision, step, after_ms=elapsed_ms)
        scope = Scope(decision.run, step)
        timed = (
            index
            for index, transition in enumerate(work_of(decision, step, State).transitions)
            if transition.after_ms == elapsed_ms and _allows(transition, scope)
        )
        if (index := next(timed, None)) is not None:
            take(decision, step, index)
        else:
            _advance(decision, step)


def transition_for(decision: Decision, step: StepRun, name: str, scope: Scope) -> int | None:
    """The first transition that takes this event."""
    for index, transition in enumerate(work_of(decision, step, State).transitions):
        if transition.event == name and _allows(transition, scope):
            return index
    return None


def outside_events(decision: Decision, step: StepRun) -> Iterator[str]:
    """The events that the state would take now, or might, given the right data."""
    for transition in work_of(decision, step, State).transitions:
        if transition.event and transition.event not in INNER_EVENTS:
            scope = Scope(decision.run, step, {"event": {"name": transition.event, "data": {}}})
            try:
                if _allows(transition, scope):
                    yield transition.event
            except EvaluationError:
                yield transition.event


def take(decision: Decision, step: StepRun, index: int) -> None:
    transition = work_of(decision, step, State).transitions[index]
    decision.emit(r.TransitionTaken(decision.now, step.number, index))
    if transition.port is not None:
        decision.cancel_children(step, undo=False)
    elif transition.action is not None:
        decision.open(transition.action, step.number)
    _advance(decision, step)


def _allows(transition: Transition, scope: Scope) -> bool:
    return transition.condition is None or holds(transition.condition, scope)


def _set_alarm(decision: Decision, step: StepRun, after_ms: int) -> None:
    assert step.started_at is not None
    delays_ms = (transition.after_ms for transition in work_of(decision, step, State).transitions)
    later_ms = [delay_ms for delay_ms in delays_ms if delay_ms is not None and delay_ms > after_ms]
    if later_ms:
        decision.emit(r.AlarmSet(decision.now, step.number, step.started_at + min(later_ms)))


def _raise(decision: Decision, step: StepRun, name: str) -> bool:
    decision.emit(r.EventRaised(decision.now, step.number, name))
    return _offer(decision, step, name)


def _offer(decision: Decision, step: StepRun, name: str) -> bool:
    index = transition_for(decision, step, name, Scope(decision.run, step))
    if index is not None:
        take(decision, step, index)
    return index is not None


def _take_failure(decision: Decision, step: StepRun, child: StepRun) -> bool:
    """Whether a transition takes it. One in answer to `fail` is not answered again."""
    cause = next(
        (each for each in work_of(decision, step, State).transitions if each.action == child.node), None
    )
    if cause is None or cause.event in INNER_EVENTS or child.refused:
        return (cause is None or cause.event != "fail") and _raise(decision, step, "fail")
    # What a timer or an outside event set off is not the state's work, which may still complete.
    return _offer(decision, step, "fail")


def _advance(decision: Decision, step: StepRun) -> None:
    """Does what comes next, once nothing is running in the state."""
    state, frame = work_of(decision, step, State), frame_of(step)
    if frame.live or not step.live or step.closing is not None:
        return
    if frame.transition is not None:
        transition = state.transitions[frame.transition]
        for group in (state.exit, transition.action):
            if group is not None and group not in frame.latest:
                decision.open(group, step.number)
                return
        decision.finish(step, "succeeded", transition.port)
    elif state.final is not None:
        decision.finish(step, "succeeded")
    elif frame.raised in ("", "complete"):
        if not _raise(decision, step, "auto" if frame.raised else "complete"):
            _advance(decision, step)
    elif step.alarm is None and not any(
        transition.port is not None and transition.event and transition.event not in INNER_EVENTS
        for transition in state.transitions
    ):
        decision.abort(
            step, r.Cause("no_branch"), f"no transition leads out of state '{decision.run.node(step).id}'"
        )
