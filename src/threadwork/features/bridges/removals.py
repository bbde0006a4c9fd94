"""Takes the copies of a removed message off a platform: its text, and the files that the bot uploaded."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from threadwork.features.bridges.connections import Connections
from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.ledger import Ledger
from threadwork.features.bridges.pacing import Pacing
from threadwork.features.bridges.platforms.base import REJECTED, Bridge, GoneError, unless_rejected
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing
from threadwork.features.bridges.platforms.text import Span
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Ref

EMPTIED = Outgoing([Span("…")], silent=True)
_REMOVED = Outgoing([Span("(removed by its author)")], silent=True)


class Removals:
    def __init__(self, ledger: Ledger, connections: Connections, pacing: Pacing) -> None:
        self._ledger, self._connections, self._pacing = ledger, connections, pacing

    async def perform(self, record: BridgeRecord, event: str, envelope: Envelope) -> None:
        """A copy that stays is worth a dead letter, once all the others have gone."""
        where, refusals = envelope.conversation, []
        copies = partial(self._ledger.copies_of, record.id, where, event)
        deeds: list[Callable[[Bridge], Awaitable[None]]] = [
            partial(_retract, part, EMPTIED if number else _REMOVED, envelope)
            for number, part in enumerate(copies() if record.platform.capabilities.edits else ())
        ]
        deeds += (partial(_delete_file, file, envelope) for file in copies(files=True))
        for deed in deeds:
            try:
                with suppress(GoneError):
                    async with self._pacing.turn(record, where), self._connections.using(record) as bridge:
                        await deed(bridge)
            except DeliveryError as error:
                if error.reason != REJECTED:
                    raise
                refusals.append(error)
        if refusals:
            raise refusals[0]


async def _retract(part: Ref, notice: Outgoing, envelope: Envelope, bridge: Bridge) -> None:
    with unless_rejected():
        await bridge.retract(part, notice, envelope)
        return
    await bridge.delete(envelope.conversation, part)


async def _delete_file(file: Ref, envelope: Envelope, bridge: Bridge) -> None:
    await bridge.delete_file(envelope.conversation, file)
