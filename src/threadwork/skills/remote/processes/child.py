"""A skill's process: it makes the calls that the engine sends, until the engine closes the socket."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import nullcontext, suppress
from functools import partial
from itertools import count

from threadwork.skills.base import Skill
from threadwork.skills.python.function import is_plain
from threadwork.skills.python.watchdog import watching_loop
from threadwork.skills.remote.contexts import Performer
from threadwork.skills.remote.messages import Outcome, Question, Request, encodable
from threadwork.skills.remote.processes.frames import Ask, End, Ping, Retire, Start, Stop, Tell
from threadwork.skills.remote.processes.pipes import BlockingPipe, current_call


class _CallLine:
    is_public = False
    abandoned = False

    def __init__(self, child: "Child", call: int) -> None:
        self._child, self._call = child, call

    def ask(self, question: Question) -> Future[Outcome]:
        return self._child.ask(self._call, question)

    def report(self, text: str) -> None:
        self._child.pipe.send(Tell(self._call, encodable(text)))


class Child:
    def __init__(self, pipe: BlockingPipe, replies: BlockingPipe, begun: memoryview) -> None:
        """`begun` is memory that the fork server can read after this process has died."""
        self.pipe, self._replies, self._begun = pipe, replies, begun
        self._performer = Performer()
        self._calls: dict[int, tuple[asyncio.Task[None], _CallLine]] = {}
        self._questions: dict[int, Future[Outcome]] = {}
        self._numbers = count(1)
        self._flush_is_due = False

    async def serve(self, load: Callable[[], Skill]) -> None:
        self._loop = asyncio.get_running_loop()
        self._skill, closed = load(), asyncio.Event()
        threading.Thread(target=self._read_replies, name="replies", daemon=True).start()
        self._loop.add_reader(self.pipe.socket, self._read, closed)
        # A call that blocks must not hold back the results of those that ended just before it.
        with nullcontext() if is_plain(self._skill) else watching_loop(self.pipe.flush):
            self._own_threads = threading.active_count()
            await closed.wait()
        await self._skill.close()

    def ask(self, call: int, question: Question) -> Future[Outcome]:
        """From any thread."""
        number = next(self._numbers)
        answered = self._questions[number] = Future()

        def forget(_: object) -> None:
            del self._questions[number]
            if answered.cancelled():
                self.pipe.send(Ask(call, number, None))

        answered.add_done_callback(forget)
        self.pipe.send(Ask(call, number, question))
        return answered

    def _read_replies(self) -> None:
        for reply in self._replies.frames():
            with suppress(KeyError, InvalidStateError):  # It was withdrawn.
                self._questions[reply.number].set_result(reply.outcome)

    def _read(self, closed: asyncio.Event) -> None:
        if (frames := self.pipe.read()) is None:
            self._loop.remove_reader(self.pipe.socket)
            closed.set()
            return
        for frame in frames:
            if type(frame) is Start:
                line = _CallLine(self, frame.call)
                task = asyncio.Task(self._make(frame.call, frame.request, line), loop=self._loop)
                self._calls[frame.call] = task, line
            elif type(frame) is Ping:
                self.pipe.send(frame)
            elif type(frame) is Stop and frame.call in self._calls:
                task, line = self._calls[frame.call]
                line.abandoned = frame.abandoned
                # One that is cancelled before it has begun runs none of its code.
                task.add_done_callback(partial(self._end, frame.call, Outcome(interrupted=True)))
                task.cancel()

    async def _make(self, call: int, request: Request, line: _CallLine) -> None:
        self._begun[0] = call
        current_call.set(call)
        try:
            outcome = await self._performer.perform(self._skill, request, line)
        except asyncio.CancelledError:
            outcome = Outcome(interrupted=True)
        except BaseException as error:
            outcome = Outcome.failure(error)
        self._end(call, outcome)

    def _end(self, call: int, outcome: Outcome, _: object = None) -> None:
        if self._calls.pop(call, None) is None:
            return
        if outcome.interrupted and threading.active_count() > self._own_threads:
            self.pipe.queue(Retire())
        try:
            self.pipe.queue(End(call, outcome))
        except (TypeError, ValueError, RecursionError) as error:
            self.pipe.queue(End(call, Outcome(error=f"the result is not JSON: {error}", permanent=True)))
        if not self._flush_is_due:
            self._flush_is_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_is_due = False
        self.pipe.flush()
