"""Exports, erasure and statistics."""

from typing import Protocol

from threadwork.engine.audit.document import Export
from threadwork.engine.evidence_views import Erased, WorkflowStats
from threadwork.schemas.operations import Limit, Version, get, post


class AuditApi(Protocol):
    @get("/runs/{run}/export", "export_run")
    async def export(self, run: str) -> Export:
        """A run's evidence, sealed with the workspace's key."""

    @post("/runs/{run}/erase", "erase_run", status=200, scope="admin")
    async def erase(self, run: str) -> Erased:
        """Erase a finished run's values."""


class StatsApi(Protocol):
    @get("/workflows/{workflow}/stats", "workflow_stats")
    async def get(self, workflow: str, *, version: Version | None = None, runs: Limit = 200) -> WorkflowStats:
        """Where the time of a workflow's latest runs went."""
