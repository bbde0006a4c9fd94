"""A job, and the batch of jobs that share a transaction."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec


class Job(msgspec.Struct):
    work: Callable[[], Any]
    answer: "asyncio.Future[Any] | None"
    has_savepoint: bool
    group: str = ""
    """Jobs of one group that come in a row, without savepoints, are ended together."""
    workspace: str = ""
    """Whose request it is. The engine's own jobs have none."""
    at_ms: int | None = None
    """Of one that was put off: when it first ran, which is its time until it has its result."""
    drawn: dict[tuple[int, int], bytes] | None = None
    """The random bytes that it has drawn, by their place in order and their size."""
    is_second_try: bool = False
    value: Any = None
    error: Exception | None = None

    def guarded(self) -> "Job":
        """The same work, for another try with a savepoint."""
        return msgspec.structs.replace(
            self, has_savepoint=True, is_second_try=True, group="", value=None, error=None
        )


def send_to_back(jobs: deque[Job], workspace: str) -> None:
    """Its jobs keep their order. One that was put off keeps its place, ahead of what came meanwhile."""
    moved = [job for job in jobs if job.workspace == workspace and job.at_ms is None]
    if 0 < len(moved) < len(jobs):
        others = [job for job in jobs if job.workspace != workspace or job.at_ms is not None]
        jobs.clear()
        jobs.extend(others + moved)


class Batch(msgspec.Struct):
    number: int
    jobs: list[Job] = []
    after_commit: list[Callable[[], object]] = []
    on_rollback: list[Callable[[], object]] = []
    has_second_try: bool = False
    """Then all later jobs get a savepoint. The one that failed may be posted anew, and fail it for ever."""
