"""Refuses an act if the thing that a revision was read from has changed since."""

from collections.abc import Callable
from urllib.parse import unquote

from threadwork.access.access import Access
from threadwork.errors import InvalidError, NotFoundError, StaleError
from threadwork.service import revisions
from threadwork.service.dead_letters import readable_letter
from threadwork.service.members.stranding import Departure
from threadwork.workflows import rights
from threadwork.workspace.members import checked_role
from threadwork.workspace.names import name_key

_MAX_DIGITS = 19


def _workflow(access: Access, name: str) -> tuple[str, str]:
    workflow = rights.visible(access, name)
    return revisions.of_workflow(access.runtime, workflow), f"the workflow '{workflow.name}'"


def _run(access: Access, run_id: str) -> tuple[str, str]:
    run = access.run(run_id, or_steer=True)
    access.runtime.dispatcher.catch_up(run)
    return revisions.of_run(access.runtime, run), f"run {run.id}"


def _member(access: Access, member_id: str) -> tuple[str, str]:
    member = access.workspace.members.find(member_id)
    return revisions.of_member(member), f"the member {member.name}"


def _secret(access: Access, name: str) -> tuple[str, str]:
    access.require_admin("manage secrets")
    for row in access.runtime.secrets.all(access.workspace.id):
        if row[0] == name:
            return revisions.of_secret(*row), f"the secret {name}"
    raise NotFoundError(f"there is no secret {name[:80]!r}")


def _letter(access: Access, number: str) -> tuple[str, str]:
    if not (number.isascii() and number.isdigit() and len(number) < _MAX_DIGITS):
        raise NotFoundError(f"there is no dead letter {number[:80]!r}")
    return revisions.of_letter(readable_letter(access, int(number))), f"dead letter {number}"


def _departure(access: Access, name: str) -> tuple[str, str]:
    access.require_admin("remove members or change roles")
    member_id, _, role = name.partition(" ")
    member = access.workspace.members.find(member_id)
    departure = Departure(access, member, checked_role(role) if role else None)
    return departure.revision, f"what depends on {member.name}"


def _hook(access: Access, name: str) -> tuple[str, str]:
    binding, _, workflow_name = name.partition("\n")
    workflow = rights.steerable(access, workflow_name, "see its hook")
    if (hook := access.runtime.hook_addresses.find(workflow.id, binding)) is None:
        raise NotFoundError(f"'{workflow.name}' has no such hook")
    return revisions.of_hook(access.runtime, hook), f"the hook of '{workflow.name}'"


def _group(access: Access, name: str) -> tuple[str, str]:
    for group, members in access.workspace.groups.all().items():
        if name_key(group) == name_key(name, "@"):
            return revisions.of_group(group, [each.name for each in members]), f"the group {group}"
    raise NotFoundError(f"there is no group {name[:80]!r}")


def _bridge(access: Access, name: str) -> tuple[str, str]:
    access.require_admin("manage bridges")
    bridge = access.runtime.bridges.directory.find(access.workspace.id, name)
    return revisions.of_bridge(access.runtime, bridge), f"the bridge {bridge.name}"


_READERS: dict[str, Callable[[Access, str], tuple[str, str]]] = {
    "workflow": _workflow,
    "run": _run,
    "member": _member,
    "secret": _secret,
    "departure": _departure,
    "hook": _hook,
    "group": _group,
    "bridge": _bridge,
    "letter": _letter,
}
"""For each kind: a thing's present revision, and what to call it. Each reads with the member's rights."""


def absent(kind: str, name: str) -> str:
    """The revision of a thing that is not there, for an act that must replace nothing."""
    return revisions.stamp(kind, name, None)


def unchanged(revision: str) -> Callable[[Access], None]:
    """A check for `Access.precondition`."""
    parts = revision.split("/")
    if len(parts) != 3 or parts[0] not in _READERS:
        raise InvalidError(f"{revision[:80]!r} is not the `revision` of anything that was read")
    kind, name, digest = parts[0], unquote(parts[1]), parts[2]
    must_be_absent = absent(kind, name).endswith(f"/{digest}")

    def check(access: Access) -> None:
        try:
            present, label = _READERS[kind](access, name)
        except NotFoundError:
            if must_be_absent:
                return
            raise
        if must_be_absent:
            raise StaleError(f"{label} exists already; choose another name, or edit that one")
        if not present.endswith(f"/{digest}"):
            raise StaleError(f"{label} has changed since you read it; see how it stands before you try again")

    return check
