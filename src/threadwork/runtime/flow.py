"""One job's way through the core: an input, its records, what they set off, and the next input."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from threadwork.core import inputs
from threadwork.core.decide import decide
from threadwork.runtime.runs import LiveRun

if TYPE_CHECKING:
    from threadwork.runtime.runtime import Runtime

Reaction = Callable[[LiveRun, Any], None]


class Flow:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._reactions: dict[type, list[tuple[Reaction, bool]]] = {}
        self._agenda: deque[tuple[Reaction, LiveRun, Any]] = deque()
        self._changed: dict[int, LiveRun] = {}

    def on(self, reaction: Reaction, *kinds: type, only_shared: bool = False) -> None:
        """Reactions come in the order of the records, after the decision that made them is whole.

        So a step may have moved on since its record, and a reaction looks at the step's phase first.
        `only_shared` spares the runs of a plan that has no permits, keys or cached outputs.
        """
        for kind in kinds:
            self._reactions.setdefault(kind, []).append((reaction, only_shared))

    def feed(self, run: LiveRun, input: inputs.Input) -> None:
        """Decides at once. What the records set off waits for `settle`."""
        self._touch(run)
        records = decide(run.core, input, self._runtime.commits.now)
        run.unsaved += records
        for record in records:
            for reaction, only_shared in self._reactions.get(type(record), ()):
                if not only_shared or run.core.program.shares:
                    self._agenda.append((reaction, run, record))

    def resume(self, run: LiveRun, history: tuple[Any, ...]) -> None:
        """Begins a retry. Its history has had its consequences, in the run that it is from."""
        self.feed(run, inputs.Begin(history))
        copied = set(map(id, history))
        self._agenda = deque(each for each in self._agenda if id(each[2]) not in copied)

    def catch_up(self, run: LiveRun) -> None:
        """Does what is overdue, so that no act gets ahead of a timeout that nobody was there to fire."""
        self._runtime.workers.reap()
        self._touch(run)
        now = self._runtime.commits.now
        while not run.state.ended and (timer := run.core.next_timer()) and timer[0] <= now:
            self.feed(run, inputs.Tick())
            self.react()
        self.save(run, exact_wake=True)

    def settle(self) -> None:
        """Follows every consequence, and saves the runs. The commit loop ends each job with this."""
        while self._changed:
            self.react()
            changed, self._changed = self._changed, {}
            for run in changed.values():
                self.save(run)

    def save(self, run: LiveRun, *, exact_wake: bool = False) -> None:
        runtime, status, wake_at = self._runtime, run.status, run.wake_at
        if run.unsaved or exact_wake:
            runtime.runs.save(run, exact_wake=exact_wake)
        if run.wake_at is not None and run.wake_at != wake_at:
            runtime.timers.expect(run.wake_at)
        if run.status != status and run.origin.parent is not None:
            runtime.children.mirror(run)

    def react(self) -> None:
        """Follows the consequences so far, and leaves the saving to `settle`."""
        while self._agenda:
            reaction, run, record = self._agenda.popleft()
            reaction(run, record)

    def _touch(self, run: LiveRun) -> None:
        if run.number not in self._changed:
            self._changed[run.number] = run
            self._runtime.commits.on_rollback(lambda: self._drop(run))

    def _drop(self, run: LiveRun) -> None:
        self._runtime.runs.forget(run.number)
        self._agenda.clear()
        self._changed.clear()
