"""Makes the long evaluations that jobs were put off for, between batches, and sends those jobs back."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial

from threadwork.expr.long_evaluations import LongEvaluation, LongEvaluations, PutOff

_AT_ONCE = 4
"""Each may hold much memory."""
_KEEP_SECONDS = 600
"""For a result that no commit uses. What needs it may first have to repeat a paused turn."""


class Evaluator:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        work_per_slice: int,
        on_use: Callable[[Callable[[], object]], None],
    ) -> None:
        """`on_use` is called in a job that takes a result, with what to call once that has committed."""
        self._loop, self._work_per_slice = loop, work_per_slice
        self.evaluations = LongEvaluations(lambda used: on_use(partial(self._forget, id(used))))
        self._line: deque[LongEvaluation] = deque()
        self._waiting: dict[int, list[Callable[[], object]]] = {}
        self._kept: dict[int, tuple[LongEvaluation, asyncio.TimerHandle]] = {}

    @property
    def idle(self) -> bool:
        return not self._line

    def when_done(self, evaluation: LongEvaluation, resume: Callable[[], object]) -> None:
        """The last to wait is resumed first, so each can go to the head of a line."""
        evaluation = self.evaluations.add(evaluation)
        if evaluation.is_done:
            resume()
            return
        if id(evaluation) not in self._waiting:
            if not self._line:
                self._loop.call_soon(self._advance)
            self._line.append(evaluation)
        self._waiting.setdefault(id(evaluation), []).append(resume)

    def wait_for_run(self, run_id: str) -> None:
        """In a job, which is put off behind any that waits for an expression of this run."""
        for evaluation in self._line:
            if run_id in evaluation.run_ids:
                raise PutOff(evaluation)

    def close(self) -> None:
        while self._line:
            self._release(self._line.popleft())
        for number in [*self._kept]:
            self._forget(number)

    def _advance(self) -> None:
        if not self._line:
            return
        evaluation = self._line.popleft()
        evaluation.advance(self._work_per_slice)
        if not evaluation.is_done:
            self._line.insert(_AT_ONCE - 1, evaluation)
        if self._line:
            self._loop.call_soon(self._advance)
        if evaluation.is_done:
            expiry = self._loop.call_later(_KEEP_SECONDS, self._forget, id(evaluation))
            self._kept[id(evaluation)] = evaluation, expiry
            self._release(evaluation)

    def _release(self, evaluation: LongEvaluation) -> None:
        evaluation.drop()
        for resume in reversed(self._waiting.pop(id(evaluation))):
            resume()

    def _forget(self, number: int) -> None:
        if (kept := self._kept.pop(number, None)) is not None:
            kept[1].cancel()
            self.evaluations.remove(kept[0])
