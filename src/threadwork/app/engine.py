"""The Python API."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from threadwork.app.config import load_config
from threadwork.app.host import Host, Options
from threadwork.core.statuses import RunStatus
from threadwork.errors import InvalidError
from threadwork.runtime.runs.cache import LiveRun
from threadwork.schemas.views import RunView
from threadwork.schemas.workflow_views import Published
from threadwork.service.session import Session
from threadwork.skills.loader import distinct
from threadwork.skills.python.function import as_skill
from threadwork.skills.python.watchdog import watching_loop
from threadwork.store.locations import parse_location

_DRAIN_SECONDS = 5


class Result(msgspec.Struct, frozen=True):
    status: RunStatus
    code: str | None
    output: Any
    message: str | None


class RunHandle:
    def __init__(self, session: Session, run: LiveRun) -> None:
        self._session, self._number = session, run.number
        self.id = run.id

    async def result(self) -> Result:
        """Waits until the run ends, however long that takes. A run that failed raises nothing."""
        storage = self._session.access.storage
        while True:
            if (run := storage.runs.at_hand(self._number)) is None:
                with storage.runs.reading():
                    run = storage.runs.get(self._number)
            if (state := run.state).ended:
                output = msgspec.json.decode(msgspec.json.encode(state.output))
                return Result(state.status, state.code or None, output, state.message or None)
            await storage.commits.changes.wait(self.id)

    async def show(self) -> RunView:
        """The run and its steps as they stand, as `threadwork show --json` has them."""
        view = await self._session.runs.get(self.id)
        return msgspec.json.decode(msgspec.json.encode(view), type=RunView)

    async def send(self, event: str, data: Any = None) -> None:
        await self._session.runs.send(self.id, event, data)

    async def approve(self, step: str, *, comment: str = "", fields: dict[str, Any] | None = None) -> None:
        tasks = self._session.tasks
        await tasks.decide(await tasks.of_step(self.id, step), True, comment=comment, fields=fields)

    async def reject(self, step: str, *, comment: str = "") -> None:
        tasks = self._session.tasks
        await tasks.decide(await tasks.of_step(self.id, step), False, comment=comment)

    async def cancel(self, *, undo: bool = False) -> None:
        await self._session.runs.cancel(self.id, undo=undo)


class Engine:
    """Runs workflows in this process, as the workspace's first owner. Make one with `open`."""

    def __init__(self, host: Host) -> None:
        self._session, self._starts = host.operator(), host.wiring.manual_starts
        self._skills = {skill.name: skill.signature for skill in host.options.skills}

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        data: str | os.PathLike[str] = ".threadwork",
        *,
        database: str | None = None,
        skills: Iterable[Any] = (),
        config: str | os.PathLike[str] | None = None,
    ) -> AsyncIterator["Engine"]:
        """Opens the data directory, or makes it, and carries its unfinished runs on.

        `database` is a URL, as `--database` takes it. By default the store is in the data directory.

        On the way out, running calls get five seconds to end. The rest are left for the next engine.
        """
        settings = load_config(None if config is None else Path(config))
        given = distinct([as_skill(each) for each in skills])
        loaded = {skill.name: skill for skill in (*settings.load_skills(), *given)}
        host = await Host.open(
            Options(
                folder=Path(data),
                database=None if database is None else parse_location(database),
                role="service",
                skills=(*loaded.values(),),
                config=settings,
            )
        )
        try:
            with watching_loop():
                yield cls(host)
        finally:
            await host.close(_DRAIN_SECONDS)

    async def publish(self, workflow: str | os.PathLike[str], *, activate: bool = True) -> Published:
        """A path is a file to read, and a string is the workflow's text."""
        source: str | bytes
        if isinstance(workflow, str):
            source, path = workflow, "workflow"
        else:
            path = os.fspath(workflow)
            try:
                source = Path(path).read_bytes()
            except OSError as error:
                raise InvalidError(f"cannot read {path}: {error.strerror}") from None
        return await self._session.workflows.publish(
            source, path=path, activate=activate, skills=self._skills or None
        )

    async def start(
        self, workflow: str, input: dict[str, Any] | None = None, *, version: int | None = None
    ) -> RunHandle:
        """Returns once the run is on disk."""
        access = self._session.access
        run = await access.write(
            lambda: self._starts.start(access, workflow, input, version), seldom_fails=True
        )
        return RunHandle(self._session, run)

    async def run(self, run_id: str) -> RunHandle:
        """A run that was started earlier, or elsewhere."""
        access = self._session.access
        return RunHandle(self._session, access.read(lambda: access.run(run_id)))
