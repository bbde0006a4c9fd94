"""What a member's removal or demotion would strand, and handing it on in the same commit."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from threadwork.access.access import Access
from threadwork.errors import ConflictError
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.runs.versions import Workflow
from threadwork.schemas.members import Stranded, StrandedItem
from threadwork.schemas.views import stamp
from threadwork.service.members.stand_ins import StandIns
from threadwork.workflows.authority import Authority
from threadwork.workflows.hooks import WorkflowHooks
from threadwork.workflows.transfers import Transfers
from threadwork.workspace.members import Member


class Departure:
    """A member leaves their role: for `role`, or with None the workspace. Make it before the change."""

    def __init__(
        self,
        authority: Authority,
        transfers: Transfers,
        dispatcher: Dispatcher,
        announcer: Announcer,
        hooks: WorkflowHooks,
        access: Access,
        member: Member,
        role: str | None,
    ) -> None:
        self._authority, self._transfers = authority, transfers
        self._dispatcher, self._announcer = dispatcher, announcer
        self._access, self._member, self._role = access, member, role
        self._stand_ins = StandIns(access, member, role)
        self._stops_administering = role is None or (member.is_admin and role == "member")
        self._workflows = {f"workflow-{each.id}": each for each in self._stopped_workflows()}
        tasks = self._stand_ins.stranded()
        self._tasks = {each.id: each for each in tasks if self._stand_ins.is_seen(each)}
        self._hidden = len(tasks) - len(self._tasks)
        finders = hooks.stranded if self._stops_administering else []
        self._others = [item for find in finders for item in find(access.workspace, member)]

    @property
    def revision(self) -> str:
        member, others = self._member, [each.id for each in self._others]
        facts = (member.role, [*self._workflows, *self._tasks, *others], self._hidden, self._is_last())
        return stamp("departure", f"{member.id} {self._role or ''}", facts)

    def describe(self) -> Stranded:
        access, items = self._access, []
        for key, workflow in self._workflows.items():
            heirs = [each.name for each in self._transfers.possible_owners(access, workflow)]
            items.append(StrandedItem(key, "workflow", workflow.name, heirs))
        for key, task in self._tasks.items():
            workflow_name = access.storage.runs.find(task.run).version.name
            heirs = [each.name for each in self._stand_ins.possible(task)]
            items.append(StrandedItem(key, task.kind, workflow_name, heirs, task.run, task.terms.step))
        items += self._others
        return Stranded(self._member.name, self._role, items, self._hidden, self._is_last(), self.revision)

    def hand_on(self, heirs: Mapping[str, str]) -> None:
        """Inside `write`. `heirs` has a member for the id of each item to hand on."""
        for key, name in heirs.items():
            heir = self._access.workspace.members.find(name)
            if heir.id == self._member.id:
                raise ConflictError(f"{heir.name} is the one who leaves it; name another member")
            if key in self._workflows:
                self._transfers.transfer(self._access, self._workflows[key], heir)
            elif key in self._tasks:
                self._stand_ins.appoint(self._tasks[key], heir, self._dispatcher, self._announcer)
            else:
                raise ConflictError(f"{key[:80]!r} is no workflow or task that this change would strand")

    def _stopped_workflows(self) -> list[Workflow]:
        if not self._stops_administering:
            return []
        return [
            workflow
            for workflow in self._access.storage.versions.workflows(self._access.workspace.id, "")
            if workflow.owner == self._member.id
            and (self._role is None or self._authority.needs_an_admin(workflow.id))
        ]

    def _is_last(self) -> bool:
        owners = self._access.workspace.members.with_role("owner")
        people = [each.id for each in owners if each.kind == "person"]
        return self._role != "owner" and people == [self._member.id]


Departures: TypeAlias = Callable[[Access, Member, str | None], Departure]
"""`Departure`, with its collaborators given."""
