"""Handing a workflow to a new owner."""

from typing import TYPE_CHECKING

import msgspec

from threadwork.errors import ForbiddenError
from threadwork.runtime.runs.versions import Workflow
from threadwork.workspace.members import Member
from threadwork.workspace.workspaces import Workspace

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


def transfer(runtime: "Runtime", workspace: Workspace, workflow: Workflow, heir: Member, by: Member) -> None:
    """It will speak with the heir's rights, so from an ordinary member it waits for the heir's consent."""
    if heir.id == workflow.owner:
        return
    for binding in runtime.bindings.of_workflow(workflow.id):
        if lack := runtime.authority.lack_of_any(msgspec.structs.replace(binding, owner=heir.id)):
            raise ForbiddenError(f"{binding.label} could not run after the transfer: {lack}")
    runtime.db.execute("UPDATE workflows SET owner = ? WHERE id = ?", (heir.id, workflow.id))
    runtime.db.execute("UPDATE bindings SET barred = 0 WHERE workflow = ?", (workflow.id,))
    text = f"{by.name} made you the owner of the workflow '{workflow.name}', which now acts as you."
    if not by.is_admin:
        runtime.versions.set_paused(workflow.id, True)
        text += " It is paused until you have read it and unpause it."
    if heir.id != by.id:
        runtime.announcer.notify(workspace, [heir], "transfer", text)
