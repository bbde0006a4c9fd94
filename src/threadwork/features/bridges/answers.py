"""Follows the answers that agents are writing, for the bridges that this process holds and that can edit."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from threadwork.errors import ThreadworkError
from threadwork.features.bridges.accounts import Accounts
from threadwork.features.bridges.answer_messages import AnswerMessage, AnswerMessages, AnswerStep
from threadwork.features.bridges.directory import FIRST_BRIDGE, BridgeRecord, Directory
from threadwork.features.bridges.parcels import Parcel
from threadwork.features.bridges.platforms.caches import Errands
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.text import Span
from threadwork.features.bridges.sender import BridgeSender
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.storage import Storage
from threadwork.runtime.workers import Workers
from threadwork.schemas.bridges import Conversation
from threadwork.workspace.timeline.drafts import TOPIC, Draft, Drafts

_PATROL_SECONDS = 1


class Answers:
    def __init__(self, storage: Storage, workers: Workers, sender: BridgeSender) -> None:
        self._commits, self._workspaces, self._reading = (
            storage.commits,
            storage.workspaces,
            storage.runs.reading,
        )
        self._directory, self._accounts, self._drafts = (
            Directory(storage),
            Accounts(storage.db),
            Drafts(storage.db),
        )
        self._workers, self._sender, self._messages = workers, sender, AnswerMessages(storage)
        self._shown: dict[str, tuple[str, int]] = {}
        """By the message: the text when it was last extended, and the time."""

    def register(self, hooks: Hooks) -> None:
        patrol = Errands()
        hooks.begin_reading.append(lambda: patrol.start(self._commits.yielding(self._patrol())))
        hooks.abort.append(patrol.abort)
        hooks.closed.append(patrol.finish)

    async def _patrol(self) -> None:
        while True:
            records = None
            with suppress(ThreadworkError):  # The next round tries again.
                with self._reading():
                    is_due = bool(self._due(records := self._directory.all()))
                if is_due:
                    await self._commits.submit(self._advance)
            with suppress(Exception):  # It belongs to a job, which has reported it.
                await self._commits.changes.wait(FIRST_BRIDGE if records == [] else TOPIC, _PATROL_SECONDS)

    def _advance(self) -> None:
        for deed in self._due(self._directory.all()):
            deed()

    def _due(self, records: list[BridgeRecord]) -> list[Callable[[], None]]:
        due: list[Callable[[], None]] = []
        growing = set()
        for record in records if self._workers.accepting else ():
            if record.holder != self._workers.id or not record.platform.capabilities.edits:
                continue
            drafts = {
                (link.conversation, draft.run): draft
                for draft in self._drafts.in_workspace(record.workspace)
                for link in self._directory.links_to(draft.channel)
                if link.bridge == record.id
            }
            messages = self._messages.of_bridge(record.id)
            for message in messages:
                growing.add(message.id)
                draft = None if message.ended else drafts.pop((message.conversation, message.run), None)
                # Other messages go first. One that has ended and is still here has lost its last delivery.
                if self._sender.has_line(record, message.conversation):
                    continue
                if draft is None:
                    due.append(partial(self._delete, record, message))
                elif self._has_news(record, message, draft, len(messages)):
                    due.append(partial(self._extend, record, message, draft))
            due += (partial(self._begin, record, where, draft) for (where, _), draft in drafts.items())
        self._shown = {key: shown for key, shown in self._shown.items() if key in growing}
        return due

    def _has_news(self, record: BridgeRecord, message: AnswerMessage, draft: Draft, in_all: int) -> bool:
        """A bridge's answers share one rate."""
        can, (text, at_ms) = record.platform.capabilities, self._shown.get(message.id, ("", 0))
        has_rested = abs(self._commits.clock.now() - at_ms) >= can.draft_interval_ms * in_all
        return has_rested and message.ref is not None and draft.text[: can.max_text] != text[: can.max_text]

    def _begin(self, record: BridgeRecord, where: Conversation, draft: Draft) -> None:
        workspace = self._workspaces.known(record.workspace)
        asker = self._accounts.of_member(str(workspace.timeline.get(draft.target).author)).get(record.id, "")
        parcel = Parcel(
            conversation=where,
            message=Outgoing([Span(workspace.members.get(draft.agent).name, bold=True), Span(": …")]),
            parent=draft.target,
            root=draft.thread,
            answer=AnswerStep(self._messages.add(record.id, where, draft), "begin", asker),
        )
        self._sender.enqueue(record, parcel, draft.channel, None)

    def _extend(self, record: BridgeRecord, message: AnswerMessage, draft: Draft) -> None:
        self._shown[message.id] = (draft.text, self._commits.clock.now())
        parcel = Parcel(conversation=message.conversation, answer=AnswerStep(message.id, "extend"))
        self._sender.enqueue(record, parcel, draft.channel, None)

    def _delete(self, record: BridgeRecord, message: AnswerMessage) -> None:
        self._messages.end(record.id, message.conversation, message.run, message.agent)
        parcel = Parcel(conversation=message.conversation, answer=AnswerStep(message.id, "delete"))
        self._sender.enqueue(record, parcel, None, None)
