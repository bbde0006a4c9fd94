"""One run in memory: its program, its state, and indexes that are derived from them."""

import heapq
from collections.abc import Callable, Iterator
from typing import Any

from threadwork.core.program import Program
from threadwork.core.records import TOP
from threadwork.core.state import RunState, StepRun
from threadwork.plan.graph import Node


class Run:
    __slots__ = ("_timers", "assembled", "load", "nodes", "program", "state")

    def __init__(self, program: Program, load: Callable[[str], Any], state: RunState | None = None) -> None:
        self.program, self.nodes = program, program.nodes
        self.load = load
        """Gives the value that is stored under a digest."""
        self.state = state or RunState()
        self.assembled: dict[int, Any] = {}
        """The outputs of finished loops, each put together once."""
        self._timers: list[tuple[int, int]] = []
        self.schedule(self.state.deadline, TOP)
        for step in self.state.steps:
            self.schedule(step.deadline, step.number)
            self.schedule(step.alarm, step.number)

    def node(self, step: StepRun) -> Node:
        return self.nodes[step.node]

    def lineage(self, step: StepRun | None) -> Iterator[StepRun]:
        """The step and those around it, innermost first. An undo stands inside the step that it undoes."""
        while step is not None:
            yield step
            outer = step.parent if step.undoes is None else step.undoes
            step = None if outer == TOP else self.state.steps[outer]

    def schedule(self, at: int | None, step: int) -> None:
        if at is not None:
            heapq.heappush(self._timers, (at, step))

    def next_timer(self) -> tuple[int, int] | None:
        """The time and the step of the earliest timer that is still set; `TOP` for the run's own."""
        timers = self._timers
        while timers:
            at, number = timer = timers[0]
            if number == TOP:
                if at == self.state.deadline:
                    return timer
            elif at == (step := self.state.steps[number]).deadline or at == step.alarm:
                return timer
            heapq.heappop(timers)
        return None
