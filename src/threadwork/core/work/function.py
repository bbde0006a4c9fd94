"""A function outside the core asks for calls, and is given their results in the order in which they came.

Whoever has the function at hand answers `TurnWanted` and `CallReturned` with a `Turn`. Anyone else opens a
step that calls for one, as an agent calls its model.
"""

from bisect import bisect_left
from typing import Any

import msgspec

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.decision import Behaviour, Decision
from threadwork.core.outputs import output_of
from threadwork.core.run import Run
from threadwork.core.state import FunctionState, Problem, StepRun
from threadwork.core.work.base import begin_body, frame_of, inherited, work_of
from threadwork.core.work.driven import awaits_release, release
from threadwork.plan.graph import COMPLETED, FAILED, REJECTED, Call, Function, Gated
from threadwork.plan.turns import (
    HOLD_STEP,
    CallResult,
    Conflict,
    History,
    RecordedCall,
    Turn,
    TurnRequest,
    bare_digest,
)


class FunctionBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        begin_body(decision, step)
        decision.emit(r.TurnWanted(decision.now, step.number, replay=True))

    def child_ended(self, decision: Decision, step: StepRun, child: StepRun) -> None:
        node = decision.run.nodes[child.node]
        if not node.driven:
            _turn_step_ended(decision, step, child)
        elif node.id != HOLD_STEP:
            decision.emit(r.CallReturned(decision.now, child.number))
        elif child.phase == "succeeded":
            _accept(decision, step)
        elif child.phase == "rejected":
            message = "its workflow's code has changed, and the owner refused to go on with it"
            decision.abort(step, r.Cause("code_changed", permanent=True), message)


def drive(decision: Decision, step: StepRun, input: inputs.Drive) -> None:
    if step.phase != "nested" or step.closing is not None:
        return
    act = input.act
    if type(act) is Turn:
        _take(decision, step, act)
    elif act == "call":
        decision.open(work_of(decision, step, Function).turn, step.number)
    elif act == "replay":
        decision.emit(r.TurnWanted(decision.now, step.number, replay=True))
    else:
        assert isinstance(act, tuple)
        decision.emit(r.NodesAdded(decision.now, (act[0],)))
        decision.open(len(decision.run.nodes) - 1, step.number, input=act[1])


def is_due(run: Run) -> bool:
    """Whether the function has news, and no turn is under way."""
    function, main = run.state.function, run.state.steps[0]
    if function is None or main.frame is None or main.phase != "nested" or main.closing is not None:
        return False
    if function.wanted_at is None and function.offered == len(function.results):
        return False
    frame, work = main.frame, run.nodes[main.node].work
    assert type(work) is Function
    return frame.latest.get(work.turn) not in frame.live


def request(run: Run, now: int, *, replay: bool) -> TurnRequest:
    state, function = run.state, run.state.function
    assert function is not None
    if function.execution and not replay:
        results = []
        for number in function.results[function.seen :]:
            results.append(_result(run, function, number))
        return TurnRequest(state.id, now, len(run.nodes), results, function.execution, function.turns)
    calls = (state.steps[number] for number in function.calls)
    history = History(
        state.input,
        state.trigger,
        state.vars,
        [_recorded(run, step) for step in calls],
        function.draws,
        seen=function.seen if function.turns else None,
        accepted=function.accepted,
        excused=function.excused,
    )
    results = [_result(run, function, number) for number in function.results]
    return TurnRequest(state.id, now, len(run.nodes), results, turns=function.turns, history=history)


def changes_anything(run: Run, turn: Turn) -> bool:
    function, steps = function_of(run), run.state.steps
    if turn.conflicts or function.held:
        return not _are_alike(turn.conflicts, function.held) or hold_step(run) is None
    return (
        bool(turn.asks or turn.failure or turn.output is not None)
        or any(_may_stop(steps[function.calls[call]]) for call in turn.cancels)
        or any(awaits_release(run, steps[function.calls[call]]) for call in turn.releases)
    )


def hold_step(run: Run) -> StepRun | None:
    """The open question to the owner of a held run."""
    live = (run.state.steps[number] for number in frame_of(run.state.steps[0]).live)
    return next((step for step in live if run.node(step).id == HOLD_STEP), None)


def call_of(run: Run, step: StepRun) -> dict[str, Any]:
    """What the function asked for."""
    if step.input is not None:
        return dict(step.input)
    work = run.node(step).work
    assert isinstance(work, Call)
    return {"name": work.subject, "args": {}, "digest": bare_digest(work.action, work.subject)}


def function_of(run: Run) -> FunctionState:
    assert run.state.function is not None
    return run.state.function


def _recorded(run: Run, step: StepRun) -> RecordedCall:
    node, has_begun = run.node(step), True
    if type(gated := node.work) is Gated:
        node, has_begun = run.nodes[gated.call], step.frame is not None and gated.call in step.frame.latest
    action, subject = (node.work.action, node.work.subject) if isinstance(node.work, Call) else ("", "")
    digest = call_of(run, step)["digest"]
    return RecordedCall(run.node(step).id, digest, action, subject, has_begun and not node.repeatable)


def _may_stop(step: StepRun) -> bool:
    return step.live and step.closing is None


def _result(run: Run, function: FunctionState, number: int) -> CallResult:
    call = bisect_left(function.calls, abs(number))
    if number < 0:
        return CallResult(call, "approved")
    step = run.state.steps[number]
    if step.phase == "succeeded":
        return CallResult(call, "succeeded", output_of(run, step) if step.output is None else step.output)
    if step.phase == "skipped" and step.port is not None:
        return CallResult(call, "skipped")
    if step.problem is None or step.phase not in ("failed", "rejected"):
        return CallResult(call, "failed", None, "cancelled", "", "it was cancelled")
    cause, output = step.problem.cause, output_of(run, step)
    if step.phase == "failed":
        return CallResult(call, "failed", output, cause.code, cause.reason, step.problem.message)
    if step.frame is not None:  # Its approval says who rejected it.
        output = output_of(run, run.state.steps[step.frame.children[-1]])
    return CallResult(call, "rejected", output, cause.code, cause.reason, step.problem.message)


def _turn_step_ended(decision: Decision, step: StepRun, child: StepRun) -> None:
    if child.phase != "succeeded":
        decision.close(step, "failed", inherited(child.problem))
        return
    function = function_of(decision.run)
    is_outdated = function.wanted_at is not None and function.wanted_at > child.number
    try:
        turn = msgspec.convert(output_of(decision.run, child), Turn)
    except msgspec.ValidationError:  # A person who resolves the step may give it any output.
        turn = Turn()
    if turn.execution:
        _take(decision, step, turn)
    if step.phase == "nested" and step.closing is None:
        if is_outdated or not turn.execution:
            decision.emit(r.TurnWanted(decision.now, step.number, replay=True))
        elif function.offered < len(function.results):
            decision.emit(r.TurnWanted(decision.now, step.number))


def _take(decision: Decision, step: StepRun, turn: Turn) -> None:
    run, now, steps = decision.run, decision.now, decision.state.steps
    function = function_of(run)
    if function.held and not _are_alike(function.held, turn.conflicts) and (asking := hold_step(run)):
        decision.cancel(asking, undo=False)
    if turn.conflicts:
        conflicts = msgspec.json.decode(msgspec.json.encode(turn.conflicts))
        decision.emit(r.RunHeld(now, step.number, turn.results, conflicts))
        return
    if turn.nodes:
        decision.emit(r.NodesAdded(now, tuple(turn.nodes)))
    execution = "" if turn.execution == function.execution else turn.execution
    data = {"draws": turn.draws, "output": turn.output} if turn.draws or turn.output else None
    decision.emit(r.TurnTaken(now, step.number, turn.results, len(turn.asks), execution, data))
    for ask in turn.asks:
        decision.open(ask.node, step.number, input=ask.call)
    if (failure := turn.failure) is not None:
        port = REJECTED if failure.rejected else FAILED
        cause = r.Cause(failure.code, failure.reason, port, True, failure.step)
        decision.close(step, "failed", Problem(cause, failure.message))
    elif turn.output is None:
        for call in turn.cancels:
            decision.cancel(steps[function.calls[call]], undo=False)
        for call in turn.releases:
            if awaits_release(run, gated := steps[function.calls[call]]):
                release(decision, gated)
    elif frame_of(step).live:
        decision.close(step, "succeeded")
    else:
        decision.finish(step, "succeeded", COMPLETED)


def _accept(decision: Decision, step: StepRun) -> None:
    """The calls that the new ones replace are stopped, so their approvals leave the inbox."""
    function = function_of(decision.run)
    replaced = [function.calls[each.recorded] for each in function.held if each.recorded is not None]
    decision.emit(r.ChangeAccepted(decision.now, step.number))
    for number in replaced:
        decision.cancel(decision.state.steps[number], undo=False)
    decision.emit(r.TurnWanted(decision.now, step.number, replay=True))


def _are_alike(some: list[Conflict], others: list[Conflict]) -> bool:
    """Whichever lines they stand on."""

    def identity(conflicts: list[Conflict]) -> list[tuple[str, str, int | None]]:
        return [(each.id, each.digest, each.recorded) for each in conflicts]

    return identity(some) == identity(others)
