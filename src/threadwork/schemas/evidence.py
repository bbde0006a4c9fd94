"""Exports, erasure and statistics."""

from typing import Protocol

import msgspec

from threadwork.schemas.export import Export
from threadwork.schemas.operations import Limit, Version, get, post


class Erased(msgspec.Struct):
    runs: list[str]
    """The run, and its children."""
    events: int
    related: list[str]
    """The run that it retried and those that retried it, which still hold their own copies of its input."""
    scrubbed: bool = False
    """The database's files were cleared too. A PostgreSQL server's are beyond reach."""


class StepStats(msgspec.Struct):
    step: str
    activations: int
    median_ms: int
    p95_ms: int
    queued_ms: int
    """The median of the part that was spent waiting for a permit, a key or a worker."""
    failure_rate: float
    """Of its activations, those in which an attempt failed. A timeout is not counted here."""
    timeout_rate: float
    critical_rate: float
    """Of the runs, those whose critical path it was on."""


class UnreadWait(msgspec.Struct):
    step: str
    waits_for: str
    median_ms: int
    """Of the step that is waited for."""


class WorkflowStats(msgspec.Struct):
    workflow: str
    version: int
    runs: int
    failure_rate: float
    median_ms: int
    p95_ms: int
    steps: list[StepStats]
    critical_path: list[str]
    critical_path_rate: float
    unread_waits: list[UnreadWait]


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
