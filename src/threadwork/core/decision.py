"""One decision: the life that every step shares, whatever its work.

A step is opened, may be skipped or queued, makes attempts, and finishes. What happens inside an attempt
is up to its kind of work. A finish reaches the parent at once, so the depth of calls is that of nesting;
a start goes through the agenda, so a long chain does not recurse.

What the allowance does not cover stays on the agenda, for a later decision. A turn evaluates its expressions
before it emits a record, so until then it can be paused, or dropped, and the journal shows nothing of it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace

from threadwork.core import records as r
from threadwork.core.allowance import FREE_RECORDS, LONG_START, RECORD, RUN_LIMIT, estimated_size
from threadwork.core.fold import FOLDS
from threadwork.core.outputs import assemble
from threadwork.core.retries import retry_delay_ms
from threadwork.core.run import Run
from threadwork.core.scope import Scope
from threadwork.core.state import Problem, StepRun
from threadwork.core.statuses import EFFECT_PHASES, RunOutcome, StepOutcome
from threadwork.errors import InvalidError
from threadwork.expr.budget import PATIENCE, Patience
from threadwork.expr.evaluation import EvaluationError, evaluate, holds
from threadwork.expr.jsonpath import pick
from threadwork.plan.graph import COMPLETED, REJECTED, TIMEOUT, Call, Node
from threadwork.plan.types import conform_fields


class Behaviour(ABC):
    """An `EvaluationError` from any of these fails the step."""

    @abstractmethod
    def begin(self, decision: "Decision", step: StepRun) -> None:
        """Begins an attempt."""

    def child_ended(self, decision: "Decision", step: StepRun, child: StepRun) -> None:
        """Not called once the step is closing."""
        raise AssertionError("this work has no steps inside it")

    def alarm_rang(self, decision: "Decision", step: StepRun, due: int) -> None:
        raise AssertionError("this work sets no alarm")

    def take_turn(self, decision: "Decision", step: StepRun) -> None:
        raise AssertionError("this work is on the agenda only to start")


class _LongTurnError(Exception):
    pass


class Decision:
    __slots__ = ("_behaviours", "_top_ended", "_turn_cost", "_turn_mark", "now", "records", "run", "state")

    def __init__(
        self,
        run: Run,
        now: int,
        behaviours: Mapping[type, Behaviour],
        top_ended: "Callable[[Decision], None]",
    ) -> None:
        self.run, self.state, self.now = run, run.state, now
        self.records: list[r.Record] = []
        self._behaviours, self._top_ended = behaviours, top_ended

    def emit(self, record: r.Record) -> None:
        self.records.append(record)
        FOLDS[type(record)](self.run, record)

    def behaviour(self, step: StepRun) -> Behaviour:
        return self._behaviours[type(self.run.nodes[step.node].work)]

    def open(
        self,
        node: int,
        parent: int,
        *,
        index: int | None = None,
        undoes: int | None = None,
        input: Any = None,
    ) -> None:
        steps = self.state.steps
        self.emit(r.StepOpened(self.now, len(steps), node, parent, index, undoes, input))

    def start_opened(self) -> None:
        """Ends the turn. The agenda grows while it is walked."""
        run, charged = self.run, FREE_RECORDS
        agenda = run.agenda
        while agenda:
            step = agenda[0]
            if step.phase != "new" and not run.awaits_turn(step):
                agenda.popleft()
                run.paused = None
            elif run.allowance.left <= 0:
                return
            elif run.spent > RUN_LIMIT and self.state.limited:
                self._overdraw()
            else:
                self._turn_cost, self._turn_mark, run.starting = 0, len(self.records), self
                try:
                    if run.paused is None:
                        self._take_turn(step)
                    else:
                        self._take_turn_slowly(step)
                except EvaluationError as error:
                    self._fail_on(step, error)
                except _LongTurnError:
                    self._take_turn_slowly(step)
                finally:
                    run.starting = None
                if (count := len(self.records)) > charged:
                    run.charge((count - charged) * RECORD + estimated_size(step.arguments))
                    charged = count
                if run.spent and step.attempts and step.frame is None:
                    run.spent = 0

    def charged(self, cost: int) -> None:
        """While an expression is evaluated within a turn."""
        self._turn_cost += cost
        if self._turn_cost > LONG_START and len(self.records) == self._turn_mark and not self.run.is_hurried:
            raise _LongTurnError

    def _take_turn_slowly(self, step: StepRun) -> None:
        """On a stack of its own, which is left where it stands when the allowance runs out."""
        from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]

        run = self.run
        if run.paused is None:
            own = _PausingDecision(run, self.now, self._behaviours, self._top_ended)
            own.patience = PATIENCE.get()
            run.paused = own, greenlet(partial(own.guarded, step, Decision._take_turn))
        own, stack = run.paused
        run.paused, run.starting, own.now, stack.parent = None, own, self.now, getcurrent()
        stack.switch()
        if stack.dead:
            self.records += own.records
        else:
            run.paused = own, stack

    def _overdraw(self) -> None:
        """Fails the main graph, the undo or the `finally` steps. What follows has an allowance of its own."""
        assert self.state.top is not None
        self.run.spent, top = 0, self.state.steps[self.state.top]
        if top.live and top.closing is None:
            message = "the run worked too long without calling anything; do this work in a skill"
            self.abort(top, r.Cause("loop_limit", permanent=True), message)

    def guarded(self, step: StepRun, act: Callable[..., None], *arguments: Any) -> None:
        """Acts on the step, and fails it if one of its expressions cannot be evaluated."""
        try:
            act(self, step, *arguments)
        except EvaluationError as error:
            self._fail_on(step, error)

    def _fail_on(self, step: StepRun, error: EvaluationError) -> None:
        self.abort(step, r.Cause("expression_error", permanent=True), str(error))

    def _take_turn(self, step: StepRun) -> None:
        if step.phase == "nested":
            self.behaviour(step).take_turn(self, step)
            return
        if step.phase != "new":
            self._top_ended(self)
            return
        frame = None if step.parent == r.TOP else self.state.steps[step.parent].frame
        if frame is not None and (arrival := frame.arrivals.get(step.node)) is not None:
            required = self.run.program.required.get(step.node)
            if arrival.starved or (required is not None and required not in arrival.fired):
                self.finish(step, "skipped")
                return
        node = self.run.nodes[step.node]
        held_back = step.gates and not set(step.gates) <= set(node.reads_gates)
        if held_back or (node.condition is not None and not holds(node.condition, Scope(self.run, step))):
            self.finish(step, "skipped", COMPLETED)
        elif node.key is not None:
            self.emit(r.StepQueued(self.now, step.number, evaluate(node.key, Scope(self.run, step))))
        else:
            self.attempt(step)

    def attempt(self, step: StepRun) -> None:
        """Begins an attempt, once the step has its permits."""
        node = self.run.nodes[step.node]
        if node.resources and step.phase != "queued":
            self.emit(r.StepQueued(self.now, step.number))
            return
        try:
            self._behaviours[type(node.work)].begin(self, step)
        except EvaluationError as error:
            self._fail_on(step, error)

    def retry_when_ready(self, step: StepRun) -> None:
        """Retries a step whose delay has passed, unless something from its last attempt still runs."""
        if step.phase != "backoff" or step.alarm is not None:
            return
        stragglers = (self.run.lineage(self.state.steps[number]) for number in self.state.stopping)
        if not any(outer is step for lineage in stragglers for outer in lineage):
            self.attempt(step)

    def succeed(self, step: StepRun, result: Any = None, port: str = COMPLETED) -> None:
        """Finishes with this result (None: what its own steps give), if it fits what was declared."""
        node = self.run.nodes[step.node]
        if node.picks or node.output:
            try:
                whole = assemble(self.run, step) if result is None else result
                result = shape_output(node, whole, Scope(self.run, step))
            except (InvalidError, EvaluationError) as error:
                self.fail(step, r.Cause("step_failed", "invalid_output"), str(error))
                return
        self.finish(step, "succeeded", port, result)

    def fail(
        self,
        step: StepRun,
        cause: r.Cause,
        message: str,
        output: Any = None,
        *,
        retry_after_ms: int = 0,
        unsent: bool = False,
    ) -> None:
        """Ends an attempt that has nothing running: the step is retried, recovered or finished."""
        node = self.run.node(step)
        changes: dict[str, Any] = {} if cause.origin or node.hidden else {"origin": node.id}
        if (node.gate and cause.port == TIMEOUT) or (node.gate == "closed" and cause.port == REJECTED):
            changes["gates"] = (node.id,)
        cause = replace(cause, **changes)
        if step.closing is not None and step.closing.status == "cancelled":
            self.emit(r.AttemptFailed(self.now, step.number, cause, None, message))
            self.finish(step, "failed")
            return
        delay_ms = retry_delay_ms(node.retries, step.attempts, cause, f"{self.state.id}/{step.number}")
        if delay_ms is None or cause.gates or not (unsent or self._is_repeatable(step)):
            self.emit(r.AttemptFailed(self.now, step.number, cause, None, message))
            self.recover(step, output)
        else:
            retry_at = self.now + max(delay_ms, retry_after_ms)
            self.emit(r.AttemptFailed(self.now, step.number, cause, retry_at, message))

    def _is_repeatable(self, step: StepRun) -> bool:
        """Another attempt at a group would also repeat each call that began inside it."""
        inside = (self.state.steps[number] for number in step.frame.children) if step.frame else ()
        return self.run.node(step).repeatable and all(self._is_repeatable(one) for one in inside if one.began)

    def recover(self, step: StepRun, output: Any = None, *, cache_missed: bool = False) -> None:
        """Settles a step whose last attempt has failed."""
        assert step.problem is not None
        node, cause = self.run.node(step), step.problem.cause
        status: StepOutcome = "rejected" if cause.port == REJECTED else "failed"
        if cause.gates:
            self.finish(step, status, cause.port, output, gates=tuple(sorted({*step.gates, *cause.gates})))
            return
        if node.gate and cause.port == REJECTED:
            self.finish(step, status, COMPLETED, output)
            return
        for recovery in (node.on_timeout if cause.port == TIMEOUT else "fail", node.on_failure):
            if recovery == "skip-and-warn":
                self.finish(step, "skipped", COMPLETED)
                return
            if recovery == "fallback-to-cache" and not cache_missed and step.attempts:
                self.emit(r.CacheWanted(self.now, step.number))
                return
        routed = (
            isinstance(node.work, Call)
            and cause.code != "expression_error"
            and any(edge.port == cause.port for edge in node.edges)
        )
        self.finish(step, status, cause.port if routed else None, output)

    def finish(
        self,
        step: StepRun,
        status: StepOutcome,
        port: str | None = None,
        output: Any = None,
        *,
        gates: tuple[str, ...] = (),
        source: Literal["", "key", "cache", "kept"] = "",
    ) -> None:
        self.emit(r.StepFinished(self.now, step.number, status, port, gates or step.gates, source, output))
        if step.parent == r.TOP:
            if not self.run.awaits_turn(step):
                self._top_ended(self)
            return
        parent = self.state.steps[step.parent]
        if parent.closing is not None:
            self._conclude(parent)
            return
        try:
            self._behaviours[type(self.run.nodes[parent.node].work)].child_ended(self, parent, step)
        except EvaluationError as error:
            self._fail_on(parent, error)

    def abort(self, step: StepRun, cause: r.Cause, message: str) -> None:
        """Fails the attempt, after stopping the steps inside it."""
        if step.phase == "nested":
            self.close(step, "failed", Problem(cause, message))
        else:
            self.fail(step, cause, message)

    def close(
        self,
        step: StepRun,
        status: RunOutcome,
        problem: Problem | None = None,
        *,
        end: int | None = None,
        undo: bool | None = None,
    ) -> None:
        """Cancels the steps inside this one, and ends its attempt as soon as they have all ended."""
        cause, message = (problem.cause, problem.message) if problem else (None, None)
        self.emit(r.StepClosing(self.now, step.number, status, cause, end, message))
        self.cancel_children(step, undo=status == "failed" if undo is None else undo)
        self._conclude(step)

    def _conclude(self, step: StepRun) -> None:
        if step.phase != "nested" or step.closing is None or (step.frame is not None and step.frame.live):
            return
        if step.closing.problem is not None:
            self.fail(step, step.closing.problem.cause, step.closing.problem.message)
        else:
            self.finish(step, step.closing.status)

    def cancel_children(self, step: StepRun, *, undo: bool) -> None:
        assert step.frame is not None
        for child in sorted(step.frame.live):
            self.cancel(self.state.steps[child], undo=undo)

    def cancel(self, step: StepRun, *, undo: bool) -> None:
        if not step.live or (step.closing is not None and step.closing.status == "cancelled"):
            return
        if step.phase == "nested":
            self.close(step, "cancelled", undo=undo)
        elif self._must_not_be_interrupted(step):
            self.emit(r.StepClosing(self.now, step.number, "cancelled"))
        else:
            self.abandon(step, undo=undo)
            self.finish(step, "cancelled" if step.attempts else "skipped")

    def abandon(self, step: StepRun, *, undo: bool) -> None:
        if step.phase in EFFECT_PHASES or step.phase == "uncertain":
            began = step.phase not in ("requested", "parked")
            self.emit(r.EffectAbandoned(self.now, step.number, began, undo))

    def _must_not_be_interrupted(self, step: StepRun) -> bool:
        """A call that acts on the world may have arrived, so its result is needed before any undo."""
        node = self.run.node(step)
        if node.key is None and node.repeatable and node.undo is None:
            return False
        repeating = step.phase in ("requested", "parked") and step.crashes > 0
        return step.phase == "uncertain" or repeating or step.holds == "call"


class _PausingDecision(Decision):
    """Takes one turn, on a stack of its own."""

    __slots__ = ("patience",)
    patience: Patience | None

    def charged(self, cost: int) -> None:
        if self.records:  # It cannot pause any more. A stack begins with no context variables.
            PATIENCE.set(self.patience)
        elif self.run.allowance.left <= 0:
            from greenlet import getcurrent

            parent = getcurrent().parent
            assert parent is not None
            parent.switch()


def shape_output(node: Node, result: Any, scope: Scope | None = None) -> Any:
    """Picks and checks what the step's `output` key declares. Raises `InvalidError`."""
    if node.picks:
        result = {name: pick(query, result, scope) for name, query in node.picks.items()}
    if node.output:
        result = conform_fields(node.output, result, "output", allow_extra=True)
    return result
