"""From an event of the timeline to its copies on the platforms, in the commit that stores it."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadwork.features.bridges.accounts import Accounts
from threadwork.features.bridges.cards import Cards
from threadwork.features.bridges.directory import BridgeRecord, Directory
from threadwork.features.bridges.ledger import Ledger
from threadwork.features.bridges.parcels import Parcel
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.text import Span, plain
from threadwork.features.bridges.sender import BridgeSender
from threadwork.runtime.storage import Storage
from threadwork.schemas import events
from threadwork.schemas.bridges import Conversation
from threadwork.workspace.members import Member
from threadwork.workspace.timeline import emoji
from threadwork.workspace.timeline.mentions import Pieces, member_pieces
from threadwork.workspace.timeline.timeline import Entry
from threadwork.workspace.workspaces import Workspace

_KINDS = frozenset(
    (events.MESSAGE, events.DIFF, events.REACTION, events.APPROVAL_REQUESTED, *events.REVISION_KINDS)
)
_MAX_PINGS = 10

BridgedConversation = tuple[str, Conversation]


class Relay:
    def __init__(self, storage: Storage, sender: BridgeSender, cards: Cards) -> None:
        self._workspaces, self._sender, self._cards = storage.workspaces, sender, cards
        self._directory, self._accounts = Directory(storage), Accounts(storage.db)
        self._ledger = Ledger(storage.db)
        self._source: BridgedConversation | None = None

    @contextmanager
    def arriving_from(self, place: BridgedConversation) -> Iterator[None]:
        """What is stored meanwhile does not go back there, and its text is no Markdown."""
        self._source = place
        try:
            yield
        finally:
            self._source = None

    def copy_out(self, workspace_id: str, entry: Entry, pieces: Pieces | None) -> None:
        event = entry.event
        if event.kind not in _KINDS or not self._directory.has_any(workspace_id):
            return
        workspace = self._workspaces.known(workspace_id)
        if event.kind in events.REVISION_KINDS:
            self._revise(workspace, entry)
            return
        places = [place for place in self._places(workspace, entry) if place != self._source]
        if not places:
            return
        woken = workspace.timeline.woken(entry)
        text = self._text(workspace, entry, pieces)
        for bridge_id in dict.fromkeys(bridge_id for bridge_id, _ in places):
            record = self._directory.get(bridge_id)
            conversations = [where for each, where in places if each == bridge_id]
            if event.kind == events.REACTION:
                self._react(record, conversations, entry)
                continue
            parcels = [self._parcel(record, where, entry, text, woken) for where in conversations]
            if entry.run and event.values(events.TASK_TAG):
                self._cards.show(workspace, record, entry, parcels, woken)
                continue
            for parcel in parcels:
                self._say(record, parcel, entry)

    def _say(self, record: BridgeRecord, parcel: Parcel, entry: Entry) -> None:
        files, run = entry.event.files, entry.run or None
        if entry.run is None and entry.author and (unique := entry.event.values(events.UNIQUE_TAG)):
            parcel = self._sender.ending_answer(record, parcel, unique[0], entry.author)
        if not files or plain(parcel.message.text).strip():
            self._sender.post(record, parcel, entry.channel, run)
        self._sender.attach(record, parcel, files, entry.channel, run)

    def _revise(self, workspace: Workspace, revision: Entry) -> None:
        """Where the bot cannot edit, an edit follows as a message, and a removal leaves the copy."""
        message = workspace.timeline.get(str(revision.event.target))
        linked = self._places(workspace, message)
        if message.is_removed:
            self._sender.drop_copies(workspace.id, message.event.id)
            for bridge_id, where in dict.fromkeys([*linked, *self._ledger.places_of(message.event.id)]):
                self._sender.remove(self._directory.get(bridge_id), where, message.event.id, message.channel)
            return
        text = [*self._text(workspace, message, None), Span("\n(edited)")]
        for bridge_id, where in linked:
            record = self._directory.get(bridge_id)
            parcel = Parcel(
                conversation=where,
                message=Outgoing(text, silent=True),
                event=message.event.id,
                parent=message.event.id,
                root=message.root,
            )
            if record.platform.capabilities.edits:
                self._sender.revise(record, parcel, message.channel)
            elif not self._ledger.came_from(bridge_id, where, message.event.id):
                self._sender.post(record, parcel, message.channel)

    def _places(self, workspace: Workspace, entry: Entry) -> list[BridgedConversation]:
        """A workflow's direct message goes to its recipient's accounts. A notice does not, or a broken
        bridge would be sent the news of itself."""
        channel = workspace.channels.get(entry.channel)
        if not channel.direct:
            return [(link.bridge, link.conversation) for link in self._directory.links_to(channel.id)]
        if not entry.run or entry.event.values(events.NOTICE_TAG):
            return []
        return [
            (bridge_id, Conversation(account, direct=True))
            for member in workspace.timeline.woken(entry)
            if workspace.channels.can_read(channel, member)
            for bridge_id, account in self._accounts.of_member(member.id).items()
        ]

    def _text(self, workspace: Workspace, entry: Entry, pieces: Pieces | None) -> list[Span]:
        from threadwork.features.bridges.platforms.markdown import (
            parse,  # A store without bridges never loads the parser.
        )

        content = entry.text
        if entry.run is not None:
            return [Span(content)] if pieces is None else parse(_with_names(workspace, pieces))
        speaker = [Span(workspace.members.get(entry.author).name, bold=True)] if entry.author else []
        if entry.event.kind == events.DIFF:
            return [*speaker, Span(":\n"), Span(content, block=True)]
        return [*speaker, Span(": "), *([Span(content)] if self._source else parse([("author", content)]))]

    def _parcel(
        self, record: BridgeRecord, where: Conversation, entry: Entry, text: list[Span], woken: list[Member]
    ) -> Parcel:
        """Only those whom the timeline woke are pinged, on a line of their own."""
        event, accounts = entry.event, self._accounts
        silent = "false" in event.values(events.NOTIFY_TAG)
        pings: list[Span] = []
        for member in () if where.direct or silent else woken[:_MAX_PINGS]:
            if account := accounts.of_member(member.id).get(record.id):
                pings += [Span(" " if pings else "\n"), Span(f"@{member.name}", mention=account)]
        message = Outgoing([*text, *pings], silent=silent)
        return Parcel(
            conversation=where, message=message, event=event.id, parent=event.target, root=entry.root
        )

    def _react(self, record: BridgeRecord, conversations: list[Conversation], entry: Entry) -> None:
        """A member's reaction would pass for the bot's own, so only a workflow's goes out."""
        for where in conversations if entry.run and record.platform.capabilities.reactions else ():
            sign = emoji.normalise(entry.event.content)
            parcel = Parcel(conversation=where, parent=entry.event.target, emoji=sign)
            self._sender.enqueue(record, parcel, entry.channel, entry.run)


def _with_names(workspace: Workspace, pieces: Pieces) -> Pieces:
    named = [*pieces]
    for index in member_pieces(pieces):
        if found := workspace.members.matching(pieces[index][1]):
            named[index] = ("value", found[0].name)
    return named
