"""A graph that may loop: every edge that fires activates its target, until an end is reached."""

from threadwork.core.decision import Behaviour, Decision
from threadwork.core.records import Cause, EdgeArrived
from threadwork.core.scope import Scope, readable_output
from threadwork.core.state import Problem, StepRun
from threadwork.core.work.base import begin_body, frame_of, inherited, work_of
from threadwork.errors import InvalidError
from threadwork.expr.evaluation import EvaluationError, evaluate
from threadwork.plan.graph import Edge, End, Network, State
from threadwork.plan.types import conform_fields


class NetworkBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        begin_body(decision, step)
        _fire(decision, step, work_of(decision, step, Network).entry, "entry", Scope(decision.run, step))

    def child_ended(self, decision: Decision, step: StepRun, child: StepRun) -> None:
        node = decision.run.node(child)
        end = node.work.final if isinstance(node.work, State) else node.work
        if child.unhandled:
            decision.close(step, "failed", inherited(child.problem))
            return
        if isinstance(end, End):
            _end(decision, step, child, end)
            return
        scope = Scope(decision.run, child, {"output": readable_output(decision.run, child)})
        for position, edge in enumerate(node.edges):
            if edge.port == child.port and step.closing is None:
                _fire(decision, step, edge, f"{child.node}.{position}", scope)
        if not frame_of(step).live and step.closing is None:
            message = f"nothing can follow '{node.id}' (it left by '{child.port}'), and no end was reached"
            decision.abort(step, Cause("no_branch"), message)


class EndBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        begin_body(decision, step)
        decision.succeed(step, step.input or {})


def _fire(decision: Decision, network: StepRun, edge: Edge, name: str, scope: Scope) -> None:
    frame, target = frame_of(network), decision.run.program.nodes[edge.target]
    visits = frame.visits.get(edge.target, 0)
    if target.join and visits:
        return
    if visits >= target.max_visits:
        decision.abort(network, Cause("loop_limit"), f"'{target.id}' was reached more than {visits} times")
        return
    values = {field: evaluate(value, scope) for field, value in edge.bindings.items()}
    if target.join:
        decision.emit(EdgeArrived(decision.now, network.number, edge.target, name, values))
        join = frame.joins[edge.target]
        if target.join == "all" and len(join.edges) < decision.run.program.incoming[edge.target]:
            return
        values = dict(join.values)
    if target.input is not None:
        try:
            values = conform_fields(target.input, values, f"{target.id}.input", allow_extra=True)
        except InvalidError as error:
            raise EvaluationError(str(error)) from None
    decision.open(
        edge.target, network.number, input=values if target.join or target.input is not None else None
    )


def _end(decision: Decision, network: StepRun, last: StepRun, end: End) -> None:
    problem, error = None, decision.state.error
    if end.outcome == "failed":
        message = f"it ended at '{decision.run.node(last).id}'"
        if error is not None:
            message += f", after '{error.cause.origin}' failed: {error.message}"
        problem = Problem(Cause(end.code or (error.cause.code if error else "step_failed")), message)
    decision.close(network, end.outcome, problem, end=last.number)
