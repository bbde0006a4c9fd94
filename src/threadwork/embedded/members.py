"""All that one member can do in an engine of this process. The families are made from `schemas/`."""

import os
from collections.abc import Callable, Coroutine
from functools import cache, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, overload

from threadwork.access.sessions import make_link
from threadwork.embedded.runs import RunHandle
from threadwork.embedded.seats import Seat
from threadwork.errors import InvalidError
from threadwork.functions.definition import WorkflowFunction
from threadwork.runtime.runs.cache import LiveRun
from threadwork.schemas.families import INTERFACES, Call, Families, proxy
from threadwork.schemas.files import FilesApi
from threadwork.schemas.runs import RunsApi
from threadwork.schemas.tasks import TasksApi
from threadwork.schemas.workflow_views import Published
from threadwork.service.runs.start_keys import start_once
from threadwork.service.session import Session

P = ParamSpec("P")
R = TypeVar("R")


class _Runs(RunsApi):
    """`runs(...)` is `runs.find(...)`."""

    __call__ = RunsApi.find


@cache
def _family(name: str) -> Callable[[Call], Any]:
    made: Any = proxy(INTERFACES[name])
    return type(made.__name__, (made,), {"__call__": made.find}) if name == "runs" else made


def _of_tasks(
    operation: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(operation)
    async def method(self: Any, /, *positional: P.args, **named: P.kwargs) -> R:
        answer: R = await getattr(self.tasks, operation.__name__)(*positional, **named)
        return answer

    return method


class MemberApi(Families):
    """The families of `threadwork.client`, and runs as objects."""

    if TYPE_CHECKING:
        runs: _Runs
    else:

        def __getattr__(self, name: str) -> Any:
            """A family is made at its first use."""
            if name not in INTERFACES:
                return super().__getattr__(name)
            return vars(self).setdefault(name, _family(name)(partial(self._seat.call, name)))

    inbox = _of_tasks(TasksApi.inbox)

    def __init__(self, seat: Seat) -> None:
        self._seat = seat

    @property
    def files(self) -> FilesApi:
        return self._seat.session().files

    def if_match(self, revision: str) -> "MemberApi":
        """Its acts raise `StaleError` if what the `revision` was read from has changed."""
        return MemberApi(self._seat.if_match(revision))

    async def publish(self, workflow: str | os.PathLike[str], *, activate: bool = True) -> Published:
        """A path is a file to read, and a string is the workflow's text."""
        if isinstance(workflow, str):
            return await self.workflows.publish(workflow, activate=activate)
        path = os.fspath(workflow)
        try:
            source = Path(path).read_bytes()
        except OSError as error:
            raise InvalidError(f"cannot read {path}: {error.strerror}") from None
        return await self.workflows.publish(source, path=path, activate=activate)

    @overload
    async def start(
        self,
        workflow: WorkflowFunction[..., R],
        input: dict[str, Any] | None = None,
        *,
        version: int | None = None,
        key: str | None = None,
    ) -> RunHandle[R]: ...
    @overload
    async def start(
        self,
        workflow: str,
        input: dict[str, Any] | None = None,
        *,
        version: int | None = None,
        key: str | None = None,
    ) -> RunHandle[Any]: ...
    async def start(
        self,
        workflow: str | WorkflowFunction[..., Any],
        input: dict[str, Any] | None = None,
        *,
        version: int | None = None,
        key: str | None = None,
    ) -> RunHandle[Any]:
        """Returns once the run is on disk. The same `key` gives the same run, for as long as that is kept."""
        access = self._seat.session().access
        name, convert = (
            (workflow, None) if isinstance(workflow, str) else (workflow.name, workflow.from_output)
        )
        start = partial(self._seat.host().wiring.manual_starts.start, access, name, input, version)
        if key is not None:
            start = partial(start_once, access, name, key, input, start)
        return RunHandle(self._seat, await access.write(start, seldom_fails=True), convert)

    async def run(self, run_id: str) -> RunHandle[Any]:
        """A run that was started earlier, or elsewhere."""

        async def find(session: Session) -> LiveRun:
            access = session.access
            return access.read(lambda: access.run(run_id, or_manage=True, or_asked=True))

        return RunHandle(self._seat, await self._seat.act(find))

    async def sign_in_link(self) -> str:
        """A path under `asgi()` that signs this member in to the web app. It works once."""
        access = self._seat.session().access
        return await make_link(access, access.member.id)
