"""One attempt at a parcel: the calls that it takes, and what is tried when the platform refuses one."""

from contextlib import suppress
from hashlib import sha256

import msgspec

from threadwork.features.bridges import uploads
from threadwork.features.bridges.answer_messages import AnswerMessages
from threadwork.features.bridges.connections import Connections
from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.ledger import Ledger
from threadwork.features.bridges.pacing import Pacing
from threadwork.features.bridges.parcels import Parcel
from threadwork.features.bridges.platforms.base import (
    REJECTED,
    Bridge,
    GoneError,
    unless_rejected,
    window_closed,
)
from threadwork.features.bridges.platforms.fallbacks import REPEAT_MARK, fitted, forms
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing
from threadwork.features.bridges.platforms.text import Span
from threadwork.features.bridges.removals import EMPTIED, Removals
from threadwork.net.failures import DeliveryError
from threadwork.plan.files import FileValue
from threadwork.runtime.files import FileStore
from threadwork.runtime.storage import Storage
from threadwork.schemas.bridges import Ref

_TORN = Span("\nA part of this request was refused here. Read and decide it in Threadwork.", bold=True)


class Sending(msgspec.Struct):
    record: BridgeRecord
    parcel: Parcel
    key: str
    again: bool
    doubted_ms: int | None
    """When an attempt began, this one or an earlier, of which something may have arrived."""
    began_ms: int
    may_edit: bool = True
    """False once the platform has refused the edit, which then goes as a message."""


class Attempts:
    def __init__(self, storage: Storage, connections: Connections, files: FileStore) -> None:
        self._commits, self._ledger = storage.commits, Ledger(storage.db)
        self._connections, self._files, self._pacing = connections, files, Pacing(storage.commits.clock)
        self._answers, self._removals = (
            AnswerMessages(storage),
            Removals(self._ledger, connections, self._pacing),
        )

    async def make(self, sending: Sending) -> Ref | None:
        record, parcel, where = sending.record, sending.parcel, sending.parcel.conversation
        if parcel.removes:
            await self._removals.perform(
                record, str(parcel.event), Envelope(where, sending.key, sending.again)
            )
            return None
        is_taken = parcel.file and 0 < parcel.file["size"] <= record.platform.capabilities.max_file_bytes
        if parcel.file and is_taken and not self.is_outside_window(record, parcel):
            with unless_rejected():
                return await self._send_file(sending, parcel.file)
        message = parcel.message
        if message.buttons and self._ledger.is_torn(record.id, where, str(parcel.event)):
            message = Outgoing([*message.text, _TORN], silent=message.silent)
        if parcel.is_edit:
            with unless_rejected():
                return await self._send_in_some_form(sending, message)
            sending.may_edit, message = False, msgspec.structs.replace(message, silent=True)
        elif parcel.answer is not None and parcel.answer.deed == "end":
            with suppress(GoneError):
                return await self._send_in_some_form(sending, message)
            sending.may_edit = False
        return await self._send_in_some_form(sending, message)

    async def _send_in_some_form(self, sending: Sending, message: Outgoing) -> Ref | None:
        """Platforms do not say reliably whether they refuse a message for its looks or for another cause."""
        refusals = []
        for form in forms(message, sending.record.platform.command_prefix):
            try:
                return await self._send_parts(sending, form)
            except DeliveryError as error:
                if error.reason != REJECTED or isinstance(error, GoneError):
                    raise
                refusals.append(error)
        raise refusals[0]

    async def _send_file(self, sending: Sending, file: FileValue) -> Ref:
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

    async def _send_parts(self, sending: Sending, message: Outgoing) -> Ref | None:
        record, parcel, sent = sending.record, sending.parcel, None
        copies = self._copies(sending)
        if parcel.part is not None and not copies:
            return None
        can, measure = record.platform.capabilities, record.platform.measure
        limit = can.max_card_text if message.buttons else can.max_text
        if outside := self.is_outside_window(record, parcel):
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
            where = parcel.conversation
            with unless_rejected():
                async with self._pacing.turn(record, where), self._connections.using(record) as bridge:
                    await bridge.edit(spare, EMPTIED, Envelope(where, sending.key, sending.again))
        return sent

    def _copies(self, sending: Sending) -> list[Ref]:
        """What a revision replaces. They are read when it is sent, as they may have waited before it."""
        parcel = sending.parcel
        if parcel.part is None or parcel.event is None:
            return []
        return self._ledger.copies_of(sending.record.id, parcel.conversation, parcel.event)

    def _may_repeat(self, sending: Sending) -> bool:
        """An edit that is made twice shows once."""
        parcel = sending.parcel
        if sending.doubted_ms is None or (
            sending.may_edit and (parcel.is_edit or (parcel.answer and self._answers.is_edit(parcel.answer)))
        ):
            return parcel.may_repeat
        kept_ms = sending.record.platform.capabilities.deduplicates_ms
        return not kept_ms or self._commits.clock.now() - sending.doubted_ms >= kept_ms

    async def _hand_over(
        self, bridge: Bridge, sending: Sending, message: Outgoing, envelope: Envelope, *, is_first: bool
    ) -> Ref | None:
        record, parcel, where = sending.record, sending.parcel, envelope.conversation
        parent, envelope = self._parent(sending), self._threaded(sending, envelope)
        edits = is_first and sending.may_edit
        if parcel.emoji:
            if parent is not None:
                await bridge.react(where, parent, parcel.emoji)
            return None
        if parcel.answer is not None and edits:
            return await self._answers.perform(bridge, record, parcel.answer, message, envelope)
        if parcel.part is not None and edits and (replaced := self._copies(sending)[parcel.part :]):
            with suppress(GoneError):  # An edit does not bring back what a moderator has deleted.
                await bridge.edit(replaced[0], message, envelope)
            return None
        if parcel.replaces is not None and parent is not None and edits:
            await bridge.edit(parent, message, envelope)
            return None
        return await bridge.send(message, envelope)

    def _parent(self, sending: Sending) -> Ref | None:
        parcel = sending.parcel
        return parcel.quoted or self._ledger.message_of(
            sending.record.id, parcel.conversation, parcel.parent, parcel.replaces
        )

    def _threaded(self, sending: Sending, envelope: Envelope) -> Envelope:
        if sending.record.platform.capabilities.replies == "none":
            return envelope
        parent = self._parent(sending)
        root = self._ledger.message_of(sending.record.id, envelope.conversation, sending.parcel.root)
        return msgspec.structs.replace(envelope, reply_to=parent or root, thread=root or parent)

    def is_outside_window(self, record: BridgeRecord, parcel: Parcel) -> bool:
        if (window_ms := record.platform.capabilities.window_ms) is None:
            return False
        heard_ms = self._ledger.last_heard_ms(record.id, parcel.conversation)
        return parcel.outside_window or self._commits.clock.now() - heard_ms >= window_ms
