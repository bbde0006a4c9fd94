"""After an upgrade, names the active versions whose text this release would compile to another plan."""

import logging
from collections.abc import Mapping
from functools import partial

from threadwork.actions import signatures
from threadwork.compiler.children import callee_of
from threadwork.compiler.compilation import compile_workflow
from threadwork.errors import NotFoundError, ThreadworkError
from threadwork.plan.signatures import Callee, Catalog
from threadwork.plan.workflow import digest
from threadwork.runtime.runs.announcer import Announcer
from threadwork.runtime.runs.versions import Version, Versions, subjects
from threadwork.runtime.storage import Storage
from threadwork.workflows.bindings import Binding, Bindings

log = logging.getLogger("threadwork")


async def report_outdated(
    storage: Storage, bindings: Bindings, announcer: Announcer, skills: Mapping[str, Callee]
) -> None:
    """Tells each owner once, however many processes open the store."""
    with storage.runs.reading():
        unchecked = storage.db.column("SELECT binding FROM unchecked_bindings ORDER BY binding")
    for binding_id in unchecked:
        with storage.runs.reading():
            binding = bindings.get(binding_id)
            shares = [] if binding is None else bindings.shares(binding)
            notices = [(each, text) for each in shares if (text := _notice(storage, each, skills))]
        try:
            told = await storage.commits.submit(partial(_tell, storage, announcer, binding_id, notices))
        except ThreadworkError as error:  # A store that cannot be written, or has no key, can still be read.
            log.warning("%s; the next process will look for outdated versions", error)
            return
        for _, text in notices if told else ():
            log.warning("%s", text)


def _tell(
    storage: Storage, announcer: Announcer, binding_id: int, notices: list[tuple[Binding, str]]
) -> bool:
    if not storage.db.execute("DELETE FROM unchecked_bindings WHERE binding = ?", (binding_id,)):
        return False
    for binding, text in notices:
        workspace = storage.workspaces.known(binding.version.workspace)
        owner = workspace.members.get(binding.owner)
        told = workspace.members.with_role("admin") if owner.removed else [owner]
        announcer.notify(workspace, told, "outdated_version", text)
    return True


def _notice(storage: Storage, binding: Binding, skills: Mapping[str, Callee]) -> str:
    """Empty if neither its version nor a child's is outdated."""
    version = binding.version
    if change := _change(storage, version, skills):
        advice = "Publish it again"
    elif any(_change(storage, child, skills) for child in _descendants(storage.versions, version)):
        change, advice = (
            "runs a child that would compile differently",
            "Publish its children and then it again",
        )
    else:
        return ""
    return (
        f"Version {version.number} of {binding.label} {change} in this release of Threadwork. It keeps the"
        f" meaning that it was published with. {advice}, and activate it, to get the rules in the changelog."
    )


def _descendants(versions: Versions, version: Version) -> list[Version]:
    try:
        return versions.with_children(version)[1:]
    except NotFoundError:  # With a child deleted, it cannot run at all.
        return []


def _change(storage: Storage, version: Version, skills: Mapping[str, Callee]) -> str:
    plan = version.plan
    children = {child.id: child.plan for child in _descendants(storage.versions, version)}
    workflows = {
        name: callee_of(children.get(version.pins.get(name, 0), plan)) for name in subjects(plan, "workflow")
    }
    known = {name: skills.get(name, Callee()) for name in subjects(plan, "skill")}
    catalog = Catalog(signatures(), known, workflows)
    source = storage.db.value("SELECT source FROM versions WHERE id = ?", (version.id,))
    today = compile_workflow(source, catalog, default_name=plan.name).plan
    if today is None:
        return "would not pass `threadwork check`"
    return "" if digest(today) == version.digest else "would compile differently"
