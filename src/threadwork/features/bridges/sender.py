"""Messages for a platform, in the outbox. Each part of a long one is a delivery, so none is sent twice."""

import os
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec

from threadwork.errors import NotFoundError
from threadwork.features.bridges import uploads
from threadwork.features.bridges.answer_messages import AnswerMessages, AnswerStep
from threadwork.features.bridges.connections import Connections
from threadwork.features.bridges.directory import BridgeRecord, Directory
from threadwork.features.bridges.ledger import FILE, Ledger
from threadwork.features.bridges.pacing import Pacing
from threadwork.features.bridges.parcels import Parcel
from threadwork.features.bridges.platforms.base import (
    REJECTED,
    WINDOW_CLOSED,
    Bridge,
    unless_rejected,
    window_closed,
)
from threadwork.features.bridges.platforms.fallbacks import REPEAT_MARK, fitted, forms
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing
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

OUTCOME_ROOM = 300
"""What a card leaves of its limit, for the decision to be added."""
_EMPTIED = Outgoing([Span("…")], silent=True)


class _Sending(msgspec.Struct):
    """One attempt at a parcel."""

    record: BridgeRecord
    parcel: Parcel
    key: str
    again: bool
    doubted_ms: int | None
    """When an attempt began, this one or an earlier, of which something may have arrived."""
    began_ms: int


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
        self._pacing, self._files, self._answers = Pacing(self._commits.clock), files, AnswerMessages(storage)

    def post(
        self, record: BridgeRecord, parcel: Parcel, channel: str | None = None, run: str | None = None
    ) -> tuple[str, list[Span]]:
        """Inside a job. Returns the delivery and the text of the last part, which has the buttons."""
        platform, message = record.platform, parcel.message
        can = platform.capabilities
        limit = can.max_card_text - OUTCOME_ROOM if message.buttons else can.max_text
        if self._is_outside_window(record, parcel):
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
            raise refusal("removed", "the bridge was removed") from None
        commits = self._commits
        doubted_ms = (
            None if parcel.posts_nothing else await commits.submit(partial(self._begin, record, delivery))
        )
        again = attempt > 1 or doubted_ms is not None
        sending = _Sending(record, parcel, delivery.id, again, doubted_ms, self._commits.clock.now())
        try:
            sent = await self._send_in_some_form(sending)
        except DeliveryError as error:
            if error.reach != "unknown" and sending.doubted_ms is None:
                commits.post(partial(self._ledger.forget_sending, record.id, delivery.id))
            if error.reason != WINDOW_CLOSED:
                raise
            return error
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
            self._ledger.pair(
                delivery.target,
                parcel.conversation,
                result,
                parcel.event,
                self._commits.now,
                FILE + delivery.id if parcel.file else delivery.id,
            )
        self._ledger.forget_sending(delivery.target, delivery.id)

    def refused(self, delivery: Delivery, error: DeliveryError) -> None:
        self._ledger.release(delivery.target, delivery.id)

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

    def doubt_waiting(self) -> None:
        """Inside a job, in a restored store. The original may have sent what waits here."""
        long_ago_ms = self._commits.now - PATIENCE_MS  # No platform still knows their keys.
        for delivery in self._outbox.waiting(self.kind):
            self._ledger.forget_sending(delivery.target, delivery.id)
            self._ledger.note_sending(delivery.target, delivery.id, long_ago_ms)

    def withdraw(self, record: BridgeRecord) -> None:
        self._outbox.withdraw(self.kind, record.id)

    def _begin(self, record: BridgeRecord, delivery: Delivery) -> int | None:
        """A job. Returns when an earlier attempt began that may have arrived."""
        ledger, now = self._ledger, self._commits.now
        if record.platform.capabilities.receipts:  # First, because the receipt can overtake the answer.
            ledger.keep(delivery, now)
        if (doubted_ms := ledger.sending_since_ms(record.id, delivery.id)) is None:
            ledger.note_sending(record.id, delivery.id, now)
        return doubted_ms

    async def _send_in_some_form(self, sending: _Sending) -> Ref | None:
        """Platforms do not say reliably whether they refuse a message for its looks or for another cause."""
        record, parcel, refusals = sending.record, sending.parcel, []
        if parcel.deletes_files:
            await self._delete_files(record, parcel)
            return None
        is_taken = parcel.file and 0 < parcel.file["size"] <= record.platform.capabilities.max_file_bytes
        if parcel.file and is_taken and not self._is_outside_window(record, parcel):
            with unless_rejected():
                return await self._send_file(sending, parcel.file)
        for message in forms(parcel.message, record.platform.command_prefix):
            try:
                return await self._send_parts(sending, message)
            except DeliveryError as error:
                if error.reason != REJECTED:
                    raise
                refusals.append(error)
        raise refusals[0]

    async def _send_file(self, sending: _Sending, file: FileValue) -> Ref | None:
        record, where = sending.record, sending.parcel.conversation
        caption = REPEAT_MARK.strip() * self._may_repeat(sending)
        async with (
            uploads.opened(self._files, record, file, caption, sending.parcel.destination) as upload,
            self._pacing.turn(record, where),
            self._connections.using(record) as bridge,
        ):
            return await bridge.send_file(
                upload, self._threaded(sending, Envelope(where, sending.key, sending.again))
            )

    async def _delete_files(self, record: BridgeRecord, parcel: Parcel) -> None:
        where = parcel.conversation
        for message in self._ledger.copies_of(record.id, where, str(parcel.event), files=True):
            with unless_rejected():
                async with self._pacing.turn(record, where), self._connections.using(record) as bridge:
                    await bridge.delete(where, message)

    async def _send_parts(self, sending: _Sending, message: Outgoing) -> Ref | None:
        record, parcel, sent = sending.record, sending.parcel, None
        copies = self._copies(sending)
        if parcel.part is not None and not copies:
            return None
        can, measure = record.platform.capabilities, record.platform.measure
        limit = can.max_card_text if message.buttons else can.max_text
        if outside := self._is_outside_window(record, parcel):
            if sum(map(measure, parcel.message.text)) > can.max_template_text:
                raise window_closed()  # It closed after the text was split.
            limit = min(limit, can.max_template_text)
        parts = fitted(message, limit, measure, may_repeat=self._may_repeat(sending))
        for number, part in enumerate(parts, 1):
            key = sha256(f"{sending.key}/{number}".encode()).hexdigest()[:32]
            envelope = Envelope(
                parcel.conversation,
                sending.key if part is parts[-1] else key,
                sending.again,
                outside_window=outside,
            )
            async with (
                self._pacing.turn(record, parcel.conversation),
                self._connections.using(record) as bridge,
            ):
                sent = await self._hand_over(bridge, sending, part, envelope, is_first=number == 1)
            sending.doubted_ms = sending.doubted_ms or sending.began_ms
        for spare in copies[parcel.part + 1 :] if parcel.part is not None and parcel.is_last_part else ():
            async with (
                self._pacing.turn(record, parcel.conversation),
                self._connections.using(record) as bridge,
            ):
                await bridge.edit(spare, _EMPTIED, Envelope(parcel.conversation, sending.key, sending.again))
        return sent

    def _copies(self, sending: _Sending) -> list[Ref]:
        """What a revision replaces. They are read when it is sent, as they may have waited before it."""
        parcel = sending.parcel
        if parcel.part is None or parcel.event is None:
            return []
        return self._ledger.copies_of(sending.record.id, parcel.conversation, parcel.event)

    def _may_repeat(self, sending: _Sending) -> bool:
        """An edit that is made twice shows once."""
        if (
            sending.doubted_ms is None
            or sending.parcel.replaces is not None
            or sending.parcel.part is not None
            or (sending.parcel.answer is not None and self._answers.is_edit(sending.parcel.answer))
        ):
            return sending.parcel.may_repeat
        kept_ms = sending.record.platform.capabilities.deduplicates_ms
        return not kept_ms or self._commits.clock.now() - sending.doubted_ms >= kept_ms

    async def _hand_over(
        self, bridge: Bridge, sending: _Sending, message: Outgoing, envelope: Envelope, *, is_first: bool
    ) -> Ref | None:
        record, parcel, where = sending.record, sending.parcel, envelope.conversation
        parent, envelope = self._parent(sending), self._threaded(sending, envelope)
        if parcel.emoji:
            if parent is not None:
                await bridge.react(where, parent, parcel.emoji)
            return None
        if parcel.answer is not None and is_first:
            return await self._answers.perform(bridge, record, parcel.answer, message, envelope)
        if parcel.part is not None and is_first and (replaced := self._copies(sending)[parcel.part :]):
            await bridge.edit(replaced[0], message, envelope)
            return None
        if parcel.replaces is not None and parent is not None and is_first:
            await bridge.edit(parent, message, envelope)
            return None
        return await bridge.send(message, envelope)

    def _parent(self, sending: _Sending) -> Ref | None:
        parcel = sending.parcel
        return parcel.quoted or self._ledger.message_of(
            sending.record.id, parcel.conversation, parcel.parent, parcel.replaces
        )

    def _threaded(self, sending: _Sending, envelope: Envelope) -> Envelope:
        if sending.record.platform.capabilities.replies == "none":
            return envelope
        parent = self._parent(sending)
        root = self._ledger.message_of(sending.record.id, envelope.conversation, sending.parcel.root)
        return msgspec.structs.replace(envelope, reply_to=parent or root, thread=root or parent)

    def _is_outside_window(self, record: BridgeRecord, parcel: Parcel) -> bool:
        if (window_ms := record.platform.capabilities.window_ms) is None:
            return False
        heard_ms = self._ledger.last_heard_ms(record.id, parcel.conversation)
        return parcel.outside_window or self._commits.clock.now() - heard_ms >= window_ms
