"""What last woke each agent, so that a reply outside the thread still belongs to its chain of runs."""

from collections.abc import Iterable

from threadwork.store.database import Database
from threadwork.workspace.members import Member

ANSWER_MS = 600_000
"""An agent may take any time to answer. What it says for this long after its first word is the answer."""


class Wakes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def note(self, members: Iterable[Member], depth: int) -> None:
        self._db.execute_many(
            "INSERT INTO wakes (agent, depth) VALUES (?, ?)"
            " ON CONFLICT (agent) DO UPDATE SET depth = excluded.depth, answered_at_ms = NULL",
            ((member.id, depth) for member in members if member.kind == "agent"),
        )

    def answer(self, agent: Member, now_ms: int) -> int:
        """The agent speaks. Returns the depth of the event that it answers, or else 0."""
        depth = self._db.value(
            "UPDATE wakes SET answered_at_ms = COALESCE(answered_at_ms, ?)"
            " WHERE agent = ? AND (answered_at_ms IS NULL OR answered_at_ms > ?) RETURNING depth",
            (now_ms, agent.id, now_ms - ANSWER_MS),
        )
        return int(depth or 0)
