"""The core's one entrance: what follows from an input."""

from threadwork.core import ending, events, inputs
from threadwork.core import records as r
from threadwork.core.resuming import RESUMED
from threadwork.core.run import Run
from threadwork.core.state import Activation
from threadwork.core.statuses import EFFECT_PHASES
from threadwork.core.turn import Turn
from threadwork.core.work import BEHAVIOURS, call
from threadwork.plan.graph import COMPLETED


def decide(run: Run, input: inputs.Input, now: int) -> list[r.Record]:
    """The records that follow from the input. They have been folded into the run."""
    turn = Turn(run, now, BEHAVIOURS, ending.go_on)
    state = run.state
    # Every call brings the first two, and a `match` is slow to tell them.
    if type(input) is inputs.Began and not state.ended:
        if (step := state.steps[input.step]).phase in EFFECT_PHASES:
            call.began(turn, step, input)
    elif type(input) is inputs.Succeeded and not state.ended:
        _succeeded(turn, state.steps[input.step], input)
    else:
        _decide_for_run(turn, input)
    turn.start_opened()
    return turn.records


def _succeeded(turn: Turn, step: Activation, input: inputs.Succeeded) -> None:
    if step.phase in EFFECT_PHASES and not input.source and input.attempt == step.attempts:
        turn.succeed(step, input.output)
    elif step.phase in _TAKES_STORED_OUTPUT.get(input.source, ()):
        turn.finish(step, "succeeded", COMPLETED, input.output, source=input.source)


def _decide_for_run(turn: Turn, input: inputs.Input) -> None:
    run, state, now = turn.run, turn.state, turn.now
    match input:
        case inputs.Cancel():
            ending.cancel(turn, input)
        case inputs.Event():
            events.deliver(turn, input)
        case _ if state.ended:
            pass
        case inputs.Tick():
            _tick(turn)
        case inputs.Create():
            data = {"input": input.input, "trigger": input.trigger, "vars": input.vars}
            turn.emit(r.RunCreated(now, input.run, input.digest, input.by, input.retry_of, data))
        case inputs.Begin():
            if not state.steps:
                timeout_ms = run.program.plan.timeout_ms
                turn.emit(r.RunBegan(now, None if timeout_ms is None else now + timeout_ms))
                _begin(turn, input.history)
        case _:
            _decide_for_step(turn, state.steps[input.step], input)


def _begin(turn: Turn, history: tuple[r.Record, ...]) -> None:
    if not history:
        turn.open(turn.run.program.plan.main, r.TOP)
        return
    *past, point = history
    assert isinstance(point, r.StepOpened)
    for record in past:
        record.at = turn.now
        turn.emit(record)
    turn.emit(r.StepNoted(turn.now, 0, RESUMED))
    turn.open(point.node, point.parent, input=point.data)


def _decide_for_step(turn: Turn, step: Activation, input: inputs.Input) -> None:
    in_effect = step.phase in EFFECT_PHASES
    match input:
        case inputs.Failed() if (in_effect or step.phase == "queued") and input.attempt == step.attempts:
            call.failed(turn, step, input)
        case inputs.Admitted() if step.phase == "queued":
            turn.attempt(step)
        case inputs.Parked() if step.phase == "requested":
            turn.emit(r.EffectParked(turn.now, step.number))
        case inputs.CacheMissed() if step.phase == "lookup":
            turn.recover(step, cache_missed=True)
        case inputs.Lost() | inputs.Stopped() if step.number in turn.state.stopping:
            turn.emit(r.EffectStopped(turn.now, step.number))
            for outer in turn.run.lineage(step):
                turn.retry_when_ready(outer)
            ending.go_on(turn)
        case inputs.Lost() if step.holds == "call":
            call.lost(turn, step, crashed=input.crashed)
        case inputs.Doubted() if step.phase in ("requested", "parked"):
            call.doubted(turn, step, input.why)
        case inputs.Resolve():
            call.resolve(turn, step, input)
        case inputs.Note():
            turn.emit(r.StepNoted(turn.now, step.number, input.kind, input.by, input.data))


_TAKES_STORED_OUTPUT = {"key": ("queued",), "cache": ("lookup",), "kept": ("requested", "parked")}


def _tick(turn: Turn) -> None:
    timer = turn.run.next_timer()
    if timer is None or timer[0] > turn.now:
        return
    due, number = timer
    if number == r.TOP:
        ending.time_out(turn)
        return
    step = turn.state.steps[number]
    if step.alarm != due:
        call.timed_out(turn, step)
        return
    turn.emit(r.AlarmRang(turn.now, number))
    if step.phase == "backoff":
        turn.retry_when_ready(step)
    else:
        turn.guarded(step, turn.behaviour(step).alarm_rang, due)
