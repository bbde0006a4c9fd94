"""Lets a coroutine's reads wait for the database while the event loop goes on.

A stretch is its code from one `await` to the next, and runs on a fiber. To that code a stretch stays whole
in two ways: it is cancelled only at its end, and `ClusterChanges` tells it of the news that it has missed.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from functools import partial
from typing import Any, TypeVar, cast

from greenlet import getcurrent  # type: ignore[import-untyped]

from threadwork.runtime.cluster.changes import ClusterChanges
from threadwork.runtime.cluster.fibers import Fiber, Fibers, Outcome
from threadwork.store.database import BUSY_TIMEOUT_MS, OutOfReachError
from threadwork.store.postgres.connection import Connection
from threadwork.store.postgres.readers import Line

T = TypeVar("T")


class _Turn(asyncio.Future[Outcome]):
    def cancel(self, msg: Any = None) -> bool:
        """Its task keeps the cancellation until it wakes. A query that is cut off costs its connection."""
        return False


class _Stretch(Fiber):
    turn: _Turn

    def wake(self, outcome: Outcome = True) -> None:
        """It goes on in its own task."""
        if not self.turn.done():
            self.turn.set_result(outcome)


class _Driven(Coroutine[Any, Any, T]):
    """An `async def` that is cancelled before it has begun would leave the coroutine inside it unawaited."""

    def __init__(self, steps: Generator[Any, None, T]) -> None:
        self._steps = steps
        next(steps)

    def __await__(self) -> Generator[Any, None, T]:
        return self._steps

    def send(self, value: Any) -> Any:
        return self._steps.send(value)

    def throw(self, *error: Any) -> Any:
        return self._steps.throw(*error)

    def close(self) -> None:
        self._steps.close()


class Stretches(Line):
    def __init__(self, fibers: Fibers, changes: ClusterChanges, loop: asyncio.AbstractEventLoop) -> None:
        self._fibers, self._changes, self._loop = fibers, changes, loop
        self._line: deque[tuple[_Stretch, list[Connection]]] = deque()

    def run(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        return _Driven(self._drive(work))

    def wait(self) -> Connection | None:
        if (stretch := self._current()) is None:
            return None
        self._line.append(place := (stretch, given := list[Connection]()))
        try:
            self._fibers.suspend(self._loop.call_later(BUSY_TIMEOUT_MS / 1000, stretch.wake, False).cancel)
        finally:
            if not given:
                self._line.remove(place)
        if not given:
            raise OutOfReachError("too many reads are waiting for the store")
        return given[0]

    def hand_on(self, connection: Connection) -> bool:
        if not self._line:
            return False
        stretch, given = self._line.popleft()
        given.append(connection)
        stretch.wake()
        return True

    def _current(self) -> _Stretch | None:
        current = getcurrent()
        return current if type(current) is _Stretch and self._fibers.may_suspend(current) else None

    def _drive(self, work: Coroutine[Any, Any, T]) -> Generator[Any, None, T]:
        """Stands between the coroutine and its task."""
        awaited = cancelled = None
        while True:
            try:
                yield awaited
                step = partial(work.send, None) if cancelled is None else partial(work.throw, cancelled)
            except GeneratorExit:
                work.close()
                raise
            except BaseException as error:
                step = partial(work.throw, error)
            awaited, ending, cancelled = yield from self._stretch(step)
            if ending is not None:
                if cancelled is None and isinstance(ending, StopIteration):
                    return cast("T", ending.value)
                raise cancelled or ending
            if cancelled is not None and awaited is not None and awaited.cancel(*cancelled.args[:1]):
                cancelled = None

    def _stretch(
        self, step: Callable[[], Any]
    ) -> Generator[Any, None, tuple[Any, BaseException | None, asyncio.CancelledError | None]]:
        """What the coroutine awaits next, or how it has ended, and any cancellation that came meanwhile."""
        awaited = ending = cancelled = None
        try:
            if self._current() is not None:  # Its caller's stretch takes it in.
                return step(), None, None
            stretch = _Stretch(step, self._fibers, reads=True)
            stretch.gr_context = getcurrent().gr_context
            awaited = self._fibers.switch(stretch, True)
            if not stretch.dead:
                with self._changes.listening(stretch):
                    while not stretch.dead:
                        stretch.turn = turn = _Turn(loop=self._loop)
                        try:
                            yield from turn
                        except asyncio.CancelledError as error:
                            cancelled = error
                        except GeneratorExit as error:
                            self._fibers.switch(stretch, error)
                            raise
                        awaited = self._fibers.switch(stretch, turn.result())
        except GeneratorExit:
            raise
        except BaseException as error:
            ending = error
        # A timeout whose block has ended meanwhile has taken its cancellation back.
        if cancelled is not None and not ((task := asyncio.current_task()) and task.cancelling()):
            cancelled = None
        return awaited, ending, cancelled
