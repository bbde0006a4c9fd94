"""The workspaces of a data directory. They are the operator's to make and list, and no member's."""

import msgspec

from threadwork.app.host import Host
from threadwork.workspace.workspaces import Workspace


class WorkspaceView(msgspec.Struct):
    id: str
    name: str
    pubkey: str
    owner: str


async def add_workspace(host: Host, name: str, owner: str) -> WorkspaceView:
    commits = host.storage.commits
    return await commits.submit(lambda: _view(host.storage.workspaces.create(name, owner, commits.now)))


def list_workspaces(host: Host) -> list[WorkspaceView]:
    with host.storage.runs.reading():
        return [*map(_view, host.storage.workspaces.all())]


def _view(workspace: Workspace) -> WorkspaceView:
    return WorkspaceView(workspace.id, workspace.name, workspace.pubkey, workspace.members.first_owner().name)
