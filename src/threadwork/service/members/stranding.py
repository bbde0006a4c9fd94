"""What a member's removal or demotion would strand, and handing it on in the same commit."""

from collections.abc import Mapping

from msgspec.structs import replace

from threadwork.access.access import Access
from threadwork.errors import ConflictError
from threadwork.runtime.runs.versions import Workflow
from threadwork.schemas.members import Stranded, StrandedItem
from threadwork.service import revisions
from threadwork.service.members.stand_ins import StandIns
from threadwork.workflows import rights, transfers
from threadwork.workspace.members import Member


def transfer(access: Access, workflow: Workflow, heir: Member) -> None:
    """Inside `write`, for one who steers the workflow."""
    transfers.transfer(access.runtime, access.workspace, workflow, heir, access.member)
    if heir.id != workflow.owner:
        rights.require_heir(access, workflow, heir)
        access.record("workflow.transferred", workflow.name, to=heir.name)


def possible_owners(access: Access, workflow: Workflow) -> list[Member]:
    """The others as whom all its bindings could run."""
    authority, bindings = access.runtime.authority, access.runtime.bindings.of_workflow(workflow.id)
    hidden = not all(rights.can_read(access, each.channel) for each in bindings)
    return [
        member
        for member in access.workspace.members.all()
        if member.id != workflow.owner
        # Who could own it would tell who is in its closed channel.
        and (hidden or not any(authority.lack_of_any(replace(each, owner=member.id)) for each in bindings))
    ]


class Departure:
    """A member leaves their role: for `role`, or with None the workspace. Make it before the change."""

    def __init__(self, access: Access, member: Member, role: str | None) -> None:
        self._access, self._member, self._role = access, member, role
        self._stand_ins = StandIns(access, member, role)
        self._stops_administering = role is None or (member.is_admin and role == "member")
        self._workflows = {f"workflow-{each.id}": each for each in self._stopped_workflows()}
        tasks = self._stand_ins.stranded()
        self._tasks = {each.id: each for each in tasks if self._stand_ins.is_seen(each)}
        self._hidden = len(tasks) - len(self._tasks)
        self._subscriptions = [
            each
            for each in access.runtime.outbound.subscriptions.all(access.workspace.id).values()
            if self._stops_administering and each.owner == member.id and each.enabled
        ]

    @property
    def revision(self) -> str:
        member, subscriptions = self._member, [each.id for each in self._subscriptions]
        facts = (member.role, [*self._workflows, *self._tasks, *subscriptions], self._hidden, self._is_last())
        return revisions.stamp("departure", f"{member.id} {self._role or ''}", facts)

    def describe(self) -> Stranded:
        access, items = self._access, []
        for key, workflow in self._workflows.items():
            heirs = [each.name for each in possible_owners(access, workflow)]
            items.append(StrandedItem(key, "workflow", workflow.name, heirs))
        for key, task in self._tasks.items():
            workflow_name = access.runtime.runs.find(task.run).version.name
            heirs = [each.name for each in self._stand_ins.possible(task)]
            items.append(StrandedItem(key, task.kind, workflow_name, heirs, task.run, task.terms.step))
        items += [StrandedItem(each.id, "subscription", each.url, []) for each in self._subscriptions]
        return Stranded(self._member.name, self._role, items, self._hidden, self._is_last(), self.revision)

    def hand_on(self, heirs: Mapping[str, str]) -> None:
        """Inside `write`. `heirs` has a member for the id of each item to hand on."""
        for key, name in heirs.items():
            heir = self._access.workspace.members.find(name)
            if heir.id == self._member.id:
                raise ConflictError(f"{heir.name} is the one who leaves it; name another member")
            if key in self._workflows:
                transfer(self._access, self._workflows[key], heir)
            elif key in self._tasks:
                self._stand_ins.appoint(self._tasks[key], heir)
            else:
                raise ConflictError(f"{key[:80]!r} is no workflow or task that this change would strand")

    def _stopped_workflows(self) -> list[Workflow]:
        runtime = self._access.runtime
        if not self._stops_administering:
            return []
        return [
            workflow
            for workflow in runtime.versions.workflows(self._access.workspace.id, "")
            if workflow.owner == self._member.id
            and (self._role is None or runtime.authority.needs_an_admin(workflow.id))
        ]

    def _is_last(self) -> bool:
        owners = self._access.workspace.members.with_role("owner")
        people = [each.id for each in owners if each.kind == "person"]
        return self._role != "owner" and people == [self._member.id]
