"""One run, in the hands of the program that started or found it."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from threadwork.access.access import Access
from threadwork.core.statuses import RunStatus
from threadwork.embedded.seats import Seat
from threadwork.runtime.runs.cache import LiveRun
from threadwork.schemas.views import RunView

R = TypeVar("R")


class Result(msgspec.Struct, Generic[R], frozen=True):
    status: RunStatus
    code: str | None
    output: R
    message: str | None


class RunHandle(Generic[R]):
    def __init__(self, seat: Seat, run: LiveRun, convert: Callable[[Any], R] | None = None) -> None:
        self._seat, self._number, self._convert = seat, run.number, convert
        self.id = run.id

    async def result(self) -> Result[R]:
        """Waits until the run ends, however long that takes. A run that failed raises nothing."""
        access = self._seat.session().access
        commits = access.storage.commits
        while True:
            run = access.storage.runs.at_hand(self._number) if access.operator else None
            if run is None and not (access.operator and commits.will_announce_end(self.id)):
                run = await commits.yielding(self._read_or_wait(access))
            elif run is None or not run.state.ended:
                await commits.changes.wait(self.id)
                continue
            if run is not None:
                output = msgspec.json.decode(msgspec.json.encode((state := run.state).output))
                if self._convert is not None and state.status == "succeeded":
                    output = self._convert(output)
                return Result(state.status, state.code or None, output, state.message or None)

    async def show(self) -> RunView:
        """The run and its steps as they stand, as `threadwork show --json` has them."""
        view = await self._seat.act(lambda session: session.runs.get(self.id))
        return msgspec.json.decode(msgspec.json.encode(view), type=RunView)

    async def send(self, event: str, data: Any = None) -> None:
        await self._seat.act(lambda session: session.runs.send(self.id, event, data))

    async def approve(self, step: str, *, comment: str = "", fields: dict[str, Any] | None = None) -> None:
        task = await self._task_of(step)
        await self._seat.act(lambda session: session.tasks.decide(task, True, comment=comment, fields=fields))

    async def reject(self, step: str, *, comment: str = "") -> None:
        task = await self._task_of(step)
        await self._seat.act(lambda session: session.tasks.decide(task, False, comment=comment))

    async def cancel(self, *, undo: bool = False) -> None:
        await self._seat.act(lambda session: session.runs.cancel(self.id, undo=undo))

    async def _task_of(self, step: str) -> str:
        return await self._seat.act(lambda session: session.tasks.of_step(self.id, step))

    async def _read_or_wait(self, access: Access) -> LiveRun | None:
        """The run, if it has ended."""
        if (run := access.read(lambda: access.run(self.id))).state.ended:
            return run
        await access.storage.commits.changes.wait(self.id)
        return None
