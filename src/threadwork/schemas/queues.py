"""Queues."""

from typing import Protocol

from threadwork.engine.queue_views import QueueView
from threadwork.schemas.operations import get


class QueuesApi(Protocol):
    @get("/queues", "list_queues", scope="admin")
    async def all(self) -> list[QueueView]:
        """List the queues, with the state of their connections."""
