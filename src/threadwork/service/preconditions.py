"""How the present revision of each kind is read. A feature registers its own kinds."""

from functools import partial

from threadwork.access.access import Access
from threadwork.access.preconditions import Preconditions
from threadwork.errors import NotFoundError
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.secrets import SecretStore
from threadwork.service import revisions
from threadwork.service.dead_letters import readable_letter
from threadwork.service.members.stranding import Departures
from threadwork.workflows import rights
from threadwork.workspace.members import checked_role
from threadwork.workspace.names import name_key

_MAX_DIGITS = 19


def _workflow(access: Access, name: str) -> tuple[str, str]:
    workflow = rights.visible(access, name)
    return revisions.of_workflow(access.storage.db, workflow), f"the workflow '{workflow.name}'"


def _run(dispatcher: Dispatcher, access: Access, run_id: str) -> tuple[str, str]:
    run = access.run(run_id, or_manage=True)
    dispatcher.catch_up(run)
    return revisions.of_run(access.storage, run), f"run {run.id}"


def _member(access: Access, member_id: str) -> tuple[str, str]:
    member = access.workspace.members.find(member_id)
    return revisions.of_member(member), f"the member {member.name}"


def _secret(secrets: SecretStore, access: Access, name: str) -> tuple[str, str]:
    access.require_admin("manage secrets")
    for row in secrets.all(access.workspace.id):
        if row[0] == name:
            return revisions.of_secret(*row), f"the secret {name}"
    raise NotFoundError(f"there is no secret {name[:80]!r}")


def _letter(access: Access, number: str) -> tuple[str, str]:
    if not (number.isascii() and number.isdigit() and len(number) < _MAX_DIGITS):
        raise NotFoundError(f"there is no dead letter {number[:80]!r}")
    return revisions.of_letter(readable_letter(access, int(number))), f"dead letter {number}"


def _departure(departures: Departures, access: Access, name: str) -> tuple[str, str]:
    access.require_admin("remove members or change roles")
    member_id, _, role = name.partition(" ")
    member = access.workspace.members.find(member_id)
    departure = departures(access, member, checked_role(role) if role else None)
    return departure.revision, f"what depends on {member.name}"


def _group(access: Access, name: str) -> tuple[str, str]:
    for group, members in access.workspace.groups.all().items():
        if name_key(group) == name_key(name, "@"):
            return revisions.of_group(group, [each.name for each in members]), f"the group {group}"
    raise NotFoundError(f"there is no group {name[:80]!r}")


def register(
    preconditions: Preconditions, dispatcher: Dispatcher, secrets: SecretStore, departures: Departures
) -> None:
    preconditions.readers |= {
        "workflow": _workflow,
        "run": partial(_run, dispatcher),
        "member": _member,
        "secret": partial(_secret, secrets),
        "departure": partial(_departure, departures),
        "group": _group,
        "letter": _letter,
    }
