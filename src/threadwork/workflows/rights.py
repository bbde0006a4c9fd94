"""Who may see a workflow, and who may steer it."""

from contextlib import suppress

from threadwork.access.access import Access
from threadwork.errors import ForbiddenError, NotFoundError
from threadwork.plan.graph import Call
from threadwork.runtime.runs.versions import Version, Workflow
from threadwork.workflows.bindings import Binding
from threadwork.workspace.channels import Channel
from threadwork.workspace.members import Member


def can_read(access: Access, channel_id: str) -> bool:
    return access.can_read(access.workspace.channels.get(channel_id))


def can_steer(access: Access, workflow: Workflow) -> bool:
    return access.member.is_admin or access.member.id == workflow.owner


def can_see(access: Access, workflow: Workflow) -> bool:
    """That it exists. Those who steer it know that much, even of one in a channel that is closed to them."""
    if can_steer(access, workflow):
        return True
    channels = access.runtime.db.column(
        "SELECT channel FROM bindings WHERE workflow = ?"
        " UNION SELECT channel FROM versions WHERE workflow = ?",
        (workflow.id, workflow.id),
    )
    return any(can_read(access, channel) for channel in channels)


def can_read_version(access: Access, version: Version) -> bool:
    channels = access.runtime.db.column(
        "SELECT channel FROM versions WHERE id = ? UNION SELECT channel FROM bindings"
        " WHERE workflow = ? AND ? IN (version, canary_version)",
        (version.id, version.workflow, version.id),
    )
    return any(can_read(access, channel) for channel in channels)


def own_channel(access: Access, reference: str) -> Channel:
    """Not one that is only lent: a binding or a bridge would go on reading it after the task has closed."""
    channel = access.channel(reference)
    if not access.can_see(channel.id):
        raise ForbiddenError(f"{channel.label} is only lent to {access.member.name}, for a task")
    return channel


def visible(access: Access, name: str) -> Workflow:
    versions = access.runtime.versions
    workflow = versions.named(access.workspace.id, name)
    if workflow is None or not can_see(access, workflow):
        raise versions.no_workflow(access.workspace.id, name)
    return workflow


def steerable(access: Access, name: str, act: str) -> Workflow:
    workflow = visible(access, name)
    owner = access.workspace.members.get(workflow.owner)
    access.require_among([owner.id], f"the owner of '{workflow.name}', {owner.name},", act)
    return workflow


def readable_version(access: Access, workflow: Workflow, number: int | None) -> Version:
    """None is the latest."""
    version = access.runtime.versions.numbered(workflow.id, number)
    require_version(access, version)
    return version


def require_version(access: Access, version: Version) -> None:
    if not can_read_version(access, version):
        raise _closed(access, f"version {version.number} of '{version.name}'")


def require_reach(access: Access, version: Version) -> None:
    """Or an admin's token that lacks the scope `admin` could send the workspace's secrets anywhere."""
    if access.runtime.authority.reach(version):
        access.require_admin("publish or activate a workflow that calls out")
    owner = access.runtime.versions.workflow(version.workflow).owner
    _require_to_lend(access, version, access.workspace.members.get(owner))


def require_heir(access: Access, workflow: Workflow, heir: Member) -> None:
    """Of every version, because any can be started, or rolled back to."""
    for version in access.runtime.db.column("SELECT id FROM versions WHERE workflow = ?", (workflow.id,)):
        with suppress(NotFoundError):  # One whose child is gone cannot run.
            _require_to_lend(access, access.runtime.versions.get(version), heir)


def _require_to_lend(access: Access, version: Version, owner: Member) -> None:
    """A workflow acts as its owner, so whoever else writes it could lend themselves the owner's channels."""
    if access.operator or owner.id == access.member.id:
        return
    works = (node.work for each in access.runtime.versions.with_children(version) for node in each.plan.nodes)
    if any(isinstance(work, Call) and "related_scopes" in work.arguments for work in works):
        channels = access.workspace.channels
        if {*channels.visible_to(owner)} - {*channels.visible_to(access.member)}:
            raise ForbiddenError(
                f"version {version.number} of '{version.name}' lends channels with `related_scopes`, and"
                f" {owner.name} can read some that {access.member.name} cannot;"
                f" only {owner.name} may make it act as them"
            )


def readable_binding(access: Access, workflow: Workflow, name: str) -> Binding:
    binding = access.runtime.bindings.active(access.workspace.id, workflow.name, name)
    require_binding(access, binding)
    return binding


def require_binding(access: Access, binding: Binding) -> None:
    if not can_read(access, binding.channel):
        visible(access, binding.version.name)
        raise _closed(access, binding.label)


def _closed(access: Access, what: str) -> NotFoundError:
    return NotFoundError(f"{what} is in a channel that {access.member.name} may not read")
