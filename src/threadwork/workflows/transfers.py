"""Handing a workflow to a new owner."""

from contextlib import suppress

from msgspec.structs import replace

from threadwork.access.access import Access
from threadwork.errors import ForbiddenError, NotFoundError
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.runs.versions import Workflow
from threadwork.workflows import rights
from threadwork.workflows.authority import Authority
from threadwork.workflows.bindings import Bindings
from threadwork.workspace.members import Member


class Transfers:
    def __init__(self, bindings: Bindings, authority: Authority, announcer: Announcer) -> None:
        self._bindings, self._authority, self._announcer = bindings, authority, announcer

    def transfer(self, access: Access, workflow: Workflow, heir: Member) -> None:
        """It will act with the heir's rights, so from an ordinary member it waits for their consent."""
        if heir.id == workflow.owner:
            return
        by, versions = access.member, access.storage.versions
        for binding in self._bindings.of_workflow(workflow.id):
            if lack := self._authority.lack_of_any(replace(binding, owner=heir.id)):
                raise ForbiddenError(f"{binding.label} could not run after the transfer: {lack}")
            self._bindings.set_suspended(binding, False)
        # Every version, because any can be started, or rolled back to.
        for version in access.storage.db.column("SELECT id FROM versions WHERE workflow = ?", (workflow.id,)):
            with suppress(NotFoundError):  # One whose child is gone cannot run.
                self._authority.require_to_lend(access, versions.get(version), heir)
        versions.set_owner(workflow.id, heir.id)
        text = f"{by.name} made you the owner of the workflow '{workflow.name}', which now acts as you."
        if not by.is_admin:
            versions.set_paused(workflow.id, True)
            text += " It is paused until you have read it and unpause it."
        if heir.id != by.id:
            self._announcer.notify(access.workspace, [heir], "transfer", text)
        access.record("workflow.transferred", workflow.name, to=heir.name)

    def possible_owners(self, access: Access, workflow: Workflow) -> list[Member]:
        """The others as whom all its bindings could run."""
        authority, bindings = self._authority, self._bindings.of_workflow(workflow.id)
        hidden = not all(rights.can_read(access, each.channel) for each in bindings)
        return [
            member
            for member in access.workspace.members.all()
            if member.id != workflow.owner
            # Who could own it would tell who is in its closed channel.
            and (
                hidden or not any(authority.lack_of_any(replace(each, owner=member.id)) for each in bindings)
            )
        ]
