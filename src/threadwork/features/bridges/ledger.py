"""What has crossed a bridge: the events that came in, and which message there is which event here."""

import msgspec

from threadwork.runtime.outbox.letters import Delivery, decode_delivery
from threadwork.schemas.bridges import Conversation, Ref
from threadwork.store.database import Database

KEPT_MS = 30 * 86_400_000
PAIRED_MS = 90 * 86_400_000
FILE = "file/"
"""Before the delivery of a message that holds a file."""
_EXPIRED_PER_NEW = 10
_PAGE = 200


class Ledger:
    def __init__(self, db: Database) -> None:
        self._db = db

    def is_first(self, bridge_id: str, name: str, now_ms: int) -> bool:
        """Notes it. Each new receipt clears a few old ones away."""
        expired = self._db.all(
            "SELECT bridge, name FROM bridge_receipts WHERE at_ms < ? ORDER BY at_ms LIMIT ?",
            (now_ms - KEPT_MS, _EXPIRED_PER_NEW),
        )
        self._db.execute_many("DELETE FROM bridge_receipts WHERE bridge = ? AND name = ?", expired)
        sql = "INSERT INTO bridge_receipts (bridge, name, at_ms) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.execute(sql, (bridge_id, name, now_ms)))

    def note_question(
        self, bridge_id: str, conversation: Conversation, message: str, member: str, now_ms: int
    ) -> None:
        """A message of ours that asks the member for a command's argument."""
        self.is_first(bridge_id, f"question/{conversation.key}/{message}/{member}", now_ms)

    def is_question(self, bridge_id: str, conversation: Conversation, message: str, member: str) -> bool:
        return self._has(bridge_id, f"question/{conversation.key}/{message}/{member}")

    def note_torn(self, bridge_id: str, conversation: Conversation, event: str, now_ms: int) -> None:
        """A part of its text was refused there."""
        self.is_first(bridge_id, f"torn/{conversation.key}/{event}", now_ms)

    def is_torn(self, bridge_id: str, conversation: Conversation, event: str) -> bool:
        return self._has(bridge_id, f"torn/{conversation.key}/{event}")

    def note_heard(self, bridge_id: str, conversation: Conversation, at_ms: int) -> None:
        """Events come late and out of order, so the time only moves on."""
        self._db.execute(
            "INSERT INTO bridge_receipts (bridge, name, at_ms) VALUES (?, ?, ?)"
            " ON CONFLICT (bridge, name) DO UPDATE SET at_ms = excluded.at_ms"
            " WHERE bridge_receipts.at_ms < excluded.at_ms",
            (bridge_id, f"heard/{conversation.key}", at_ms),
        )

    def last_heard_ms(self, bridge_id: str, conversation: Conversation) -> int:
        sql = "SELECT at_ms FROM bridge_receipts WHERE bridge = ? AND name = ?"
        return int(self._db.value(sql, (bridge_id, f"heard/{conversation.key}")) or 0)

    def note_sending(self, bridge_id: str, delivery_id: str, now_ms: int) -> None:
        """Before an attempt, so that a crash leaves the note."""
        self._db.execute(
            "INSERT INTO bridge_receipts (bridge, name, at_ms) SELECT id, ?, ? FROM bridges WHERE id = ?",
            (f"sending/{delivery_id}", now_ms, bridge_id),
        )

    def sending_since_ms(self, bridge_id: str, delivery_id: str) -> int | None:
        sql = "SELECT at_ms FROM bridge_receipts WHERE bridge = ? AND name = ?"
        at_ms: int | None = self._db.value(sql, (bridge_id, f"sending/{delivery_id}"))
        return at_ms

    def forget_sending(self, bridge_id: str, delivery_id: str) -> None:
        """It is known whether it arrived."""
        sql = "DELETE FROM bridge_receipts WHERE bridge = ? AND name = ?"
        self._db.execute(sql, (bridge_id, f"sending/{delivery_id}"))

    def keep(self, delivery: Delivery, now_ms: int) -> None:
        """Until the platform says what became of it. Not for a bridge or a run that is gone or erased."""
        self._db.execute("DELETE FROM bridge_unconfirmed WHERE at_ms < ?", (now_ms - KEPT_MS,))
        run = self._db.value("SELECT number FROM runs WHERE id = ? AND salt <> ?", (delivery.run, b""))
        if run is not None or delivery.run is None:
            self._db.execute(
                "INSERT INTO bridge_unconfirmed (id, bridge, run, delivery, at_ms)"
                " SELECT ?, id, ?, ?, ? FROM bridges WHERE id = ? ON CONFLICT DO NOTHING",
                (delivery.id, run, msgspec.json.encode(delivery), now_ms, delivery.target),
            )

    def release(self, bridge_id: str, delivery_id: str) -> Delivery | None:
        sql = "DELETE FROM bridge_unconfirmed WHERE id = ? AND bridge = ? RETURNING delivery"
        kept = self._db.value(sql, (delivery_id, bridge_id))
        return None if kept is None else decode_delivery(kept)

    def erase(self, _workspace: str, runs: set[str], events: set[str]) -> None:
        self._db.execute_many("DELETE FROM bridge_messages WHERE event = ?", [(each,) for each in events])
        self.drop_unconfirmed(runs, events)

    def drop_unconfirmed(self, runs: set[str], events: set[str]) -> None:
        after, select = "", "SELECT id, delivery FROM bridge_unconfirmed WHERE id > ? ORDER BY id LIMIT ?"
        while rows := self._db.all(select, (after, _PAGE)):
            after = rows[-1][0]
            copied = [(key,) for key, stored in rows if decode_delivery(stored).is_copy_of(runs, events)]
            self._db.execute_many("DELETE FROM bridge_unconfirmed WHERE id = ?", copied)

    def pair(
        self,
        bridge_id: str,
        conversation: Conversation,
        ref: Ref,
        event: str,
        now_ms: int,
        delivery: str | None = None,
    ) -> None:
        """Each new pair clears a few old ones away, but never that of a card which is still open."""
        self._db.execute(
            "DELETE FROM bridge_messages WHERE number IN (SELECT number FROM bridge_messages AS old"
            " WHERE at_ms < ? AND NOT EXISTS (SELECT 1 FROM bridge_cards WHERE delivery = old.delivery)"
            " ORDER BY at_ms LIMIT ?)",
            (now_ms - PAIRED_MS, _EXPIRED_PER_NEW),
        )
        self._db.execute(
            "INSERT INTO bridge_messages (bridge, conversation, message, handle, event, delivery, at_ms)"
            " SELECT id, ?, ?, ?, ?, ?, ? FROM bridges WHERE id = ? ON CONFLICT DO NOTHING",
            (conversation.key, ref.id, ref.handle, event, delivery, now_ms, bridge_id),
        )

    def event_of(self, bridge_id: str, conversation: Conversation, message: str) -> str | None:
        event: str | None = self._db.value(
            "SELECT event FROM bridge_messages WHERE bridge = ? AND conversation = ? AND message = ?",
            (bridge_id, conversation.key, message),
        )
        return event

    def message_of(
        self, bridge_id: str, conversation: Conversation, event: str | None, delivery: str | None = None
    ) -> Ref | None:
        """The event's first part, or the part that this delivery sent."""
        row = self._db.one(
            "SELECT message, handle FROM bridge_messages WHERE event = ? AND bridge = ? AND conversation = ?"
            " AND coalesce(delivery, '') = coalesce(?, delivery, '') ORDER BY number LIMIT 1",
            (event, bridge_id, conversation.key, delivery),
        )
        return Ref(*row) if row else None

    def copies_of(
        self, bridge_id: str, conversation: Conversation, event: str, *, files: bool = False
    ) -> list[Ref]:
        """The parts or the files that the bot sent, in order. It cannot edit what a person wrote there."""
        rows = self._db.all(
            "SELECT message, handle, delivery FROM bridge_messages"
            " WHERE event = ? AND bridge = ? AND conversation = ? AND delivery IS NOT NULL ORDER BY number",
            (event, bridge_id, conversation.key),
        )
        return [Ref(message, handle) for message, handle, sent in rows if sent.startswith(FILE) == files]

    def came_from(self, bridge_id: str, conversation: Conversation, event: str) -> bool:
        return self.message_of(bridge_id, conversation, event, "") is not None

    def places_of(self, event: str) -> list[tuple[str, Conversation]]:
        rows = self._db.all(
            "SELECT DISTINCT bridge, conversation FROM bridge_messages WHERE event = ?", (event,)
        )
        return [(bridge_id, Conversation.parse(key)) for bridge_id, key in rows]

    def _has(self, bridge_id: str, name: str) -> bool:
        sql = "SELECT 1 FROM bridge_receipts WHERE bridge = ? AND name = ?"
        return bool(self._db.value(sql, (bridge_id, name)))
