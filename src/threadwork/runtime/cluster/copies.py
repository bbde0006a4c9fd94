"""Runs for readers. A batch changes its runs in place while a reader waits, so a reader has copies."""

from collections import OrderedDict
from collections.abc import Iterable
from copy import copy

import msgspec

from threadwork.core.state import RunState
from threadwork.runtime.runs.cache import LiveRun, RunCache
from threadwork.runtime.seams import Tuning


class Copies(RunCache):
    """Those of one snapshot, and made before it begins. Nobody else has them until it ends."""

    def __init__(self, of: RunCache, shelf: "Shelf") -> None:
        super().__init__(of._db, of._commits, of._journal, of._versions, of._tuning)
        self._outputs, self._shelf, self._since = of._outputs, shelf, shelf.returns
        self._originals, self._on_disk, self._revision = of._cache, of._commits.on_disk, of._commits.revision

    def get(self, number: int) -> LiveRun:
        self._borrow(number)
        return super().get(number)

    def gather(self, numbers: list[int]) -> None:
        for number in numbers:
            self._borrow(number)
        super().gather(numbers)

    def give_back(self) -> None:
        self._shelf.put(self._cache.values())
        self._cache.clear()

    def _borrow(self, number: int) -> None:
        if number not in self._cache and (run := self._shelf.take(number, self._since) or self._copy(number)):
            self._cache[number], run.epoch = run, -1

    def _copy(self, number: int) -> LiveRun | None:
        """Of the writer's run, if all of that was committed before the snapshot. Loading reads blobs."""
        original = self._originals.get(number)
        if original is None or original.batch > self._on_disk or not 0 <= original.revision <= self._revision:
            return None
        state = msgspec.json.decode(msgspec.json.encode(original.state), type=RunState)
        row, version = original.row, original.version
        run = LiveRun(row, version, copy(original.chain), self._core(row.id, version, state))
        run.size_bytes = original.size_bytes
        return run


class Shelf:
    """Keeps copies between snapshots, so that a long run need not be loaded for each."""

    def __init__(self, tuning: Tuning) -> None:
        self._most_bytes, self._always_kept = tuning.cache_bytes // 4, tuning.always_cached
        self._runs: OrderedDict[int, tuple[LiveRun, int]] = OrderedDict()
        """Each with the count of `returns` that brought it."""
        self._size_bytes = self.returns = 0

    def take(self, number: int, since: int) -> LiveRun | None:
        """One that came back later may be ahead of the snapshot."""
        return self.remove(number) if number in self._runs and self._runs[number][1] <= since else None

    def put(self, runs: Iterable[LiveRun]) -> None:
        self.returns += 1
        for run in runs:
            self.remove(run.number)
            self._runs[run.number] = run, self.returns
            self._size_bytes += run.size_bytes
        while self._size_bytes > self._most_bytes and len(self._runs) > self._always_kept:
            self.remove(next(iter(self._runs)))

    def remove(self, number: int) -> LiveRun | None:
        if (kept := self._runs.pop(number, None)) is None:
            return None
        self._size_bytes -= kept[0].size_bytes
        return kept[0]
