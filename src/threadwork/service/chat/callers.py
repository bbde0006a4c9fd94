"""Who gave a command and where, and how they are answered there."""

from typing import TYPE_CHECKING

import msgspec

from threadwork.access.access import Access
from threadwork.core.records import Actor
from threadwork.features.bridges.platforms.addresses import Conversation, Ref
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.text import Span
from threadwork.features.bridges.sender import Parcel
from threadwork.schemas import events
from threadwork.workspace.timeline.timeline import Speaker

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


_MAX_CHARACTERS = 12_000


class Caller(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A storage format."""

    workspace: str
    member: str
    channel: str | None = None
    """The one that was written in, or that the conversation is linked to."""
    event: str | None = None
    """The command in the timeline."""
    bridge: str | None = None
    conversation: Conversation | None = None
    message: Ref | None = None
    replies_to: tuple[str, ...] = ()
    """The root of its thread, and the platform's message that it quotes or stands under."""
    in_thread: bool = False
    """False for a quotation, which stays in the one stream of its conversation."""
    replies_to_question: bool = False
    """To a platform's message that asked this member for an argument."""
    private: bool = False
    """Nobody else reads the answer, so it may speak of any channel that the member reads."""
    prefix: str = "/"
    by: Actor | None = None
    """The member, with how they came in."""

    @property
    def place(self) -> str:
        return f"{self.bridge}/{self.conversation.key}" if self.conversation else str(self.channel)

    @property
    def threads(self) -> set[str]:
        """What a reply to it, or to its answer, has in `replies_to`."""
        message = self.message.id if self.message else None
        return set(filter(None, (*self.replies_to, self.event, message)))

    def access(self, runtime: "Runtime") -> Access:
        return _ChatAccess(runtime, self)

    def tell(self, runtime: "Runtime", text: str, *, asks: bool = False) -> None:
        """In a channel it is a notice, which starts no workflow."""
        access, text = self.access(runtime), text[:_MAX_CHARACTERS]
        timeline = access.workspace.timeline
        if self.conversation is None:
            speaker, tags = Speaker(access.member, run=""), [(events.NOTICE_TAG, "command")]
            timeline.announce(
                speaker, str(self.channel), events.MESSAGE, text, access.now, tags=tags, reply_to=self.event
            )
            return
        root = timeline.get(self.event).root if self.event else None
        # A thread that the timeline does not know goes on under its first message.
        quoted = Ref(self.replies_to[0]) if self.in_thread and root is None else self.message
        parcel = Parcel(
            conversation=self.conversation,
            message=Outgoing([Span(text)]),
            quoted=quoted,
            root=root,
            asks=self.member if asks else None,
        )
        for record in runtime.bridges.directory.all(self.workspace):
            if record.id == self.bridge:
                runtime.bridges.sender.post(record, parcel, self.channel)


class _ChatAccess(Access):
    def __init__(self, runtime: "Runtime", caller: Caller) -> None:
        workspace = runtime.workspaces.known(caller.workspace)
        super().__init__(runtime, workspace, workspace.members.get(caller.member), operator=False)
        self._by = caller.by

    @property
    def actor(self) -> Actor:
        return self._by or super().actor
