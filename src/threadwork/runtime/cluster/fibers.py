"""Lets synchronous code wait for the database while the event loop goes on."""

import asyncio
import gc
import select
import time
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import Any, TypeAlias

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]

from threadwork.errors import StoreError
from threadwork.expr.long_evaluations import LongEvaluations
from threadwork.store.postgres.driver import NO_SEAT, Postgres
from threadwork.store.postgres.pipeline import block

Outcome: TypeAlias = bool | BaseException


class Fiber(greenlet):  # type: ignore[misc]
    def __init__(self, work: Callable[[], object], fibers: "Fibers", *, reads: bool) -> None:
        """It waits for the readers' connections or else for the writer's. For the other, it blocks."""
        super().__init__(lambda _: work())
        self.fibers, self.reads, self.seat = fibers, reads, NO_SEAT
        self.is_evaluating = self.must_block = False
        self.waited_seconds = 0.0
        self.task: asyncio.Task[Any] | None = None
        """While it runs, the one that has switched to it."""
        self.stop_waiting: Callable[[], object] | None = None
        """Set while it is suspended."""

    def wake(self, outcome: Outcome = True) -> None:
        self.fibers.resume(self, outcome)


def _nothing() -> None:
    pass


class Fibers:
    """Whatever runs while one is suspended finds no transaction open, and reads on another connection."""

    def __init__(
        self,
        db: Postgres,
        loop: asyncio.AbstractEventLoop,
        context: Context,
        evaluations: LongEvaluations,
        *,
        watches_sockets: bool,
    ) -> None:
        self._db, self._loop, self._context, self._evaluations = db, loop, context, evaluations
        self._watches_sockets = watches_sockets
        self._suspended: dict[Fiber, None] = {}
        self._is_closed = False
        self.on_block: Callable[[], object] = _nothing
        """For tests: the event loop is about to stand still for the database."""
        db.writer.wait, db.writer.between_tries = partial(self._wait, False), self.pause
        db.readers.wait = partial(self._wait, True)

    def resume(self, fiber: Fiber, outcome: Outcome = True) -> None:
        """Or starts it, as the commit loop's. Returns when it has ended, or waits again."""
        if not fiber:
            fiber.gr_context = self._context
        was_collecting = gc.isenabled()
        gc.disable()  # As for any batch.
        try:
            self.switch(fiber, outcome)
        finally:
            if was_collecting:
                gc.enable()

    def switch(self, fiber: Fiber, outcome: Outcome) -> Any:
        """Returns what its work does, if that ends."""
        evaluations = self._evaluations
        seat, was_evaluating = self._db.take(fiber.seat), evaluations.is_open
        fiber.parent, evaluations.is_open = getcurrent(), fiber.is_evaluating
        fiber.task = asyncio.current_task(self._loop)
        try:
            return fiber.switch(outcome)
        finally:
            fiber.task = None
            fiber.seat, fiber.is_evaluating = self._db.take(seat), evaluations.is_open
            evaluations.is_open = was_evaluating

    def may_suspend(self, fiber: object) -> bool:
        """Not in the first step of a task that it has started eagerly: the loop would stay in that task."""
        if not isinstance(fiber, Fiber) or fiber.fibers is not self or fiber.must_block or self._is_closed:
            return False
        return fiber.task is asyncio.current_task(self._loop)

    def suspend(self, stop_waiting: Callable[[], object] = _nothing) -> bool:
        """In a fiber. Returns or raises what it is woken with."""
        fiber = getcurrent()
        assert isinstance(fiber, Fiber)
        assert fiber.parent is not None
        fiber.stop_waiting, self._suspended[fiber] = stop_waiting, None
        since = time.monotonic()
        outcome: Outcome = fiber.parent.switch()
        fiber.waited_seconds += time.monotonic() - since
        self._stop_waiting(fiber)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def pause(self) -> None:
        """Gives the event loop a turn, in a batch."""
        if self.may_suspend(fiber := getcurrent()) and not fiber.reads:
            self.suspend(self._loop.call_soon(fiber.wake).cancel)

    def finish(self, fiber: Fiber) -> None:
        """For one who cannot wait otherwise."""
        fiber.must_block = True
        if fiber.stop_waiting is not None:
            self.resume(fiber)

    def close(self) -> None:
        self._is_closed = True
        while self._suspended:
            self._stop_waiting(fiber := next(reversed(self._suspended)))
            fiber.wake(StoreError("the engine is closed"))

    def _stop_waiting(self, fiber: Fiber) -> None:
        if (stop_waiting := fiber.stop_waiting) is not None:
            fiber.stop_waiting = None
            del self._suspended[fiber]
            stop_waiting()

    def _wait(self, reads: bool, descriptor: int, events: int, seconds: float) -> bool:
        loop, fiber = self._loop, getcurrent()
        if not (self._watches_sockets and self.may_suspend(fiber) and fiber.reads is reads):
            self.on_block()
            return block(descriptor, events, seconds)
        loop.add_reader(descriptor, fiber.wake)
        if events & select.POLLOUT:
            loop.add_writer(descriptor, fiber.wake)
        timer = loop.call_later(seconds, fiber.wake, False)

        def stop_waiting() -> None:
            timer.cancel()
            loop.remove_reader(descriptor)
            if events & select.POLLOUT:
                loop.remove_writer(descriptor)

        # The loop may have been busy, or the process frozen, while the answer came.
        return self.suspend(stop_waiting) or block(descriptor, events, 0)
