"""Deletes the files that nothing holds. It has an alarm of its own, so other timers pay nothing for it."""

from threadwork.runtime.clock import Cancellable
from threadwork.runtime.files import FileStore
from threadwork.runtime.hooks import Hooks
from threadwork.workflows.removal import Removal


class FileSweeper:
    def __init__(self, store: FileStore, removal: Removal) -> None:
        self._store, self._commits, self._removal = store, store.storage.commits, removal
        self._alarm: Cancellable | None = None

    def register(self, hooks: Hooks) -> None:
        self._store.on_change = self._rearm_now
        hooks.begin_work.append(self.rearm_soon)
        hooks.worker_evicted.append(lambda *_: self.rearm_soon())
        hooks.abort.append(self._stop)

    def rearm_soon(self) -> None:
        """Inside a job that may have let go of a file."""
        self._commits.after_commit(self._rearm_now)

    def _rearm_now(self) -> None:
        self._commits.read_soon(self._rearm)

    def _rearm(self) -> None:
        at_ms = None if self._commits.closed else self._store.rows.next_review_at()
        self._stop()
        if at_ms is not None:
            self._alarm = self._commits.clock.call_at(at_ms, lambda: self._commits.post(self._sweep))

    def _sweep(self) -> None:
        self._removal.discard_files(self._commits.tuning.removals_per_job)
        self._removal.delete_blobs_soon()
        self.rearm_soon()

    def _stop(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()
            self._alarm = None
