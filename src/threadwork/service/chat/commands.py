"""Carries out a command, and asks for what it lacks."""

from typing import TYPE_CHECKING

import msgspec

from threadwork.access.access import Access
from threadwork.core.records import Actor
from threadwork.errors import InvalidError, NotFoundError, StoreError, ThreadworkError, did_you_mean
from threadwork.plan.types import Field
from threadwork.schemas import events
from threadwork.service.chat.arguments import SKIP, ArgumentError, Invocation, MissingError, hint, usage
from threadwork.service.chat.built_in import BUILT_IN
from threadwork.service.chat.callers import Caller
from threadwork.service.chat.dialogs import Dialog, Dialogs
from threadwork.workflows.bindings import Binding
from threadwork.workflows.triggers import fields
from threadwork.workspace.references import UnknownNameError
from threadwork.workspace.timeline.timeline import Entry
from threadwork.workspace.workspaces import Workspace

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


FIELD_ERRORS = (ArgumentError, UnknownNameError)


class Commands:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._dialogs = Dialogs(runtime)

    def on_entry(self, workspace: Workspace, entry: Entry, by: Actor) -> bool:
        """For a member's event in one of our own channels."""
        if entry.event.kind != events.MESSAGE or entry.author is None:
            return False
        caller = Caller(
            workspace=workspace.id,
            member=entry.author,
            channel=entry.channel,
            event=entry.event.id,
            by=by,
            replies_to=(entry.root,) if entry.root else (),
            in_thread=entry.root is not None,
        )
        if entry.event.content.lstrip().startswith("/"):
            alone = workspace.channels.is_own(entry.channel, workspace.members.get(entry.author))
            caller = msgspec.structs.replace(caller, private=alone)
        return self.hear(caller, entry.event.content)

    def hear(self, caller: Caller, text: str) -> bool:
        """Whether the text was a known command, or the answer that one waited for."""
        invocation = Invocation.in_text(text)
        if invocation is not None and self._knows(caller, invocation.name):
            self.obey(caller, invocation)
        elif (dialog := self._dialogs.take_answered(caller)) is not None:
            self._go_on(dialog, caller, text.strip())
        else:
            return False
        return True

    def obey(self, caller: Caller, invocation: Invocation) -> None:
        """A new command ends the one that was asking."""
        waiting = self._dialogs.take(caller)
        if waiting is not None and invocation.name == "cancel" and not invocation.words:
            caller.tell(self._runtime, f"Dropped {caller.prefix}{waiting.invocation.name}.")
        else:
            self._try(caller, invocation, caller)

    def perform(self, caller: Caller, invocation: Invocation) -> str:
        """Returns the answer, if any. Raises `MissingError` and `ThreadworkError`."""
        access, name = caller.access(self._runtime), invocation.name
        if name in BUILT_IN:
            return BUILT_IN[name].perform(access, caller, invocation)
        offered = self._offered(access, caller)
        if name == "help":
            return _help(caller.prefix, offered, invocation.words[:1])
        if name not in offered:
            known = did_you_mean(name, [*offered, *BUILT_IN]) or f"; {caller.prefix}help lists them"
            raise NotFoundError(f"there is no command '{name[:80]}'{known}")
        if len(offered[name]) > 1:
            labels = ", ".join(binding.label for binding in offered[name])
            raise InvalidError(f"several workflows have this command ({labels}); use {caller.prefix}run")
        return self._fire(access, caller, offered[name][0], invocation)

    def ask(
        self,
        caller: Caller,
        invocation: Invocation,
        missing: MissingError,
        answer_to: Caller,
        after: Dialog | None = None,
    ) -> None:
        threads = answer_to.threads | (after.threads if after else set())
        self._dialogs.open(Dialog(caller, invocation, missing.name, threads))
        answer_to.tell(self._runtime, f"{missing.question} ({caller.prefix}cancel stops this.)", asks=True)

    def _go_on(self, dialog: Dialog, latest: Caller, answer: str) -> None:
        invocation = dialog.invocation
        if dialog.asked is None:
            invocation.words.append(answer)
        else:
            invocation.named[dialog.asked] = "" if answer == SKIP else answer
        # The act is that of whoever gave the last answer, which may have come by another credential.
        self._try(msgspec.structs.replace(dialog.caller, by=latest.by), invocation, latest, dialog)

    def _try(
        self, caller: Caller, invocation: Invocation, answer_to: Caller, after: Dialog | None = None
    ) -> None:
        try:
            answer = self.perform(caller, invocation)
        except MissingError as missing:
            self.ask(caller, invocation, missing, answer_to, after)
            return
        except StoreError:
            raise
        except ThreadworkError as error:
            answer = refusal(error)
            if after is not None and isinstance(error, FIELD_ERRORS) and error.name == after.asked:
                self._dialogs.open(msgspec.structs.replace(after, threads=after.threads | answer_to.threads))
                answer_to.tell(self._runtime, f"{answer} Try again.", asks=True)
                return
        if answer:
            answer_to.tell(self._runtime, answer)

    def _knows(self, caller: Caller, name: str) -> bool:
        return name in (*BUILT_IN, "help") or name in self._offered(caller.access(self._runtime), caller)

    def _offered(self, access: Access, caller: Caller) -> dict[str, list[Binding]]:
        """Those of this channel. In private, those of every channel that the member reads."""
        channels = access.workspace.channels.visible_to(access.member)
        offered: dict[str, list[Binding]] = {}
        for channel in (each for each in channels if caller.private or each.id == caller.channel):
            for binding in self._runtime.bindings.listening("command", channel.id):
                if (trigger := binding.version.plan.trigger) is not None:
                    offered.setdefault(trigger.name.removeprefix("/").casefold(), []).append(binding)
        return offered

    def _fire(self, access: Access, caller: Caller, binding: Binding, invocation: Invocation) -> str:
        given, depth = invocation.values(_arguments(binding)), 0
        self._runtime.triggers.require_known_names(binding, access.actor, given)
        if caller.event is not None and caller.channel == binding.channel:
            entry = access.workspace.timeline.get(caller.event)
            trigger, depth = fields.of_entry(entry, access.member), entry.depth
        else:
            trigger = fields.of_member(access.member, binding.channel, access.now)
        fired = self._runtime.triggers.fire(
            binding, caller.event, trigger, requester=access.actor, depth=depth, given=given
        )
        if fired.run is None:
            raise InvalidError(
                f"{binding.label} did not start: {fired.message or 'its filter does not hold'}"
            )
        deed = "Started" if fired.outcome == "started" else "Passed on to"
        return f"{deed} run {fired.run} of {binding.label}."


def refusal(error: ThreadworkError) -> str:
    return f"Not done: {error}{'' if str(error).endswith('?') else '.'}"


def _arguments(binding: Binding) -> dict[str, Field]:
    """What the trigger fills is not the caller's to give: it may say who they are."""
    plan = binding.version.plan
    return {
        name: each for name, each in plan.input.items() if not plan.trigger or name not in plan.trigger.input
    }


def _help(prefix: str, offered: dict[str, list[Binding]], about: list[str]) -> str:
    wanted = offered.keys() & {name.removeprefix("/").casefold() for name in about}
    lines = []
    for name in sorted(wanted or offered):
        binding = offered[name][0]
        arguments = _arguments(binding)
        lines.append(f"{prefix}{name}{usage(arguments)}: {binding.version.plan.description or binding.label}")
        lines += (f"  {each}: {hint(field)}" for each, field in arguments.items() if wanted)
    if not wanted:
        lines += (f"{prefix}{name} {each.usage}: {each.summary}" for name, each in BUILT_IN.items())
    return "\n".join(lines)
