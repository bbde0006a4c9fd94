"""Runs in memory: loaded from their journals, kept in a bounded cache, and saved."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from threadwork.core import fold
from threadwork.core.records import Record, StepFinished
from threadwork.core.run import Run
from threadwork.core.state import RunState, StepRun
from threadwork.core.statuses import RunStatus
from threadwork.errors import NotFoundError
from threadwork.runtime.commits import CommitLoop
from threadwork.runtime.runs import snapshots
from threadwork.runtime.runs.decoded_outputs import DecodedOutputs
from threadwork.runtime.runs.journal import Chain, Journal
from threadwork.runtime.runs.versions import Version, Versions
from threadwork.runtime.seams import Tuning
from threadwork.store.database import Database, Row

_BASE_BYTES, _FUNCTION_BASE_BYTES = 3000, 12_000
_ENDED_CACHED = 300
"""An ended run is read soon after its end, or hardly ever. Keeping more only slows Python's collector."""


class RunRow(msgspec.Struct, frozen=True, gc=False):
    """What is fixed when a run is made. The fields are columns of `runs`."""

    id: str
    workspace: str
    workflow: int
    version: int
    binding: int | None
    channel: str
    owner: str
    requester: str
    title: str
    root: str
    parent: str | None
    parent_step: int | None
    depth: int
    retry_of: str | None
    slot: str | None
    salt: bytes
    created_at_ms: int


_COLUMNS = ", ".join(RunRow.__struct_fields__)
_ALL_COLUMNS = f"{_COLUMNS}, is_indexed, status, wake_at_ms, code, ended_at_ms"
_UPDATE = "UPDATE runs SET status = ?, wake_at_ms = ?, code = ?, ended_at_ms = ? WHERE number = ?"


class LiveRun:
    """A run's state, and where its row stands."""

    __slots__ = (
        "batch", "chain", "core", "epoch", "finished_in", "id", "is_contended", "number", "revision", "row",
        "size_bytes", "snapshot_length", "state", "status", "unsaved", "version", "wake_at",
    )  # fmt: skip

    def __init__(self, row: RunRow, version: Version, chain: Chain, core: Run) -> None:
        self.row, self.version, self.chain, self.core = row, version, chain, core
        self.id, self.number, self.state = row.id, chain.number, core.state
        self.status: RunStatus = "queued"
        self.wake_at: int | None = None
        self.unsaved: list[Record] = []
        self.size_bytes = _FUNCTION_BASE_BYTES if version.program.grows else _BASE_BYTES
        self.snapshot_length = 0
        self.epoch = self.revision = -1
        self.is_contended = False
        """Another server has continued it since this one did."""
        self.batch = 0
        """The number of the last that changed it."""
        self.finished_in: dict[int, int] | None = None
        """The batch in which each step has finished, once a call is claimed that may read their outputs.

        A call keeps this object after a rollback, so a step that is missing here does not count as finished.
        """

    def effect_id(self, step: int) -> str:
        return f"{self.id}-{step}"


class RunCache:
    def __init__(
        self, db: Database, commits: CommitLoop, journal: Journal, versions: Versions, tuning: Tuning
    ) -> None:
        self._db, self._commits, self._journal, self._versions = db, commits, journal, versions
        self._tuning = tuning
        self._cache: OrderedDict[int, LiveRun] = OrderedDict()
        self._cached_bytes = 0
        self._outputs = DecodedOutputs(journal, tuning.cache_bytes)
        self._ended: deque[int] = deque()
        self.pinned: int | None = None
        """The run whose expression has the turn. Out of the cache, it would begin again after each slice."""

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One moment of the store, with the caches made to agree with it. Never `await` inside."""
        in_job = self._db.in_transaction
        with self._db.reading():
            self._commits.look_for_foreign_commits()
            yield
        if not in_job:
            self.trim()

    def create(self, row: RunRow, version: Version, *, has_words: bool) -> LiveRun:
        """One with no words for a search to find counts as indexed, which saves writing its row again."""
        values = *msgspec.structs.astuple(row), int(not has_words), "queued", None, "", None
        chain = Chain(self._db.append("runs", _ALL_COLUMNS, values), row.id, row.salt)
        return self._remember(LiveRun(row, version, chain, self._core(row.id, version, RunState())))

    def find(self, run_id: str) -> LiveRun:
        number = self._db.value("SELECT number FROM runs WHERE id = ?", (run_id,))
        if number is None:
            raise NotFoundError(f"there is no run {run_id[:80]!r}")
        return self.get(number)

    def get(self, number: int) -> LiveRun:
        """The run as the store has it. Outside a job, call this inside `reading`."""
        run = self._cache.get(number)
        if run is None:
            return self._remember(self.load(number))
        self._cache.move_to_end(number)
        if run.epoch != self._commits.epoch:
            self._cached_bytes += self._catch_up(run)
        if run.chain.salt != run.row.salt:  # Another process has erased it.
            self.forget(number)
            return self._remember(self.load(number))
        return run

    get_for_result = get

    def gather(self, numbers: list[int]) -> None:
        """Brings the short ones of these runs up to date together, so that `get` needs no query for them."""
        cache, epoch = self._cache, self._commits.epoch
        behind = [each for each in numbers if each not in cache or cache[each].epoch != epoch]
        if not (journals := behind and self._journal.short_ones(behind)):
            return
        for number, status, wake_at, *columns in self._db.all(
            f"SELECT number, status, wake_at_ms, {_COLUMNS} FROM runs"
            " WHERE number IN (SELECT CAST(value AS BIGINT) FROM json_each(?))",
            (msgspec.json.encode([*journals]).decode(),),
        ):
            row = RunRow(*columns)
            if (run := cache.get(number)) is None:
                version = self._versions.get(row.version)
                run = LiveRun(
                    row, version, Chain(number, row.id, row.salt), self._core(row.id, version, RunState())
                )
            grown_bytes = self._fold(run, (status, wake_at, row.salt), journals[number])
            if number in cache:
                self._cached_bytes += grown_bytes
            else:
                self._remember(run)

    def at_hand(self, number: int) -> LiveRun | None:
        """The run as of the last commit that this process knows of, if that takes no query."""
        run, commits = self._cache.get(number), self._commits
        if run is None or run.epoch != commits.epoch or run.batch > commits.on_disk or commits.closed:
            return None
        return run

    def load(self, number: int, *, from_snapshot: bool = True) -> LiveRun:
        """A copy that the cache does not know."""
        columns = self._db.one(f"SELECT {_COLUMNS} FROM runs WHERE number = ?", (number,))
        if columns is None:
            raise NotFoundError("the run was deleted")
        row = RunRow(*columns)
        version = self._versions.get(row.version)
        snapshot = (from_snapshot and snapshots.load(self._db, number)) or snapshots.Snapshot()
        core = self._core(row.id, version, snapshot.state or RunState())
        chain = Chain(number, row.id, row.salt, snapshot.length, snapshot.head)
        run = LiveRun(row, version, chain, core)
        run.snapshot_length = snapshot.length
        run.size_bytes += snapshot.size_bytes
        self._catch_up(run)
        return run

    def around(self, run: LiveRun, step: StepRun) -> Iterator[tuple[LiveRun, StepRun]]:
        """The step, the steps that hold it, and so on through its run's ancestors."""
        while True:
            for outer in run.core.lineage(step):
                yield run, outer
                if outer.undoes is not None:
                    break
            if run.row.parent is None or run.row.parent_step is None:
                return
            number, run = run.row.parent_step, self.find(run.row.parent)
            step = run.state.steps[number]

    def save(self, run: LiveRun, *, exact_wake: bool = False) -> bool:
        """Returns whether its status or its time to wake has changed."""
        chain, state = run.chain, run.state
        if run.unsaved:
            size_bytes, blobs = self._journal.append(chain, run.unsaved)
            if run.finished_in is not None:
                self._note_finished(run, run.finished_in)
            run.unsaved = []
            run.size_bytes += size_bytes
            self._cached_bytes += size_bytes
            for record, blob in blobs:
                fold.keep_by_reference(run.core, record, blob)
        # Each snapshot is a quarter longer than the last, so all of a run's cost a few times its final one.
        added = chain.length - run.snapshot_length
        if added >= self._tuning.snapshot_records and added >= run.snapshot_length // 4 and not state.ended:
            snapshots.save(self._db, chain, state)
            run.snapshot_length = chain.length

        status, wake_at, core = state.status, run.wake_at, run.core
        # A busy run's next timeout moves with every step. Waking it early costs less than following that.
        kept = wake_at if status == "running" and not exact_wake else None
        if kept is None or core.agenda or core.may_ring_before(kept):
            wake_at = self._wake_at(run, kept)
        if status == run.status and wake_at == run.wake_at:
            return False
        run.status, run.wake_at = status, wake_at
        ended = state.ended
        values = status, wake_at, state.code if ended else "", self._commits.now if ended else None
        if not self._db.amend("runs", run.number, values):
            self._db.defer(_UPDATE, (*values, run.number))
        if state.ended:
            self._ended.append(run.number)
            self._outputs.forget(run.id)
        return True

    def mark_running(self, run: LiveRun) -> None:
        """Whatever its state says, until it is next saved."""
        self._db.execute("UPDATE runs SET status = 'running' WHERE number = ?", (run.number,))
        run.status = "running"

    def mark_retried(self, run: LiveRun, by: LiveRun) -> None:
        self._db.execute("UPDATE runs SET retried_by = ? WHERE number = ?", (by.id, run.number))

    def mark_indexed(self, numbers: list[int]) -> None:
        self._db.execute(
            "UPDATE runs SET is_indexed = 1 WHERE number IN (SELECT CAST(value AS BIGINT) FROM json_each(?))",
            (msgspec.json.encode(numbers).decode(),),
        )

    def postpone(self, number: int, due_before_ms: int, until_ms: int) -> None:
        sql = "UPDATE runs SET wake_at_ms = ? WHERE number = ? AND wake_at_ms < ?"
        if self._db.execute(sql, (until_ms, number, due_before_ms)):
            self._commits.invalidate()

    def erase(self, run: LiveRun) -> None:
        """Its data, but for its blobs."""
        self._journal.erase(run.chain)
        self._db.execute(
            "UPDATE runs SET salt = ?, title = '', slot = NULL WHERE number = ?", (b"", run.number)
        )
        snapshots.drop(self._db, run.number)
        self.forget(run.number)

    def delete(self, number: int) -> None:
        self._db.execute("DELETE FROM runs WHERE number = ?", (number,))
        self.forget(number)

    def forget(self, number: int) -> None:
        if (run := self._cache.pop(number, None)) is not None:
            self._cached_bytes -= run.size_bytes
            self._outputs.forget(run.id)
            run.core.paused = None  # Python's collector cannot see through its stack.

    def trim(self) -> None:
        """Only between jobs: within one, each run must stay one object."""
        while len(self._ended) > _ENDED_CACHED:
            self.forget(self._ended.popleft())
        while self._cached_bytes > self._tuning.cache_bytes and (
            len(self._cache) > self._tuning.always_cached + (self.pinned in self._cache)
        ):
            self.forget(next(number for number in self._cache if number != self.pinned))

    def _note_finished(self, run: LiveRun, finished_in: dict[int, int]) -> None:
        def take_back() -> None:
            for step in steps:
                finished_in.pop(step, None)

        if steps := [each.step for each in run.unsaved if type(each) is StepFinished]:
            finished_in.update(dict.fromkeys(steps, run.batch))
            self._commits.on_rollback(take_back)

    def _core(self, run_id: str, version: Version, state: RunState) -> Run:
        def load(blob: str) -> Any:
            return (self._journal.load if state.ended else self._outputs.get)(run_id, blob)

        return Run(version.program, load, state)

    def _wake_at(self, run: LiveRun, latest: int | None) -> int | None:
        timer = None if run.state.ended else run.core.next_timer()
        if run.core.agenda and run.core.next_to_start() is not None:
            latest = self._commits.now
        return timer[0] if timer and (latest is None or timer[0] < latest) else latest

    def _remember(self, run: LiveRun) -> LiveRun:
        run.epoch = self._commits.epoch
        self._cache[run.number] = run
        self._cached_bytes += run.size_bytes
        return run

    def _catch_up(self, run: LiveRun) -> int:
        """Folds what other processes have added. Returns how much the run has grown."""
        row = self._db.one("SELECT status, wake_at_ms, salt FROM runs WHERE number = ?", (run.number,))
        if row is None:
            self.forget(run.number)
            raise NotFoundError(f"run {run.id} was deleted")
        return self._fold(run, row)

    def _fold(self, run: LiveRun, row: Row, whole_journal: list[Row] | None = None) -> int:
        grown_bytes = 0
        for record, blob, size_bytes in self._journal.read_on(run.chain, whole_journal):
            fold.apply(run.core, record)
            if blob and isinstance(record, StepFinished):
                fold.keep_by_reference(run.core, record, blob)
            if run.finished_in is not None and isinstance(record, StepFinished):
                run.finished_in[record.step] = 0
            grown_bytes += size_bytes
        run.status, run.wake_at, run.chain.salt = row
        run.size_bytes += grown_bytes
        run.epoch = self._commits.epoch
        return grown_bytes
