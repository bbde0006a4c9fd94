"""Whether a run can be retried, and what a retry from where it stopped would do."""

from typing import NamedTuple

from threadwork.plan.graph import Call
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.runs.reruns import approval_actions, outlook


class RetryOffer(NamedTuple):
    asks_again: list[str]
    """The ids of the approvals that were given, and are not kept."""
    state: str
    visit: int
    """Where a state machine goes on. Empty and 0 if it starts at its beginning."""


def retry_offer(run: LiveRun, retried: bool) -> RetryOffer | None:
    if retried or not run.state.ended or run.row.parent is not None or not run.row.salt:
        return None
    core, steps = run.core, run.state.steps
    if run.state.outcome == "succeeded":  # It is repeated from a step that is yet to be chosen.
        return RetryOffer([], "", 0)
    approvals = approval_actions()
    asks = any(isinstance(node.work, Call) and node.work.action in approvals for node in core.program.nodes)
    if not asks and run.state.state is None:
        return RetryOffer([], "", 0)
    kept, point = outlook(run, run.version.plan, None, same_vars=True)
    again = {
        node.id: None
        for step in steps[point.step if point else 0 :]
        if isinstance((node := core.node(step)).work, Call) and node.work.action in approvals
        if step.phase == "succeeded" and step.number not in kept
    }
    if point is None:
        return RetryOffer([*again], "", 0)
    visits = sum(step.node == point.visit.node for step in steps[: point.visit.number + 1])
    return RetryOffer([*again], core.node(point.visit).id, visits)
