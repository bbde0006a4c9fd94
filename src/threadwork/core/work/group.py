"""A DAG: each step starts as soon as its own edges are settled."""

from msgspec.structs import replace

from threadwork.core.decision import Behaviour, Decision
from threadwork.core.scope import Scope
from threadwork.core.state import Frame, Problem, StepRun
from threadwork.core.work.base import begin_body, inherited, work_of
from threadwork.expr.evaluation import read
from threadwork.plan.graph import Group


class GroupBehaviour(Behaviour):
    def begin(self, decision: Decision, step: StepRun) -> None:
        group = work_of(decision, step, Group)
        begin_body(decision, step, [read(path, Scope(decision.run, step)) for path in group.reads] or None)
        for node in decision.run.program.entries[step.node]:
            decision.open(node, step.number)
        if not group.nodes:
            decision.succeed(step)

    def child_ended(self, decision: Decision, step: StepRun, child: StepRun) -> None:
        program, frame = decision.run.program, step.frame
        group = program.nodes[step.node].work
        assert type(group) is Group and frame is not None
        if child.phase != "succeeded" and child.unhandled and not child.refused and not group.tolerant:
            decision.close(step, "failed", inherited(child.problem))
            return
        if frame.gates and not group.tolerant and not _has_readers_left(decision, step, frame):
            decision.close(step, "failed", _problem(frame))
            return
        for edge in program.nodes[child.node].edges:
            arrival = frame.arrivals[edge.target]
            if arrival.count == program.incoming[edge.target] and edge.target not in frame.latest:
                decision.open(edge.target, step.number)
        if frame.live:
            return
        if frame.problem is None:
            decision.succeed(step)
        else:
            decision.close(step, "failed", _problem(frame))


def _has_readers_left(decision: Decision, step: StepRun, frame: Frame) -> bool:
    """After a refusal, the group goes on only for the steps whose condition reads it."""
    program = decision.run.program
    return any(
        (node not in frame.latest or frame.latest[node] in frame.live)
        and not set(frame.gates).isdisjoint(program.nodes[node].reads_gates)
        for node in program.readers[step.node]
    )


def _problem(frame: Frame) -> Problem:
    problem = inherited(frame.problem)
    return Problem(replace(problem.cause, gates=frame.gates), problem.message)
