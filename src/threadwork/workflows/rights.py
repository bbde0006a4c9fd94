"""Who may see a workflow, and who may manage it."""

from threadwork.access.access import Access
from threadwork.errors import ForbiddenError, NotFoundError
from threadwork.runtime.runs.versions import Version, Workflow
from threadwork.workflows.bindings import Binding
from threadwork.workspace.channels import Channel


def can_read(access: Access, channel_id: str) -> bool:
    return access.can_read(access.workspace.channels.get(channel_id))


def can_manage(access: Access, workflow: Workflow) -> bool:
    return access.member.is_admin or access.member.id == workflow.owner


def can_see(access: Access, workflow: Workflow) -> bool:
    """That it exists. Those who manage it know that much, even of one in a channel that is closed to them."""
    if can_manage(access, workflow):
        return True
    channels = access.storage.db.cached.column(
        "SELECT channel FROM bindings WHERE workflow = ?"
        " UNION SELECT channel FROM versions WHERE workflow = ?",
        (workflow.id, workflow.id),
    )
    return any(can_read(access, channel) for channel in channels)


def can_read_version(access: Access, version: Version) -> bool:
    channels = access.storage.db.cached.column(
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
    versions = access.storage.versions
    workflow = versions.named(access.workspace.id, name)
    if workflow is None or not can_see(access, workflow):
        raise versions.no_workflow(access.workspace.id, name)
    return workflow


def manageable(access: Access, name: str, act: str) -> Workflow:
    workflow = visible(access, name)
    owner = access.workspace.members.get(workflow.owner)
    access.require_among([owner.id], f"the owner of '{workflow.name}', {owner.name},", act)
    return workflow


def readable_version(access: Access, workflow: Workflow, number: int | None) -> Version:
    """None is the latest."""
    version = access.storage.versions.numbered(workflow.id, number)
    require_version(access, version)
    return version


def require_version(access: Access, version: Version) -> None:
    if not can_read_version(access, version):
        raise _closed(access, f"version {version.number} of '{version.name}'")


def require_binding(access: Access, binding: Binding) -> None:
    if not can_read(access, binding.channel):
        visible(access, binding.version.name)
        raise _closed(access, binding.label)


def _closed(access: Access, what: str) -> NotFoundError:
    return NotFoundError(f"{what} is in a channel that {access.member.name} may not read")
