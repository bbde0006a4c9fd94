"""A condition, a switch or a join: the first case that holds names the port."""

from threadwork.core.decision import Behaviour, Decision
from threadwork.core.records import Cause
from threadwork.core.scope import Scope
from threadwork.core.state import StepRun
from threadwork.core.work.base import begin_body, work_of
from threadwork.expr.evaluation import holds
from threadwork.plan.graph import Route


class RouteBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        begin_body(decision, step)
        scope = Scope(decision.run, step)
        # A default applies when nothing else does, wherever it was written.
        for case in sorted(work_of(decision, step, Route).cases, key=lambda case: case.condition is None):
            if case.condition is None or holds(case.condition, scope):
                decision.succeed(step, step.input or {}, case.port)
                return
        decision.fail(
            step, Cause("no_branch", permanent=True), "none of its conditions holds, and it has no default"
        )
