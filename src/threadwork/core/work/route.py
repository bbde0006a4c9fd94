"""A condition, a switch or a join: the first case that holds names the port."""

from threadwork.core.decision import Behaviour, Decision
from threadwork.core.records import Cause
from threadwork.core.scope import Scope
from threadwork.core.state import StepRun
from threadwork.core.work.base import begin_body, work_of
from threadwork.expr.evaluation import EvaluationError, holds
from threadwork.plan.graph import Route


class RouteBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        scope = Scope(decision.run, step)
        # A default applies when nothing else does, wherever it was written.
        cases = sorted(work_of(decision, step, Route).cases, key=lambda case: case.condition is None)
        # Before any record, so that the evaluation can be paused.
        try:
            taken = next((one for one in cases if one.condition is None or holds(one.condition, scope)), None)
        except EvaluationError:
            begin_body(decision, step)
            raise
        begin_body(decision, step)
        if taken is not None:
            decision.succeed(step, step.input or {}, taken.port)
            return
        decision.fail(
            step, Cause("no_branch", permanent=True), "none of its conditions holds, and it has no default"
        )
