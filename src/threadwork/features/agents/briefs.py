"""What an agent is told about a message that woke it."""

from threadwork.plan.types import Type
from threadwork.schemas import events
from threadwork.schemas.leases import Brief, Said
from threadwork.skills.schemas import schema_of
from threadwork.workspace.members import Member
from threadwork.workspace.tasks import Task
from threadwork.workspace.timeline.timeline import Entry
from threadwork.workspace.workspaces import Workspace

MAX_THREAD_MESSAGES = 50
MAX_THREAD_CHARACTERS = 100_000


def brief(workspace: Workspace, agent: Member, entry: Entry, task: Task | None) -> Brief:
    """An agent that is asked in a channel which it may not read is told the task, and not the thread."""
    channel, fields = workspace.channels.get(entry.channel), task.terms.fields if task else None
    readable = workspace.channels.can_read(channel, agent) or workspace.tasks.lends(channel.id, agent)
    return Brief(
        text=entry.event.content,
        author=_said(workspace, entry).author,
        channel=channel.name if readable else "",
        thread=_thread(workspace, entry) if readable else [],
        fields=fields,
        schema=schema_of(Type("object", fields=fields)),
    )


def _thread(workspace: Workspace, entry: Entry) -> list[Said]:
    if entry.root is None:
        return []
    earlier = workspace.timeline.read(
        [entry.channel],
        root=entry.root,
        before=entry.number,
        kinds=events.SPOKEN_KINDS,
        limit=MAX_THREAD_MESSAGES,
        newest=True,
    )
    kept, room = [], MAX_THREAD_CHARACTERS
    for each in reversed(earlier):
        said = _said(workspace, each)
        said.text = said.text[:room]
        kept.append(said)
        if (room := room - len(said.text)) == 0:
            break
    return kept[::-1]


def _said(workspace: Workspace, entry: Entry) -> Said:
    author = "" if entry.author is None else workspace.members.get(entry.author).name
    return Said(entry.event.id, author, entry.event.content)
