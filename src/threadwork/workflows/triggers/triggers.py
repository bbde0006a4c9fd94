"""From a source event to a start, inside the job that stores the event."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from threadwork.core.records import Actor
from threadwork.errors import InvalidError, StoreError, ThreadworkError
from threadwork.runtime.runs.starts import Start, Starts, trigger_data
from threadwork.runtime.storage import Storage
from threadwork.schemas import events
from threadwork.workflows.authority import Authority
from threadwork.workflows.bindings import Binding, Bindings
from threadwork.workflows.hooks import WorkflowHooks
from threadwork.workflows.triggers import fields, manual
from threadwork.workflows.triggers.deliveries import Deliveries
from threadwork.workflows.triggers.misses import Misses, Reason
from threadwork.workspace.members import Member
from threadwork.workspace.references import require_known
from threadwork.workspace.timeline import emoji
from threadwork.workspace.timeline.timeline import Entry, Speaker
from threadwork.workspace.workspaces import Workspace

MAX_CHAIN = 8
"""How many runs may lead to one another through agents' replies."""

_KINDS = {events.MESSAGE: "message_posted", events.DIFF: "diff_posted", events.REACTION: "reaction_added"}


class Fired(msgspec.Struct, frozen=True):
    outcome: Literal["started", "signalled", "replayed"] | Reason
    run: str | None = None
    """The run that took the event."""
    message: str | None = None
    """Why none did."""


class Triggers:
    def __init__(
        self,
        storage: Storage,
        bindings: Bindings,
        authority: Authority,
        starts: Starts,
        misses: Misses,
        hooks: WorkflowHooks,
    ) -> None:
        self._commits, self._workspaces, self._bindings = storage.commits, storage.workspaces, bindings
        self._authority, self._starts, self._hooks = authority, starts, hooks
        self.misses, self.deliveries = misses, Deliveries(storage.db)

    def by_hand(
        self, binding: Binding, by: Actor, input: dict[str, Any], message: str | None, payload: Any
    ) -> Start:
        """Raises where a trigger would only be recorded as a miss, because someone waits for the answer."""
        self._authority.require_to_start(binding)
        self.require_known_names(binding, by, input)
        workspace = self._workspaces.known(binding.version.workspace)
        speaker = self.speaker(workspace, workspace.members.get(by.member), binding.channel, None)
        return manual.start(workspace, binding, speaker, by, input, message, payload, self._commits.now)

    def require_known_names(self, binding: Binding, by: Actor, input: Any) -> None:
        """Of the members and channels in a member's input. A program or a scenario may name one to come."""
        if not by.operator:
            workspace = self._workspaces.known(binding.version.workspace)
            reader = workspace.members.get(by.member)
            require_known(workspace, reader, binding.version.plan.input, input, "input")

    def speaker(self, workspace: Workspace, member: Member, channel_id: str, target: str | None) -> Speaker:
        """An agent carries on the chain of runs that woke it, or that it replies to. A person ends it."""
        if member.kind != "agent":
            return Speaker(member)
        replied_to = workspace.timeline.get_in(channel_id, target).depth if target else 0
        woken_at = workspace.timeline.wakes.answer(member, self._commits.now)
        return Speaker(member, depth=max(replied_to, woken_at))

    def on_entry(self, workspace: Workspace, entry: Entry, by: Actor) -> None:
        """`by` is its author, with how they came in."""
        if entry.run is None and not any(take(workspace, entry, by) for take in self._hooks.commands):
            self.offer(workspace, entry, by)

    def offer(self, workspace: Workspace, entry: Entry, by: Actor) -> None:
        """No workflow's fault fails the entry, or keeps it from another workflow."""
        event, on = entry.event, _KINDS.get(entry.event.kind)
        if on is None or entry.run is not None or entry.author is None:
            return
        bindings = self._bindings.listening(on, entry.channel)
        if event.kind == events.REACTION:
            bindings = [binding for binding in bindings if _wants_emoji(binding, event.content)]
        if bindings:
            trigger = fields.of_entry(entry, workspace.members.get(entry.author))
            for binding in bindings:
                self.fire(binding, event.id, trigger, requester=by, depth=entry.depth)

    def deliver(self, binding: Binding, payload: Any, headers: Mapping[str, str], *ids: str | None) -> Fired:
        """For a webhook or a queue, once the sender is verified. Each of a delivery's ids is taken once.

        Call it in a job, with the binding as that job read it and a payload that has passed `to_json`.
        An id that no run took is not remembered, so the sender may try it again.
        """
        declared, now = binding.version.plan.trigger, self._commits.now
        if declared is None or declared.on not in manual.PAYLOAD_TRIGGERS:
            raise InvalidError(f"{binding.label} has no webhook or queue trigger")
        known = [each for each in ids if each]
        if run := self.deliveries.taken_by(binding.id, known, now):
            self._hooks.observer.repeated("trigger")
            return Fired("replayed", run)
        trigger = fields.with_payload(trigger_data(binding.channel, now), payload, headers)
        source = known[0] if known else None
        fired = self.fire(binding, source, trigger)
        if fired.outcome == "filtered":
            self.misses.record(binding, source or "", "filtered", "the trigger's filter does not hold")
        if fired.run is not None:
            for delivery_id in known:
                self.deliveries.take(binding, delivery_id, fired.run, now)
        return fired

    def fire(
        self,
        binding: Binding,
        source: str | None,
        trigger: dict[str, Any],
        *,
        requester: Actor | None = None,
        depth: int = 0,
        given: dict[str, Any] | None = None,
    ) -> Fired:
        """Raises only `StoreError`. The caller sees to it that each source event comes here once."""
        binding = self._bindings.for_source(binding, source)
        if given is not None:
            binding = self._bindings.for_input(binding, given, triggered=True)
        fired = self._attempt(binding, trigger, requester or Actor(binding.owner), depth, given or {})
        if fired.outcome not in ("started", "signalled", "replayed") and fired.message is not None:
            self.misses.record(binding, source or "", fired.outcome, fired.message)
        return fired

    def _attempt(
        self, binding: Binding, trigger: dict[str, Any], by: Actor, depth: int, given: dict[str, Any]
    ) -> Fired:
        filter_error = None
        try:
            if not fields.passes_filter(binding, trigger):
                return Fired("filtered")
        except ThreadworkError as error:
            filter_error = str(error)
        if not binding.version.plan.enabled:
            return Fired("disabled", message="the workflow is not enabled")
        # Before anything is told: an error may quote an event that the owner may no longer read.
        if lack := self._authority.review(binding):
            return Fired("forbidden", message=lack)
        if filter_error is not None:
            return Fired("filter_error", message=filter_error)
        if depth >= MAX_CHAIN:
            message = f"{MAX_CHAIN} runs have led to one another through agents' replies, so this is a loop"
            return Fired("loop", message=message)
        try:
            input = fields.filled_input(binding, trigger, given)
            started = self._starts.start(Start(binding, by, input, trigger, depth + 1))
        except StoreError:
            raise
        except ThreadworkError as error:
            return Fired("invalid_input", message=str(error))
        if started.outcome == "dropped":
            return Fired("dropped", message=f"it takes no more runs while run {started.run.id} is live")
        return Fired(started.outcome, started.run.id)


def _wants_emoji(binding: Binding, reaction: str) -> bool:
    trigger = binding.version.plan.trigger
    return trigger is None or not trigger.emoji or emoji.normalise(trigger.emoji) == emoji.normalise(reaction)
