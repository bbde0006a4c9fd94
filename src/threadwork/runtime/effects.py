"""Hands each requested effect to its action, and the action's answer back to the core."""

from typing import TYPE_CHECKING, Any

from threadwork.actions import actions
from threadwork.actions.base import Action, CallSkill, Done, Failure, Outcome, Wait
from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.naming import step_name
from threadwork.core.state import Activation
from threadwork.errors import StoreError, ThreadworkError
from threadwork.plan.graph import Call
from threadwork.runtime.runs import LiveRun
from threadwork.workspace.channels import Channel
from threadwork.workspace.refusals import RefusedError
from threadwork.workspace.timeline import Speaker
from threadwork.workspace.workspaces import Workspace

if TYPE_CHECKING:
    from threadwork.runtime.runtime import Runtime

MAX_PER_JOB = 500
"""The rest go to the backlog, so that a huge fan-out does not hold the write lock."""


class StepEffect:
    """The `Effect` that an action sees."""

    __slots__ = ("_activation", "_run", "_runtime", "action", "arguments", "now", "run_id", "step", "subject")

    def __init__(self, runtime: "Runtime", run: LiveRun, step: Activation) -> None:
        call = run.core.node(step).work
        assert isinstance(call, Call)
        self._runtime, self._run, self._activation = runtime, run, step
        self.action: Action = actions()[call.action]
        self.run_id, self.step, self.now, self.subject = (
            run.id,
            step.number,
            runtime.commits.now,
            call.subject,
        )
        self.arguments: dict[str, Any] = step.arguments

    @property
    def attempt_id(self) -> str:
        return f"{self._run.effect_id(self.step)}-{self._activation.attempts}"

    @property
    def step_name(self) -> str:
        return step_name(self._run.core, self._activation)

    @property
    def started_at(self) -> int:
        assert self._activation.started_at is not None
        return self._activation.started_at

    @property
    def requester(self) -> str:
        return self._run.origin.requester

    @property
    def trigger(self) -> dict[str, Any]:
        return self._run.state.trigger

    @property
    def workspace(self) -> Workspace:
        return self._runtime.workspaces.known(self._run.origin.workspace)

    def channel(self, reference: str | None = None) -> Channel:
        channels = self.workspace.channels
        return channels.get(self._run.origin.channel) if reference is None else channels.find(reference)

    def speaker(self, purpose: str = "") -> Speaker:
        return self._runtime.announcer.speaker(self._run, f"{self.attempt_id}/{purpose}".rstrip("/"))

    def note(self, kind: str, data: Any) -> None:
        self._runtime.flow.feed(self._run, inputs.Note(self.step, kind, data))


class Effects:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self.allowance = MAX_PER_JOB
        runtime.flow.on(self._requested, r.EffectRequested)
        runtime.flow.on(self._alarm_rang, r.AlarmRang)
        runtime.flow.on(self._abandoned, r.EffectAbandoned)

    def start(self, run: LiveRun, step: Activation, *, from_backlog: bool = False) -> None:
        runtime = self._runtime
        if runtime.versions.is_paused(run.origin.workflow):
            runtime.backlog.add(run, step, paused=True)
            return
        if self.allowance <= 0 and not from_backlog:
            runtime.backlog.add(run, step)
            return
        self.allowance -= 1
        if run.origin.retry_of is not None and runtime.reruns.take_over(run, step):
            return
        if runtime.doubts.hold(run, step, is_call=False):
            return
        effect = StepEffect(runtime, run, step)
        try:
            outcome = effect.action.start(effect)
            if type(outcome) is CallSkill:
                if not runtime.doubts.hold(run, step, is_call=True):
                    runtime.backlog.call_or_add(run, step, outcome, jump_line=from_backlog)
            else:
                self.conclude(run, step, outcome)
        except StoreError:
            raise
        except ThreadworkError as error:
            reason = error.reason if isinstance(error, RefusedError) else error.code
            cause = r.Cause(effect.action.refusal_code, reason)
            runtime.flow.feed(
                run, inputs.Failed(step.number, step.attempts, cause, str(error), delivery="unsent")
            )

    def conclude(self, run: LiveRun, step: Activation, outcome: Outcome) -> None:
        feed = self._runtime.flow.feed
        if isinstance(outcome, Done):
            feed(run, inputs.Succeeded(step.number, step.attempts, outcome.output))
        elif isinstance(outcome, Failure):
            cause = r.Cause(outcome.code, outcome.reason, outcome.port, outcome.permanent)
            feed(run, inputs.Failed(step.number, step.attempts, cause, outcome.message, outcome.output))
        elif isinstance(outcome, Wait):
            feed(run, inputs.Began(step.number, waiting=True, alarm=outcome.alarm, event=outcome.event))
        else:
            assert not isinstance(outcome, CallSkill), "only `start` may call a skill"
            self._runtime.children.start(run, step, outcome)

    def _requested(self, run: LiveRun, record: r.EffectRequested) -> None:
        step = run.state.steps[record.step]
        if step.phase == "requested" and step.attempts == record.attempt:
            self.start(run, step)

    def _alarm_rang(self, run: LiveRun, record: r.AlarmRang) -> None:
        step = run.state.steps[record.step]
        if step.phase == "waiting":
            effect = StepEffect(self._runtime, run, step)
            self.conclude(run, step, effect.action.alarm(effect))

    def _abandoned(self, run: LiveRun, record: r.EffectAbandoned) -> None:
        runtime = self._runtime
        if not record.began:
            runtime.backlog.remove(run, record.step)
        elif record.step not in run.state.stopping:
            runtime.workspaces.known(run.origin.workspace).tasks.close(run.id, record.step, "withdrawn")
        elif not runtime.claims.stop(run, record.step):
            runtime.children.cancel(run, record.step, undo=record.undo)
