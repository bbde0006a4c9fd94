"""Stays with runs while they move: in this process, or on a server."""

import asyncio
import signal
import time
from collections.abc import Coroutine, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from threadwork.app.host import Host
from threadwork.cli import format, output
from threadwork.cli.approval_prompt import Approver
from threadwork.cli.common import Common
from threadwork.cli.progress import RunProgress, tell_report
from threadwork.schemas.views import RunView
from threadwork.service.session import Session

_LOOK_SECONDS = 0.25
_LOOK_HERE_SECONDS = 0.05
_REST_PER_LOOK = 10
"""A look reads the whole run. Resting this many times as long keeps watching cheap for a run of any size."""
_HORIZON = timedelta(minutes=1)
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StepRunner(Protocol):
    """Where the steps are run."""

    def will_move(self, run: RunView | None) -> bool:
        """Whether this run, or any, has running work or a timer within a minute."""

    async def wait(self, run: RunView | None, rest_seconds: float) -> None:
        """Rests, and returns when it is time to look again."""


class Here:
    def __init__(self, host: Host) -> None:
        self._host = host
        host.on_progress(tell_report)

    def will_move(self, run: RunView | None) -> bool:
        return self._host.will_move(run.id if run else None)

    async def wait(self, run: RunView | None, rest_seconds: float) -> None:
        deadline = time.monotonic() + max(rest_seconds, _LOOK_HERE_SECONDS)
        while (left := deadline - time.monotonic()) > 0:
            # Unlike a sleep, this raises what keeps the engine from committing, such as a full disk.
            await self._host.storage.commits.changes.wait(self, left)


class OnServer:
    def __init__(self, session: Session) -> None:
        self._session = session

    def will_move(self, run: RunView | None) -> bool:
        assert run is not None
        soon = run.wakes_at is not None and run.wakes_at <= datetime.now(UTC) + _HORIZON
        return run.status == "running" or soon

    async def wait(self, run: RunView | None, rest_seconds: float) -> None:
        assert run is not None
        await self._session.runs.get(run.id, wait=max(rest_seconds, _LOOK_SECONDS), outputs=False)


async def until_idle(place: StepRunner, run: RunView | None, watched: Sequence[RunProgress]) -> None:
    """Until this run, or every run, has ended or waits on someone or on a distant timer."""
    while True:
        began = time.perf_counter()
        for progress in watched:
            await progress.look()
        run = run and watched[0].run
        if (run and run.ended_at) or not place.will_move(run):
            break
        await place.wait(run, (time.perf_counter() - began) * _REST_PER_LOOK)
    for progress in watched:
        await progress.look()


async def attend(common: Common, place: StepRunner, session: Session, progress: RunProgress) -> None:
    """Until the run ends, or the person at the terminal presses Ctrl-D at a question."""
    approver, me = Approver(session, progress.run.id), (await session.members.me()).name
    told = False
    try:
        while True:
            began = time.perf_counter()
            told &= not await progress.look()
            if (run := progress.run).ended_at is not None:
                return
            await approver.look()
            if not told and not approver.is_asking and not place.will_move(run):
                told = True
                output.note(("Waiting. Ctrl-C leaves the run as it is.", "yellow"))
                format.tell_waits(common, run, me, output.note)
            rest_seconds = (time.perf_counter() - began) * _REST_PER_LOOK
            await place.wait(run, max(rest_seconds, _LOOK_SECONDS if told else 0))
    except EOFError:
        return
    finally:
        await approver.withdraw()


async def unless_signalled(work: Coroutine[Any, Any, None]) -> int | None:
    """The number of the signal that stopped the work. A second signal ends the process at once."""
    loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
    received: list[int] = []
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]

    def stop(number: int) -> None:
        received.append(number)
        task.cancel()

    for number in heeded:
        loop.add_signal_handler(number, stop, number)
    try:
        await task
    except asyncio.CancelledError:
        if not received:
            raise
    finally:
        for number in heeded:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)
    return received[0] if received else None
