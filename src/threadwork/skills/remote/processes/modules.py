"""The skill modules of a server or a worker, which are loaded again when their files change."""

import asyncio
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import psutil  # type: ignore[import-untyped]

from threadwork.errors import ConfigError
from threadwork.skills.base import Skill
from threadwork.skills.loader import distinct
from threadwork.skills.remote.processes.forks import Forks
from threadwork.skills.remote.processes.frames import Load, Loaded, Stamp, stamp
from threadwork.skills.remote.processes.pool import IsolatedSkill, log
from threadwork.skills.remote.settings import ProcessLimits

_POLL_SECONDS = 1
_SETTLE_SECONDS = 0.25
"""A file that is half written may import well, and lack skills."""


class SkillModules:
    def __init__(
        self,
        paths: Sequence[Path],
        configured: Iterable[Skill],
        limits: ProcessLimits,
        environment: Mapping[str, str],
    ) -> None:
        """`configured` are the other skills, which run in this process."""
        self._paths, self._configured = paths, [*configured]
        self._limits, self._environment = limits, environment
        self._isolated: dict[str, IsolatedSkill] = {}
        self._versions: list[Forks] = []
        """Those that may still have a process."""
        self._current: Forks | None = None
        self._stamps: dict[str, Stamp] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def skills(self) -> list[Skill]:
        """A name's object stays the same when its code changes."""
        return [*self._isolated.values(), *self._configured]

    async def __aenter__(self) -> Self:
        """Raises `ConfigError`."""
        try:
            if self._paths:
                await self._load()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(each.close() for each in self._versions), *self._tasks)

    @contextmanager
    def following(self, use: Callable[[list[Skill]], None], tell: Callable[[str], None]) -> Iterator[None]:
        """Loads the files again when they change. `use` is called before a call can reach the new code."""

        def on_load() -> None:
            use(self.skills)
            tell(f"Loaded the skills of {', '.join(map(str, self._paths))} again.")

        task = asyncio.create_task(self._follow(on_load))
        try:
            yield
        finally:
            task.cancel()

    async def _follow(self, on_load: Callable[[], None]) -> None:
        loading: asyncio.Task[None] | None = None
        try:
            while self._paths:
                await asyncio.sleep(_POLL_SECONDS)
                if self._look() == self._stamps:
                    continue
                if loading is not None:
                    loading.cancel()  # An import may never end.
                while (stamps := self._look()) != self._stamps:
                    self._stamps = stamps
                    await asyncio.sleep(_SETTLE_SECONDS)
                loading = asyncio.create_task(self._reload(on_load))
        finally:
            if loading is not None:
                loading.cancel()

    def _look(self) -> dict[str, Stamp]:
        return {path: stamp(path) for path in self._stamps}

    async def _reload(self, on_load: Callable[[], None]) -> None:
        try:
            await self._load()
        except (ConfigError, OSError) as error:
            log.error("the changed skills cannot be loaded, so their earlier code still serves: %s", error)
            # The fix may be a file that it could not find.
            if isinstance(error, ConfigError) and "ModuleNotFoundError: No module named '" in str(error):
                missing = str(error).rpartition(" named '")[2].partition("'")[0].replace(".", "/")
                for path in self._paths:
                    for name in (f"{missing}.py", f"{missing}/__init__.py"):
                        self._stamps.setdefault(str(path.parent / name), None)
        else:
            on_load()

    async def _load(self) -> None:
        modules, megabytes = [*map(str, self._paths)], self._limits.memory_limit_mb
        most_bytes = megabytes * 10**6 if megabytes else psutil.virtual_memory().total // 2
        load = Load(modules, [*map(str, sys.path)], bool(logging.root.handlers), most_bytes)
        stamps = {path: stamp(path) for path in modules}
        self._versions.append(forks := Forks(load, self._environment))
        try:
            loaded = await forks.load()
            self._stamps |= stamps | loaded.stamps
            self._use(loaded, forks)
        except BaseException:
            self._close_when_unused(forks)
            raise
        self._stamps = stamps | loaded.stamps
        if self._current is not None:
            self._close_when_unused(self._current)
        self._current = forks

    def _use(self, loaded: Loaded, forks: Forks) -> None:
        if loaded.error is not None:
            raise ConfigError(loaded.error)
        new = {each.name: IsolatedSkill(each, forks, self._limits.idle_seconds) for each in loaded.skills}
        distinct([*new.values(), *self._configured])
        for each in loaded.skills:
            if known := self._isolated.pop(each.name, None):
                known.use(each, forks)
                new[each.name] = known
        for removed in self._isolated.values():
            removed.retire_processes()
        self._isolated = new

    def _close_when_unused(self, forks: Forks) -> None:
        async def close() -> None:
            await forks.wait_unused()
            await forks.close()
            self._versions.remove(forks)

        self._tasks.add(task := asyncio.create_task(close()))
        task.add_done_callback(self._tasks.discard)
