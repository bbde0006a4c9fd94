"""Messages for a platform, in the outbox. Each part of a long one is a delivery, so none is sent twice."""

import os
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from threadwork.errors import NotFoundError
from threadwork.features.bridges import uploads
from threadwork.features.bridges.answer_messages import AnswerMessages, AnswerStep
from threadwork.features.bridges.attempts import Attempts, Sending
from threadwork.features.bridges.connections import Connections
from threadwork.features.bridges.directory import BridgeRecord, Directory
from threadwork.features.bridges.ledger import FILE, Ledger
from threadwork.features.bridges.parcels import Parcel
from threadwork.features.bridges.platforms.base import (
    WINDOW_CLOSED,
)
from threadwork.features.bridges.platforms.outgoing import Outgoing
from threadwork.features.bridges.platforms.text import Span, split
from threadwork.net.failures import DeliveryError, refusal
from threadwork.net.retries import PATIENCE_MS
from threadwork.plan.files import FileValue
from threadwork.runtime.files import FileStore
from threadwork.runtime.outbox.dead_letters import DeadLetters
from threadwork.runtime.outbox.letters import Attempt, Delivery
from threadwork.runtime.outbox.outbox import Outbox, Sender
from threadwork.runtime.storage import Storage
from threadwork.schemas.bridges import Conversation, Ref
from threadwork.schemas.delivery import LetterView

OUTCOME_ROOM = 300
"""What a card leaves of its limit, for the decision to be added."""
_REMOVED = "removed"


class BridgeSender(Sender):
    kind = "bridge"

    def __init__(
        self,
        storage: Storage,
        connections: Connections,
        outbox: Outbox,
        dead_letters: DeadLetters,
        files: FileStore,
    ) -> None:
        self._commits, self._directory, self._ledger = storage.commits, Directory(storage), Ledger(storage.db)
        self._connections, self._outbox, self._dead_letters = connections, outbox, dead_letters
        self._workspaces, self._answers = storage.workspaces, AnswerMessages(storage)
        self._attempts = Attempts(storage, connections, files)

    def post(
        self, record: BridgeRecord, parcel: Parcel, channel: str | None = None, run: str | None = None
    ) -> tuple[str, list[Span]]:
        """Inside a job. Returns the delivery and the text of the last part, which has the buttons."""
        platform, message = record.platform, parcel.message
        can = platform.capabilities
        limit = can.max_card_text - OUTCOME_ROOM if message.buttons else can.max_text
        if self._attempts.is_outside_window(record, parcel):
            limit = min(limit, can.max_template_text)
        parts = split(message.text, limit, platform.measure) or [[Span("…")]]
        for part in parts:
            text = Outgoing(part, message.buttons if part is parts[-1] else [], message.silent)
            answer = parcel.answer if part is parts[0] else None
            delivery = self.enqueue(
                record, msgspec.structs.replace(parcel, message=text, answer=answer), channel, run
            )
        return delivery, parts[-1]

    def attach(
        self, record: BridgeRecord, parcel: Parcel, files: list[FileValue], channel: str, run: str | None
    ) -> None:
        """Inside a job. Each file follows the parcel as a message of its own."""
        for file in files:
            carrier = msgspec.structs.replace(
                parcel, message=uploads.in_words(record, file), file=file, answer=None
            )
            self.enqueue(record, carrier, channel, run)

    def ending_answer(self, record: BridgeRecord, parcel: Parcel, run: str, agent: str) -> Parcel:
        """Inside a job. It takes the place of the message in which the answer grew, if any."""
        grown = self._answers.end(record.id, parcel.conversation, run, agent)
        return msgspec.structs.replace(parcel, answer=AnswerStep(grown, "end")) if grown else parcel

    def has_line(self, record: BridgeRecord, where: Conversation) -> bool:
        return self._outbox.has_line(self.kind, record.id, where.key)

    def revise(self, record: BridgeRecord, parcel: Parcel, channel: str) -> None:
        """Inside a job. Its text takes the place of that of the event's copy, part for part."""
        parts = split(parcel.message.text, record.platform.capabilities.max_text, record.platform.measure)
        for number, text in enumerate(parts):
            part = msgspec.structs.replace(
                parcel, message=Outgoing(text, silent=True), part=number, is_last_part=text is parts[-1]
            )
            self.enqueue(record, part, channel, None)

    def drop_copies(self, workspace: str, event_id: str) -> None:
        """Inside a job. Those that wait to be sent, or to be confirmed, or are dead letters."""
        self._outbox.erase(workspace, set(), {event_id})
        self._ledger.drop_unconfirmed(set(), {event_id})

    def remove(self, record: BridgeRecord, where: Conversation, event: str, channel: str | None) -> None:
        """Inside a job. The event's copies there go, as far as the platform allows."""
        if record.platform.capabilities.edits or record.platform.capabilities.max_file_bytes:
            self.enqueue(record, Parcel(conversation=where, event=event, removes=True), channel, None)

    def say(self, record: BridgeRecord, where: Conversation, text: str, quoted: Ref | None = None) -> None:
        """Inside a job. Plain text that is no copy of an event."""
        self.post(record, Parcel(conversation=where, message=Outgoing([Span(text)]), quoted=quoted))

    def enqueue(self, record: BridgeRecord, parcel: Parcel, channel: str | None, run: str | None) -> str:
        delivery = Delivery(
            id=os.urandom(16).hex(),
            workspace=record.workspace,
            kind=self.kind,
            endpoint=f"bridge {record.name}",
            target=record.id,
            payload=msgspec.to_builtins(parcel),
            ordering_key=parcel.conversation.key,
            channel=channel,
            run=run,
        )
        self._outbox.add(delivery)
        return delivery.id

    async def send(self, delivery: Delivery, attempt: int) -> Ref | DeliveryError | None:
        """Returns the error of a closed window, which is no failure: the message goes again."""
        parcel = msgspec.convert(delivery.payload, Parcel)
        try:
            record = self._directory.get(delivery.target)
        except NotFoundError:
            raise refusal(_REMOVED, "the bridge was removed") from None
        commits = self._commits
        doubted_ms = (
            None if parcel.posts_nothing else await commits.submit(partial(self._begin, record, delivery))
        )
        again = attempt > 1 or doubted_ms is not None
        sending = Sending(record, parcel, delivery.id, again, doubted_ms, self._commits.clock.now())
        try:
            sent = await self._attempts.make(sending)
        except DeliveryError as error:
            if error.reach != "unknown" and sending.doubted_ms is None:
                commits.post(partial(self._ledger.forget_sending, record.id, delivery.id))
            if error.reason != WINDOW_CLOSED:
                raise
            return error
        if parcel.event is not None and not parcel.removes:
            commits.post(partial(self._follow_removal, delivery, parcel, parcel.event, sent))
        if record.trouble is not None:
            self._connections.report(record, None)
        return sent

    def delivered(self, delivery: Delivery, result: Any) -> None:
        parcel = msgspec.convert(delivery.payload, Parcel)
        if parcel.answer is not None:
            self._answers.note_done(parcel.answer, result)
        if isinstance(result, DeliveryError):
            self.settle(delivery.target, delivery.id, result, is_late=False)
        elif result is not None and parcel.asks is not None:
            self._ledger.note_question(
                delivery.target, parcel.conversation, result.id, parcel.asks, self._commits.now
            )
        elif result is not None and parcel.event is not None:
            self._pair(delivery, parcel, parcel.event, result)
        self._ledger.forget_sending(delivery.target, delivery.id)

    def refused(self, delivery: Delivery, error: DeliveryError) -> None:
        self._ledger.release(delivery.target, delivery.id)
        parcel = msgspec.convert(delivery.payload, Parcel)
        if parcel.event and not (parcel.file or parcel.message.buttons or error.reason == _REMOVED):
            self._ledger.note_torn(delivery.target, parcel.conversation, parcel.event, self._commits.now)

    def settle(self, bridge_id: str, key: str, error: DeliveryError | None, *, is_late: bool = True) -> None:
        """Inside a job. Only the first word on a message counts."""
        delivery = self._ledger.release(bridge_id, key)
        if delivery is None or error is None:
            return
        parcel = msgspec.convert(delivery.payload, Parcel)
        if error.reason == WINDOW_CLOSED and not parcel.outside_window:
            # A late report can overtake the answer, and would take its own attempt for an earlier one.
            may_repeat = not is_late and self._ledger.sending_since_ms(bridge_id, key) is not None
            again = msgspec.structs.replace(parcel, outside_window=True, may_repeat=may_repeat)
            self.post(self._directory.get(bridge_id), again, delivery.channel, delivery.run)
        else:
            attempt = Attempt(self._commits.now, error.reason, str(error))
            self._dead_letters.add(delivery, error.reason, [attempt])

    def check_replay(self, delivery: Delivery) -> None:
        self._directory.get(delivery.target)

    def describe(self, delivery: Delivery, view: LetterView) -> None:
        """A file's destination lets whoever has it write to a person's drive."""
        if view.payload:
            view.payload = {key: value for key, value in view.payload.items() if key != "destination"}

    def doubt_waiting(self) -> None:
        """Inside a job, in a restored store. The original may have sent what waits here."""
        long_ago_ms = self._commits.now - PATIENCE_MS  # No platform still knows their keys.
        for delivery in self._outbox.waiting(self.kind):
            self._ledger.forget_sending(delivery.target, delivery.id)
            self._ledger.note_sending(delivery.target, delivery.id, long_ago_ms)

    def withdraw(self, record: BridgeRecord) -> None:
        self._outbox.withdraw(self.kind, record.id)

    def _follow_removal(self, delivery: Delivery, parcel: Parcel, event: str, sent: Ref | None) -> None:
        """A job. A removal while this was on its way did not know of its copy, or was undone by it."""
        with suppress(NotFoundError):  # The bridge was removed, or the run erased.
            record = self._directory.get(delivery.target)
            if self._workspaces.known(record.workspace).timeline.get(event).is_removed:
                if sent is not None:
                    self._pair(delivery, parcel, event, sent)
                self.remove(record, parcel.conversation, event, delivery.channel)

    def _pair(self, delivery: Delivery, parcel: Parcel, event: str, sent: Ref) -> None:
        name = FILE + delivery.id if parcel.file else delivery.id
        self._ledger.pair(delivery.target, parcel.conversation, sent, event, self._commits.now, name)

    def _begin(self, record: BridgeRecord, delivery: Delivery) -> int | None:
        """A job. Returns when an earlier attempt began that may have arrived."""
        ledger, now = self._ledger, self._commits.now
        if record.platform.capabilities.receipts:  # First, because the receipt can overtake the answer.
            ledger.keep(delivery, now)
        if (doubted_ms := ledger.sending_since_ms(record.id, delivery.id)) is None:
            ledger.note_sending(record.id, delivery.id, now)
        return doubted_ms
