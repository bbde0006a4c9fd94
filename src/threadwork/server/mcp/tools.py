"""The tools that every member has. A tool's fields are its arguments, and its docstring is for the model.

No tool decides an approval, whoever's token it is: what speaks MCP is a program.
"""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
from msgspec import Meta

from threadwork.plan.signatures import Callee
from threadwork.plan.types import Type
from threadwork.schemas import events
from threadwork.schemas.views import Failure
from threadwork.service.session import Session
from threadwork.skills.schemas import schema_of


class Desk(NamedTuple):
    """Where one member's calls are done."""

    session: Session
    skills: Callable[[], Mapping[str, Callee] | None]
    """What a workflow is checked against."""
    admit_write: Callable[[str | None], None] = lambda channel: None
    """Raises unless the caller may change something now, in this channel if one is named."""
    yielding: Callable[[Coroutine[Any, Any, Any]], Awaitable[Any]] = lambda work: work
    """A server's `CommitLoop.yielding`, since the SDK gives each call a task of its own."""


_Channel = Annotated[str, Meta(description="Its name or id.")]
_Cursor = Annotated[str | None, Meta(description="The `next` of the page before.")]
_Limit = Annotated[int, Meta(ge=1, le=200)]
_Source = Annotated[str, Meta(description="The workflow's YAML.")]
_Wait = Annotated[float, Meta(ge=0, le=60, description="How long the answer may be held.")]


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    reads_only: ClassVar[bool] = True

    async def call(self, desk: Desk) -> Any:
        raise NotImplementedError


class ListChannels(Tool):
    """Lists the channels that you may read."""

    async def call(self, desk: Desk) -> Any:
        return {"items": await desk.session.channels.all()}


class ReadMessages(Tool):
    """Reads the latest messages of a channel or a thread, oldest first. `next` leads to earlier ones."""

    channel: _Channel
    thread: Annotated[str | None, Meta(description="The id of any message of the thread.")] = None
    limit: _Limit = 30
    cursor: _Cursor = None

    async def call(self, desk: Desk) -> Any:
        page = await desk.session.channels.timeline(
            self.channel,
            kinds=events.SPOKEN_KINDS,
            limit=self.limit,
            cursor=self.cursor,
            newest=True,
            thread=self.thread,
            edits=True,
        )
        names = {member.pubkey: member.name for member in await desk.session.members.all()}
        items = [_message(event, text, names) for event, text in events.as_edited(page.items)]
        return {"items": items, "next": page.next}


class PostMessage(Tool):
    """Posts a message as you. `@Name` wakes a member."""

    reads_only = False
    channel: _Channel
    text: str
    reply_to: Annotated[str | None, Meta(description="The id of the message to reply to.")] = None

    async def call(self, desk: Desk) -> Any:
        desk.admit_write(self.channel)
        return {"id": (await desk.session.channels.post(self.channel, self.text, reply_to=self.reply_to)).id}


class ReadInbox(Tool):
    """Lists what waits for you, oldest first. Answer an item of kind `task` with `answer_task`."""

    wait_seconds: _Wait = 0
    limit: _Limit = 30
    cursor: _Cursor = None

    async def call(self, desk: Desk) -> Any:
        page = await desk.session.tasks.inbox(wait=self.wait_seconds, limit=self.limit, cursor=self.cursor)
        items = []
        for item in page.items:
            shown = msgspec.structs.asdict(item)
            items.append(shown | {"schema": schema_of(Type("object", fields=shown.pop("fields")))})
        return {"items": items, "next": page.next}


class AnswerTask(Tool):
    """Answers a task with either an output or a failure. An output that does not fit leaves the task open."""

    reads_only = False
    task: Annotated[str, Meta(description="The `id` of the inbox item.")]
    output: Annotated[dict[str, Any] | None, Meta(description="It must fit the item's `schema`.")] = None
    failure: Failure | None = None

    async def call(self, desk: Desk) -> Any:
        desk.admit_write(None)
        tasks = desk.session.tasks
        return {"result": await tasks.reply(self.task, "mcp", output=self.output, failure=self.failure)}


class CheckWorkflow(Tool):
    """Gives the diagnostics that publishing would, each with its line and column. Nothing is stored."""

    source: _Source

    async def call(self, desk: Desk) -> Any:
        checked = await desk.session.workflows.check(self.source, skills=desk.skills())
        return {"ok": checked.digest is not None, "diagnostics": checked.diagnostics}


class PublishWorkflow(Tool):
    """Publishes a version of a workflow, which acts with your rights. Once active, it has a `start_` tool."""

    reads_only = False
    source: _Source
    channel: Annotated[str | None, Meta(description="Where it runs, if not where its text says.")] = None
    activate: bool = True

    async def call(self, desk: Desk) -> Any:
        desk.admit_write(None)
        return await desk.session.workflows.publish(
            self.source, channel=self.channel, activate=self.activate, skills=desk.skills()
        )


class GetRun(Tool):
    """Shows a run's status, steps and output. With `wait_seconds`, it answers as soon as the run ends."""

    run: Annotated[str, Meta(description="Its id.")]
    wait_seconds: _Wait = 0

    async def call(self, desk: Desk) -> Any:
        return await desk.session.runs.get(self.run, wait=self.wait_seconds)


TOOLS: dict[str, type[Tool]] = {
    "list_channels": ListChannels,
    "read_messages": ReadMessages,
    "post_message": PostMessage,
    "read_inbox": ReadInbox,
    "answer_task": AnswerTask,
    "check_workflow": CheckWorkflow,
    "publish_workflow": PublishWorkflow,
    "get_run": GetRun,
}


def _message(event: events.Event, text: str, names: Mapping[str, str]) -> dict[str, Any]:
    # A member who signs for themselves chooses the tags, so those count only on the workspace's own events.
    own = event.pubkey in names
    spoken_for = (tag[1] for tag in event.tags if tag[:1] == ["p"] and tag[3:4] in (["author"], ["owner"]))
    author = event.pubkey if own else next(spoken_for, event.pubkey)
    return {
        "id": event.id,
        "author": names.get(author, author),
        "run": None if own else next(iter(event.values(events.RUN_TAG)), None),
        "text": text,
        "reply_to": event.target,
        "created_at": event.created_at,
    }
