"""Keeps the workflows of a folder published and active."""

import asyncio
import os
from collections.abc import Callable, Mapping
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import msgspec
from watchfiles import awatch

from threadwork.actions import signatures
from threadwork.compiler.compilation import compile_workflow
from threadwork.compiler.diagnostics import CheckError
from threadwork.compiler.source.document import SCENARIO_SUFFIXES, WORKFLOW_SUFFIXES
from threadwork.errors import ConfigError, ThreadworkError
from threadwork.plan.signatures import Callee, Catalog
from threadwork.runtime.runs.versions import subjects
from threadwork.service.session import Session
from threadwork.service.workflows.served_files import ServedFile, ServedFiles
from threadwork.workspace.names import name_key

_QUIET_MS = 50
_FIRST_LOOK_MS = 200


class _Outline(msgspec.Struct):
    name: str
    children: frozenset[str]
    text: str


class _File(msgspec.Struct):
    source: bytes
    outline: _Outline | None
    """None if the file does not compile."""
    published: bool = False


class Folder:
    def __init__(
        self,
        path: Path,
        session: Session,
        skills: Callable[[], Mapping[str, Callee] | None],
        tell: Callable[[str], None],
    ) -> None:
        self._path, self._session, self._skills, self._tell = path, session, skills, tell
        self._files: dict[Path, _File] = {}
        self._served = ServedFiles(session.access)

    async def publish(self) -> None:
        """The files that have changed since they were last published, and those whose children have.

        The rest are left alone, so neither a restart nor another file's edit undoes a rollback or a deploy.
        """
        if not self._read():
            return
        for path, file, _ in self._children_first().values():
            try:
                await self._publish(path, file)
            except ThreadworkError as error:
                file.published = False
                self._refuse(path, error)
            else:
                file.published = True

    async def watch(self, stop: asyncio.Event) -> None:
        # The timeout makes up for an edit between `publish` and the start of the watch.
        missed_nothing = False
        async for changes in awatch(
            self._path,
            watch_filter=None,
            recursive=False,
            stop_event=stop,
            step=_QUIET_MS,
            rust_timeout=_FIRST_LOOK_MS,
            yield_on_timeout=True,
        ):
            if changes or not missed_nothing:
                missed_nothing = True
                try:
                    await self.publish()
                except ConfigError as error:
                    self._tell(f"error: {error}")

    async def _publish(self, path: Path, file: _File) -> None:
        assert file.outline is not None
        name, digest = file.outline.name, sha256(file.source).hexdigest()
        stored_name = quote(os.fsencode(path.name))
        children = {
            each: found.version for each in file.outline.children if (found := self._served.get(each))
        }
        last, active = self._served.get(name), self._served.active_version(name)
        if last is None and (earlier := self._served.superseded_version(name, file.outline.text)):
            await self._served.put(name, last := ServedFile(stored_name, digest, earlier, children))
        # A parent follows its children only while its own file takes all of its triggers.
        follows = last and active == last.version and not self._served.has_canary(name)
        if last and last.digest == digest and (not follows or children == last.children):
            if last.file != stored_name:
                await self._served.put(name, last._replace(file=stored_name))
            if not file.published:
                stands = "is not active" if active is None else f"is active at version {active}"
                why = (
                    "" if active == last.version else f"; the file is unchanged since version {last.version}"
                )
                self._tell(f"{path}: {name} {stands}{why}")
            return
        version = await self._session.workflows.publish(
            file.source, path=str(path), activate=True, skills=self._skills()
        )
        await self._served.put(name, ServedFile(stored_name, digest, version.version, children))
        self._tell(f"{path}: {version.name} is active at version {version.version}")

    def _read(self) -> bool:
        """Whether any file has changed."""
        try:
            paths = sorted(filter(_holds_workflow, self._path.iterdir()))
        except OSError as error:
            raise ConfigError(f"cannot read the folder {self._path}: {error.strerror}") from None
        before, self._files = self._files, {}
        for path in paths:
            try:
                source = path.read_bytes()
            except OSError as error:
                self._refuse(path, error.strerror or error)
                continue
            known = before.get(path)
            self._files[path] = known if known and known.source == source else self._file(path, source)
        for path in sorted(before.keys() - {*paths}):
            self._tell(f"{path} is gone; what it published stays active")
        return before.keys() != self._files.keys() or any(
            file is not before[path] for path, file in self._files.items()
        )

    def _file(self, path: Path, source: bytes) -> _File:
        compiled = compile_workflow(source, Catalog(signatures()), default_name=path.stem)
        if (plan := compiled.outline) is None:
            self._refuse(path, CheckError(compiled.diagnostics, str(path), compiled.source))
            return _File(source, None)
        name, children = name_key(plan.name), frozenset(map(name_key, subjects(plan, "workflow")))
        return _File(source, _Outline(name, children - {name}, compiled.source))

    def _children_first(self) -> dict[str, tuple[Path, _File, frozenset[str]]]:
        named: dict[str, tuple[Path, _File, frozenset[str]]] = {}
        for path, file in self._files.items():
            if file.outline is None:
                continue
            name = file.outline.name
            holder = named[name][0] if name in named else self._holder(name) or path
            if holder == path:
                named[name] = (path, file, file.outline.children)
            else:
                self._refuse(path, f"{holder} has a workflow of the same name")
        while True:
            graph = {name: sorted(children & named.keys()) for name, (_, _, children) in named.items()}
            try:
                return {name: named[name] for name in TopologicalSorter(graph).static_order()}
            except CycleError as error:
                cycle = error.args[1]
                for name in cycle[1:]:
                    self._refuse(named.pop(name)[0], f"these call one another: {', '.join(cycle[1:])}")

    def _holder(self, name: str) -> Path | None:
        """The file that last published the workflow. No copy takes its place, even while it is broken."""
        if (last := self._served.get(name)) is None:
            return None
        path = self._path / os.fsdecode(unquote_to_bytes(last.file))
        if (file := self._files.get(path)) is None:
            return None
        return path if file.outline is None or file.outline.name == name else None

    def _refuse(self, path: Path, cause: object) -> None:
        self._tell(str(cause) if isinstance(cause, CheckError) else f"{path}: error: {cause}")
        self._tell(f"{path} was not published; its last good version, if it has one, stays active")


def _holds_workflow(path: Path) -> bool:
    name = path.name.lower()
    is_test = name.endswith(SCENARIO_SUFFIXES)
    return name.endswith(WORKFLOW_SUFFIXES) and not is_test and not name.startswith(".") and path.is_file()
