"""Finished runs leave when they are old enough: on request, and in a service by itself."""

from functools import partial
from typing import NamedTuple

from threadwork.runtime.storage import Storage
from threadwork.workflows.removal import Removal

_LONGEST_PERIOD_MS = 3_600_000
_SHORTEST_PERIOD_MS = 1000


class PruneScope(NamedTuple):
    ended_by_ms: int
    workspace: str | None = None
    workflow: int | None = None


class PrunedPart(NamedTuple):
    removed: int
    held: int
    """Old enough, and still needed."""
    after: int | None
    """The number of the run to go on after. None when there are no more."""


def prune_some(
    storage: Storage, removal: Removal, scope: PruneScope, after: int, *, dry_run: bool = False
) -> PrunedPart:
    """One job's part. Runs are numbered as they start, so the old ones need no index of their own."""
    tuning, removed, held = storage.commits.tuning, 0, 0
    rows = storage.db.all(
        "SELECT number, created_at_ms, ended_at_ms, parent, workspace, workflow FROM runs"
        " WHERE number > ? ORDER BY number LIMIT ?",
        (after, tuning.scans_per_prune),
    )
    goes_on = len(rows) == tuning.scans_per_prune and any(row[1] <= scope.ended_by_ms for row in rows)
    last = rows[-1][0] if goes_on else None
    for number, _, ended_at_ms, parent, workspace, workflow in rows:
        if ended_at_ms is None or ended_at_ms > scope.ended_by_ms or parent is not None:
            continue
        if scope.workspace not in (None, workspace) or scope.workflow not in (None, workflow):
            continue
        if removal.obstacle(number) or removal.has_deliveries(number):
            held += 1
        else:
            removed += len(removal.family(number)) if dry_run else removal.remove_family(number)
        if removed + held >= tuning.removals_per_job:
            last = number
            break
    if not dry_run:
        removal.delete_blobs_soon()
    return PrunedPart(removed, held, last)


class Pruner:
    """A `TimerSource`, which only a service is given."""

    def __init__(self, storage: Storage, removal: Removal, keep_ms: int) -> None:
        self._storage, self._commits, self._removal = storage, storage.commits, removal
        self._keep_ms, self._due_at = keep_ms, storage.commits.clock.now()

    def next_at(self) -> int:
        if self._due_at > (now := self._commits.clock.now()) + _LONGEST_PERIOD_MS:  # It was set back.
            self._due_at = now
        return self._due_at

    def fire(self) -> None:
        commits = self._commits
        if commits.now >= self._due_at:
            self._due_at = commits.now + max(_SHORTEST_PERIOD_MS, min(self._keep_ms, _LONGEST_PERIOD_MS))
            commits.post(partial(self._prune, PruneScope(commits.now - self._keep_ms), 0))

    def _prune(self, scope: PruneScope, after: int) -> None:
        commits = self._commits
        if (following := prune_some(self._storage, self._removal, scope, after).after) is not None:
            commits.after_commit(partial(commits.post, partial(self._prune, scope, following)))
