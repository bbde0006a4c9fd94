"""Removing runs, and whole workflows, for good. Each job removes a bounded number."""

import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from threadwork.errors import ConflictError, StoreError
from threadwork.plan.files import ID_PREFIX
from threadwork.runtime.runs.versions import Workflow
from threadwork.runtime.storage import Storage
from threadwork.store.blob_lock import deleting_blobs
from threadwork.store.blobs import Blobs
from threadwork.workflows.bindings import Bindings
from threadwork.workspace.files.rows import FileRows

_REMOVED = "SELECT id FROM removed_runs"
_FAMILY = (
    "WITH RECURSIVE family (number, id, ended_at_ms) AS ("
    " SELECT number, id, ended_at_ms FROM runs WHERE number = ?"
    " UNION ALL SELECT runs.number, runs.id, runs.ended_at_ms FROM runs JOIN family ON parent = family.id)"
)


class Removal:
    def __init__(self, storage: Storage, bindings: Bindings, blobs: Blobs, folder: Path) -> None:
        self._db, self._commits, self._versions = storage.db, storage.commits, storage.versions
        self._runs, self._bindings, self._blobs, self._folder = storage.runs, bindings, blobs, folder

    def obstacle(self, number: int) -> str | None:
        """Why this run and its children must stay. Without one, they hold no claim, permit or key."""
        row = self._db.one(
            f"{_FAMILY} SELECT id, ended_at_ms IS NULL OR number IN (SELECT run FROM claims) FROM family"
            " WHERE ended_at_ms IS NULL"
            " OR EXISTS (SELECT 1 FROM claims WHERE run = family.number)"
            " OR EXISTS (SELECT 1 FROM idempotency_keys WHERE run = family.number AND state <> 'open')"
            " LIMIT 1",
            (number,),
        )
        if row is None:
            return None
        if row[1]:
            return f"run {row[0]} is still at work"
        return f"run {row[0]} holds an idempotency key until its failed undo is resolved"

    def has_deliveries(self, number: int) -> bool:
        """Pruning waits for them, a day at most. Their dead letters would have no run to go with."""
        sql = f"{_FAMILY} SELECT 1 FROM family JOIN deliveries ON run = family.id LIMIT 1"
        return bool(self._db.one(sql, (number,)))

    def family(self, number: int) -> list[tuple[int, str]]:
        """The numbers and ids of the run and its children, at any depth."""
        return self._db.all(f"{_FAMILY} SELECT number, id FROM family", (number,))

    def remove_family(self, number: int) -> int:
        """Returns how many runs that was. Their blobs are left to `delete_blobs`."""
        family = self.family(number)
        for member, run_id in family:
            self._runs.delete(member)
            self.discard_blobs(run_id)
        self.discard_files()
        return len(family)

    def discard_files(self, most: int = sys.maxsize) -> None:
        """Inside a job: deletes the files that nothing holds, and marks their bytes for `delete_blobs`."""
        for folder in FileRows(self._db).collect(self._commits.now, most):
            self.discard_blobs(folder)

    def discarded_files(self) -> list[str]:
        """The folders of those whose bytes may still be there."""
        return self._db.column("SELECT id FROM removed_runs WHERE id LIKE ?", (f"{ID_PREFIX}%",))

    def discard_blobs(self, run_id: str) -> None:
        """Inside a job: marks them for `delete_blobs`."""
        if self._blobs.may_hold(run_id):
            self._db.execute("INSERT INTO removed_runs (id) VALUES (?) ON CONFLICT DO NOTHING", (run_id,))

    def delete_blobs_soon(self) -> None:
        """At the end of a job, for after its commit."""
        self._commits.after_commit(partial(self._delete_blobs_of, self._db.column(_REMOVED)))

    def delete_blobs(self) -> None:
        """After a commit, never inside one. What cannot be deleted now is left for the next call."""
        with suppress(StoreError):
            self._delete_blobs_of(self._db.column(_REMOVED))

    def _delete_blobs_of(self, run_ids: list[str]) -> None:
        with suppress(OSError, StoreError):
            if run_ids:
                with deleting_blobs(self._folder):
                    gone = [(each,) for each in self._blobs.delete_runs(run_ids)]
                self._commits.post(
                    partial(self._db.execute_many, "DELETE FROM removed_runs WHERE id = ?", gone)
                )

    def delete_workflow(self, workflow: Workflow) -> tuple[int, bool]:
        """One job's part: how many runs it removed, and whether the workflow is gone."""
        if need := self._need(workflow):
            raise ConflictError(f"'{workflow.name}' cannot be deleted: {need}")
        # First, so that no trigger starts a run between two jobs.
        for binding in self._bindings.of_workflow(workflow.id):
            self._bindings.remove(binding)
        most = self._commits.tuning.removals_per_job
        numbers = self._db.column(
            "SELECT number FROM runs WHERE workflow = ? ORDER BY number LIMIT ?", (workflow.id, most)
        )
        removed = 0
        for number in numbers:
            if obstacle := self.obstacle(number):
                raise ConflictError(f"'{workflow.name}' cannot be deleted: {obstacle}")
            removed += self.remove_family(number)
        self.delete_blobs_soon()
        if len(numbers) == most:
            return removed, False
        self._versions.delete(workflow.id)
        return removed, True

    def _need(self, workflow: Workflow) -> str | None:
        """What would stop a later job is looked for in the first, so that a refusal removes nothing."""
        if live := self._db.value(
            "SELECT id FROM runs WHERE ended_at_ms IS NULL AND +workflow = ? LIMIT 1", (workflow.id,)
        ):
            return f"run {live} has not ended; `threadwork cancel --workflow NAME` ends them all"
        for root in self._db.column(
            "SELECT DISTINCT root FROM runs WHERE number IN"
            " (SELECT run FROM claims UNION SELECT run FROM idempotency_keys WHERE state <> 'open')"
        ):
            for number in self._db.column(
                f"{_FAMILY} SELECT number FROM runs WHERE number IN (SELECT number FROM family)"
                " AND +workflow = ?",
                (self._db.value("SELECT number FROM runs WHERE id = ?", (root,)), workflow.id),
            ):
                if obstacle := self.obstacle(number):
                    return obstacle
        for version, parent, number in self._pinners(workflow.id):
            if self._is_in_use(version, parent, number):
                return f"version {number} of '{self._versions.workflow(parent).name}' runs it"
        return None

    def _pinners(self, workflow: int) -> list[tuple[int, int, int]]:
        """The versions of other workflows that run this one, however indirectly. Newest first."""
        above = set(self._db.column("SELECT id FROM versions WHERE workflow = ?", (workflow,)))
        pinners = []
        # A version pins only versions that are older than itself.
        for version, parent, number, pins in self._db.all(
            "SELECT id, workflow, number, pins FROM versions WHERE pins <> '{}' AND workflow <> ?"
            " ORDER BY id",
            (workflow,),
        ):
            if not above.isdisjoint(msgspec.json.decode(pins).values()):
                above.add(version)
                pinners.append((version, parent, number))
        return pinners[::-1]

    def _is_in_use(self, version: int, workflow: int, number: int) -> bool:
        """A version that is not would otherwise keep its children for as long as its workflow lives."""
        return not self._db.one(
            "SELECT 1 FROM versions WHERE workflow = ? AND number > ?"
            " AND NOT EXISTS (SELECT 1 FROM bindings WHERE workflow = ? AND ? IN (version, canary_version))"
            " AND NOT EXISTS (SELECT 1 FROM runs WHERE ended_at_ms IS NULL AND version = ?) LIMIT 1",
            (workflow, number, workflow, version, version),
        )
