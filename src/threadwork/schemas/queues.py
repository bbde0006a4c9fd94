"""Queues."""

from datetime import datetime
from typing import Literal, Protocol

import msgspec

from threadwork.schemas.operations import get


class QueueView(msgspec.Struct):
    name: str
    kind: str | None
    state: Literal["idle", "reading", "backed_up", "broken", "unserved"]
    since: datetime | None
    cause: str | None
    """Why it is broken."""
    workflows: list[str]


class QueuesApi(Protocol):
    @get("/queues", "list_queues", scope="admin")
    async def all(self) -> list[QueueView]:
        """List the queues, with the state of their connections."""
