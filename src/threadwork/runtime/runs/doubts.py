"""After a restore: what the original may have done that this store does not know of.

It may have carried any run of the backup on to its end, retried any, and fired any schedule until the
restore. In those runs and their children, a step that is not repeatable is uncertain before it begins.
"""

from datetime import UTC, datetime

from threadwork.core import inputs
from threadwork.core import records as r
from threadwork.core.state import StepRun
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.dispatch.dispatcher import Dispatcher
from threadwork.runtime.hooks import Hooks
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.store.database import Database
from threadwork.store.restores import Restore, Restores


class Doubts:
    def __init__(self, db: Database, commits: CommitLoop, runs: RunCache, dispatcher: Dispatcher) -> None:
        self._commits, self._runs, self._dispatcher = commits, runs, dispatcher
        self._restores = Restores(db)
        self._known: tuple[int, Restore | None] = (-1, None)

    def register(self, hooks: Hooks) -> None:
        hooks.on(self._created, r.RunCreated)
        hooks.on(self._resolved, r.StepResolved)

    @property
    def restore(self) -> Restore | None:
        """Asked for every effect. Whoever changes the answer calls `CommitLoop.invalidate`."""
        if self._known[0] != (epoch := self._commits.epoch):
            self._known = epoch, self._restores.current()
        return self._known[1]

    def hold(self, run: LiveRun, step: StepRun, *, is_call: bool) -> bool:
        """Makes the step uncertain, if it may have been done. A call also answers for the steps around it."""
        if (restore := self.restore) is None:
            return False
        around = [*self._runs.around(run, step)]
        if (
            all(each.core.node(outer).repeatable for each, outer in (around if is_call else around[:1]))
            or not self._restores.is_doubted(run.row.root)
            or any(self._restores.is_reviewed(each.number, outer.number) for each, outer in around)
        ):
            return False
        why = (
            f"the store was restored from a backup, and knows of nothing after {moment(restore.taken_at_ms)}"
        )
        self._dispatcher.apply(run, inputs.Doubted(step.number, why))
        return True

    def scheduled(self, run_id: str, at_ms: int) -> None:
        """A schedule has started the run, for this instant."""
        if (restore := self.restore) is not None and at_ms <= (restore.resumed_at_ms or at_ms):
            self._restores.doubt(run_id)

    def _created(self, run: LiveRun, _: r.RunCreated) -> None:
        if (old := run.row.retry_of) is not None and self._restores.is_doubted(old):
            self._restores.doubt(run.id)

    def _resolved(self, run: LiveRun, record: r.StepResolved) -> None:
        if self.restore is not None:
            self._restores.review(run.number, record.step)


def moment(at_ms: int) -> str:
    return f"{datetime.fromtimestamp(at_ms // 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"
