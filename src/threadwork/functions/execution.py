"""One run's function while it is alive: which call is which recorded one, and whose result comes next.

A result is handed over only when every task waits, one at a time, the earliest first. So the order of the
journal decides all that the function does, whether it is live or replayed.
"""

import asyncio
import os
import weakref
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Coroutine, Iterator
from contextvars import Context
from heapq import heappop, heappush
from time import monotonic
from typing import Any

from threadwork.errors import InvalidError
from threadwork.functions.calls import PendingCall
from threadwork.functions.failures import (
    NOT_RECORDED,
    MisuseError,
    Place,
    Rejected,
    StepFailed,
    authors_place,
    explain,
    written,
)
from threadwork.functions.lookalikes import Lookalikes
from threadwork.functions.loop import RecordedLoop
from threadwork.functions.nodes import Shape, nodes_of
from threadwork.functions.targets import plain_copy
from threadwork.plan.turns import Ask, CallResult, Conflict, Failure, Turn, TurnRequest
from threadwork.skills.python.function import IN_WORKFLOW

_MOST_CONFLICTS = 10
"""An owner accepts only what they are shown."""
_OUTSIDE = "this call is outside its run; only the workflow function may use `run`"

Body = Callable[["Execution"], Coroutine[Any, Any, dict[str, Any]]]


class Execution:
    def __init__(self, body: Body, home: Place, request: TurnRequest) -> None:
        history = request.history
        assert history is not None
        self.id, self.run, self.turns = os.urandom(6).hex(), request.run, request.turns
        self.home, self.history, self.now = home, history, request.now
        self.used_at = 0.0
        self.is_replaying = history.seen is not None
        """All that it has done so far, an earlier execution has done too."""
        self._calls, self._results, self._nodes = len(history.calls), 0, request.nodes
        self._unasked = set(range(self._calls))
        self._recorded: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
        self._lookalikes: Lookalikes | None = None
        if history.calls:
            # One that was stopped when the owner accepted another in its place is made anew.
            stopped = {each.call for each in request.results if each.code == "cancelled"} & {*history.excused}
            for number, call in enumerate(history.calls):
                if number not in stopped:
                    self._recorded[call.id, call.digest].append(number)
        self._awaited: dict[int, tuple[asyncio.Future[CallResult], PendingCall]] = {}
        self._early: dict[int, list[tuple[int, CallResult]]] = {}
        self._ready: list[tuple[int, CallResult]] = []
        self._positions: dict[Shape, int] = {}
        self._drawn: dict[str, int] = {}
        self._draws: dict[str, list[Any]] = {}
        self._new: list[PendingCall] = []
        self._offered: list[tuple[Any, Place]] = []
        """The coroutines that `offer` has given out since the last result."""
        self.busy_calls = 0
        """Those that are work under way, and no wait for a person, an event, a time or another run."""
        self._turn, self._has_begun = Turn(), False
        self._error: BaseException | None = None
        self.loop, context = RecordedLoop(home), Context()  # type: ignore[abstract]
        context.run(IN_WORKFLOW.set, True)
        self._main = asyncio.Task(body(self), loop=self.loop, context=context)

    def begin_turn(self, request: TurnRequest) -> None:
        self.now, self._nodes = request.now, request.nodes
        for result in request.results:
            if result.call in self._unasked:
                self._early.setdefault(result.call, []).append((self._results, result))
            else:
                self._ready.append((self._results, result))  # The latest, so it is still a heap.
            self._results += 1

    def advance(self, until: float | None = None) -> bool:
        """Whether it can go no further. Otherwise the time was up."""
        try:
            if not self._has_begun:
                self._has_begun = True
                self._settle()
            while self._ready and not self._main.done():
                order, result = heappop(self._ready)
                if (awaited := self._awaited.get(result.call)) is None:
                    continue
                if self.is_replaying and order >= (self.history.seen or 0):
                    self.is_replaying = False
                if result.status == "approved":
                    self._turn.releases.append(result.call)
                    continue
                awaited[0].set_result(result)
                self._settle()
                if until is not None and monotonic() > until:
                    return False
        except (MisuseError, SystemExit) as error:
            self._error = error
        return True

    def end_turn(self) -> Turn:
        """Unless the turn leaves it waiting, the execution has ended."""
        turn, self._turn = self._turn, Turn()
        if self._main.done() or self._error is not None or not self._awaited:
            turn = self._outcome(turn)
        elif self._unasked and self._new and (conflicts := [*self._conflicts()][:_MOST_CONFLICTS]):
            turn = Turn(conflicts=conflicts)
        if turn.conflicts or turn.failure or turn.output is not None:
            self.end()
        turn.execution, turn.results = self.id, self._results
        self.turns, self._new, self.is_replaying = self.turns + 1, [], False
        if self.history.accepted:
            self.history.accepted = []
        return turn

    def end(self) -> None:
        self.loop.end(self._main)
        self._offered.clear()
        if self._main.done() and not self._main.cancelled():
            self._main.exception()  # Or the loop would log it.

    def offer(self, call: PendingCall) -> Coroutine[Any, Any, Any]:
        self._offered.append((coroutine := self.perform(call), call.place))
        return coroutine

    async def perform(self, call: PendingCall) -> Any:
        if asyncio._get_running_loop() is not self.loop:
            raise MisuseError(call.place, _OUTSIDE)
        future: asyncio.Future[CallResult] = asyncio.Future(loop=self.loop)
        number = -1 if self.loop.is_ending else self._ask(call)
        self._awaited[number] = future, call
        self.busy_calls += not call.waits
        try:
            result = await future
        except asyncio.CancelledError:
            self._turn.cancels.append(number)
            raise
        finally:
            self._awaited.pop(number, None)
            self.busy_calls -= not call.waits
        if result.status != "succeeded":
            return _unsuccessful(call, result)
        try:
            return call.result(result.output)
        except InvalidError as error:
            raise MisuseError(call.place, str(error)) from None

    def draw(self, kind: str, make: Callable[[], Any], place: Place) -> Any:
        """The next recorded value of this kind, or else a new one, which is then recorded."""
        if asyncio._get_running_loop() is not self.loop:
            raise MisuseError(place, _OUTSIDE)
        if kind not in self._draws:
            self._draws[kind] = [*self.history.draws.get(kind, ())]
        values, at = self._draws[kind], self._drawn.get(kind, 0)
        self._drawn[kind] = at + 1
        if at == len(values):
            inherited = self.history.inherited_draws.get(kind, ())
            values.append(inherited[at] if at < len(inherited) else make())
            self._turn.draws.setdefault(kind, []).append(values[at])
        return values[at]

    def _settle(self) -> None:
        """A call that was dropped unawaited is an error: it may have been the approval of the next."""
        self.loop.settle()
        while self._offered:
            coroutine, place = self._offered.pop()
            if not coroutine.cr_suspended and coroutine.cr_frame is not None:
                kept = weakref.ref(coroutine)
                del coroutine
                main = self._main
                if kept() is None and not (main.done() and (main.cancelled() or main.exception())):
                    raise MisuseError(place, "this call is never awaited; write `await` before it")

    def _ask(self, call: PendingCall) -> int:
        if self._unasked and (equals := self._recorded.get((call.shape.id, call.digest))):
            self._unasked.remove(number := equals.popleft())
            for result in self._early.pop(number, ()):
                heappush(self._ready, result)
            return number
        if (position := self._positions.get(call.shape)) is None:
            try:
                nodes = nodes_of(call.shape, self._nodes)
            except InvalidError as error:
                raise MisuseError(call.place, str(error)) from None
            position = self._positions[call.shape] = self._nodes
            self._nodes += len(nodes)
            self._turn.nodes += nodes
        self._turn.asks.append(Ask(position, call.data))
        self._new.append(call)
        self._calls += 1
        return self._calls - 1

    def _conflicts(self) -> Iterator[Conflict]:
        if self._lookalikes is None:
            self._lookalikes = Lookalikes(self.history, self._unasked)
        accepted = Counter((each.id, each.digest) for each in self.history.accepted)
        for call in self._new:
            accepted[call.shape.id, call.digest] -= 1
            if accepted[call.shape.id, call.digest] >= 0:
                continue
            nodes = nodes_of(call.shape, self._positions[call.shape])
            recorded = self._lookalikes.find(call, is_repeatable=all(node.repeatable for node in nodes))
            if recorded is not None:
                data = call.data or {"name": call.shape.subject, "args": {}}
                name, args = data["name"], data["args"]
                yield Conflict(call.shape.id, call.digest, recorded, name, args, written(call.place))

    def _outcome(self, turn: Turn) -> Turn:
        """Calls that nobody will await are not made."""
        main, error = self._main, self._error
        if error is None and not main.done():
            place = authors_place(reversed([*_awaiting(main.get_coro())]), self.home)
            error = MisuseError(place, f"it {NOT_RECORDED}, and nothing will wake it")
        elif error is None:
            try:
                return Turn(draws=turn.draws, output=main.result())
            except BaseException as raised:  # It was raised earlier, in the function's own task.
                error = raised
        failure: Failure = explain(error, self.home)
        # The code that got past this point has been replaced. Failing would undo what a fix can save.
        if self.is_replaying and not any(each.recorded is None for each in self.history.accepted):
            return Turn(conflicts=[Conflict(failure.step, failure.code, name=failure.message)])
        return Turn(draws=turn.draws, failure=failure)


def _unsuccessful(call: PendingCall, result: CallResult) -> Any:
    output = result.output or {}
    if result.status == "skipped":
        return None
    if result.status == "rejected":
        by = ", ".join(output.get("by", ()))
        error: Rejected | StepFailed = Rejected(call.shape.id, result.message, by, output.get("comment", ""))
    else:
        error = StepFailed(
            call.shape.id, result.code, result.message, result.reason, plain_copy(result.output)
        )
    error.place = written(call.place)
    raise error


def _awaiting(coroutine: Any) -> Iterator[tuple[Any, int]]:
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        yield frame, frame.f_lineno
        coroutine = coroutine.cr_await
