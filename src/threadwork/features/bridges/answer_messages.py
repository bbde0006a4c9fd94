"""The message on a platform in which an agent's answer grows, and the four things that are done to it.

Each is a delivery, so they keep their order and outlast a crash. The first holds only the agent's name:
if its message cannot be found again, no half of an answer is left there.
"""

import os
from typing import Literal, NamedTuple

import msgspec

from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.platforms.base import Bridge, GoneError, unless_rejected
from threadwork.features.bridges.platforms.outgoing import Envelope, Outgoing, Partial
from threadwork.features.bridges.platforms.text import Span, split
from threadwork.features.bridges.removals import EMPTIED
from threadwork.runtime.storage import Storage
from threadwork.schemas.bridges import Conversation, Ref
from threadwork.workspace.timeline.drafts import Draft, Drafts

_MORE = Span(" …")


class AnswerStep(msgspec.Struct, frozen=True, omit_defaults=True):
    """A storage format. It holds no text of a draft: that is read when it is sent."""

    message: str
    """The id of the `AnswerMessage`."""
    deed: Literal["begin", "extend", "end", "delete"]
    asker: str = ""


class AnswerMessage(NamedTuple):
    id: str
    conversation: Conversation
    run: str
    agent: str
    ended: bool
    ref: Ref | None


class AnswerMessages:
    def __init__(self, storage: Storage) -> None:
        self._db, self._workspaces, self._drafts = storage.db, storage.workspaces, Drafts(storage.db)

    def of_bridge(self, bridge_id: str) -> list[AnswerMessage]:
        return self._where("bridge = ?", bridge_id)

    def add(self, bridge_id: str, where: Conversation, draft: Draft) -> str:
        self._db.execute(
            "INSERT INTO bridge_answers (id, bridge, conversation, run, agent) VALUES (?, ?, ?, ?, ?)",
            (key := os.urandom(16).hex(), bridge_id, where.key, draft.run, draft.agent),
        )
        return key

    def end(self, bridge_id: str, where: Conversation, run: str, agent: str) -> str | None:
        """Returns the id of the one that was growing."""
        key: str | None = self._db.value(
            "UPDATE bridge_answers SET ended = 1"
            " WHERE bridge = ? AND conversation = ? AND run = ? AND agent = ? AND ended = 0 RETURNING id",
            (bridge_id, where.key, run, agent),
        )
        return key

    def is_edit(self, step: AnswerStep) -> bool:
        return any(each.ref for each in self._where("id = ?", step.message))

    def note_done(self, step: AnswerStep, sent: Ref | None) -> None:
        if step.deed == "begin" and sent is not None:
            sql = "UPDATE bridge_answers SET message = ?, handle = ? WHERE id = ?"
            self._db.execute(sql, (sent.id, sent.handle, step.message))
        elif step.deed in ("end", "delete"):
            self._db.execute("DELETE FROM bridge_answers WHERE id = ?", (step.message,))

    async def perform(
        self, bridge: Bridge, record: BridgeRecord, step: AnswerStep, message: Outgoing, envelope: Envelope
    ) -> Ref | None:
        """Only the whole answer is worth a dead letter. Raises `GoneError` if that must be sent anew."""
        found = next(iter(self._where("id = ?", step.message)), None)
        if found is not None:
            with unless_rejected():
                if step.deed == "begin" and (envelope.again or not found.ended):
                    heading = Partial(message, f"**{self._name(record, found)}**: ")
                    return await bridge.begin_answer(
                        heading, msgspec.structs.replace(envelope, asker=step.asker)
                    )
                if step.deed == "extend" and found.ref and (so_far := self._so_far(record, found)):
                    await bridge.extend_answer(found.ref, so_far, envelope)
                if step.deed == "end" and found.ref:
                    await bridge.end_answer(found.ref, message, envelope)
                    return found.ref
            if step.deed in ("end", "delete") and found.ref:
                await _take_away(bridge, found.ref, envelope)
                if step.deed == "end":
                    raise GoneError
        return await bridge.send(message, envelope) if step.deed == "end" else None

    def _so_far(self, record: BridgeRecord, found: AnswerMessage) -> Partial | None:
        from threadwork.features.bridges.platforms.markdown import parse

        draft = next(
            (each for each in self._drafts.in_workspace(record.workspace) if each.run == found.run), None
        )
        if draft is None:
            return None
        name, platform = self._name(record, found), record.platform
        text = draft.text[: (limit := platform.capabilities.max_text)]
        spans = [Span(name, bold=True), Span(": "), *parse([("author", text)])]
        first = split(spans, limit - platform.measure(_MORE), platform.measure)[0]
        return Partial(Outgoing([*first, _MORE]), f"**{name}**: {text}")

    def _name(self, record: BridgeRecord, found: AnswerMessage) -> str:
        return self._workspaces.known(record.workspace).members.get(found.agent).name

    def _where(self, condition: str, value: str) -> list[AnswerMessage]:
        rows = self._db.all(
            "SELECT id, conversation, run, agent, ended, message, handle"
            f" FROM bridge_answers WHERE {condition}",
            (value,),
        )
        return [
            AnswerMessage(
                key, Conversation.parse(where), run, agent, bool(ended), message and Ref(message, handle)
            )
            for key, where, run, agent, ended, message, handle in rows
        ]


async def _take_away(bridge: Bridge, half: Ref, envelope: Envelope) -> None:
    """A platform may let a bot edit what it may not delete."""
    with unless_rejected():
        await bridge.delete(envelope.conversation, half)
        return
    with unless_rejected():
        await bridge.end_answer(half, EMPTIED, envelope)
