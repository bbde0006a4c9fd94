"""Finished runs leave when they are old enough: on request, and in a service by itself."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from threadwork.workflows.removal import RUNS_PER_JOB, Removal

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime

_SCANNED_PER_JOB = 2000
_LONGEST_PERIOD_MS = 3_600_000
_SHORTEST_PERIOD_MS = 1000


class Scope(NamedTuple):
    ended_by_ms: int
    workspace: str | None = None
    workflow: int | None = None


class Progress(NamedTuple):
    removed: int
    held: int
    """Old enough, and still needed."""
    after: int | None
    """The number of the run to go on after. None when there are no more."""


def prune_some(runtime: "Runtime", scope: Scope, after: int, *, dry_run: bool = False) -> Progress:
    """One job's part. Runs are numbered as they start, so the old ones need no index of their own."""
    removal, removed, held = Removal(runtime), 0, 0
    rows = runtime.db.all(
        "SELECT number, created_at_ms, ended_at_ms, parent, workspace, workflow FROM runs"
        " WHERE number > ? ORDER BY number LIMIT ?",
        (after, _SCANNED_PER_JOB),
    )
    if not dry_run:
        runtime.commits.after_commit(removal.delete_blobs)
    for number, _, ended_at_ms, parent, workspace, workflow in rows:
        if ended_at_ms is None or ended_at_ms > scope.ended_by_ms or parent is not None:
            continue
        if scope.workspace not in (None, workspace) or scope.workflow not in (None, workflow):
            continue
        if removal.obstacle(number) or removal.has_deliveries(number):
            held += 1
        else:
            removed += len(removal.family(number)) if dry_run else removal.remove_family(number)
        if removed + held >= RUNS_PER_JOB:
            return Progress(removed, held, number)
    goes_on = len(rows) == _SCANNED_PER_JOB and any(row[1] <= scope.ended_by_ms for row in rows)
    return Progress(removed, held, rows[-1][0] if goes_on else None)


class Retention:
    """A `TimerSource`, which only a service is given."""

    def __init__(self, runtime: "Runtime", keep_ms: int) -> None:
        self._runtime, self._keep_ms = runtime, keep_ms
        self._due_at = runtime.clock.now()

    def next_at(self) -> int:
        if self._due_at > (now := self._runtime.clock.now()) + _LONGEST_PERIOD_MS:  # It was set back.
            self._due_at = now
        return self._due_at

    def fire(self) -> None:
        commits = self._runtime.commits
        if commits.now >= self._due_at:
            self._due_at = commits.now + max(_SHORTEST_PERIOD_MS, min(self._keep_ms, _LONGEST_PERIOD_MS))
            commits.post(partial(self._prune, Scope(commits.now - self._keep_ms), 0))

    def _prune(self, scope: Scope, after: int) -> None:
        commits = self._runtime.commits
        if (following := prune_some(self._runtime, scope, after).after) is not None:
            commits.after_commit(partial(commits.post, partial(self._prune, scope, following)))
