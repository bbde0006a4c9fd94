"""The engine's handle on a fork server, and so on one version of the skill modules."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any

from threadwork.errors import ConfigError
from threadwork.skills.remote.processes.exits import describe_exit, kill_group
from threadwork.skills.remote.processes.frames import Exited, Fork, Forked, Kill, Load, Loaded, Log
from threadwork.skills.remote.processes.pipes import Pipe, write_log
from threadwork.skills.threads import in_thread

_PROGRAM = (sys.executable, "-P", "-m", f"{__package__}.fork_server")
_EXIT_SECONDS = 5


class Forks:
    def __init__(self, load: Load, environment: Mapping[str, str]) -> None:
        self._load, self._environment = load, environment
        self._pipe: Pipe | None = None
        self._children: dict[int, Callable[[Exited], None]] = {}
        self._turn, self._child_ended = asyncio.Lock(), asyncio.Event()
        self._reply: asyncio.Future[Any] | None = None
        self._on_exit: Callable[[Exited], None] = print
        self._endings: list[asyncio.Task[int]] = []
        self._is_closed = False

    async def load(self) -> Loaded:
        """Imports the modules. Each later import for this object is of the same text."""
        try:
            loaded = await self._start()
        except ConfigError as error:
            return Loaded(error=str(error))
        self._load.sources, self._load.preload = loaded.sources, loaded.can_fork
        if not loaded.can_fork:
            self._stop()
        return loaded

    async def fork(self, skill: str, ends: list[socket.socket], on_exit: Callable[[Exited], None]) -> int:
        """The child's process id. Raises `ConfigError` or `OSError`."""
        async with self._turn:
            if self._pipe is None and (error := (await self._start()).error):
                self._stop()
                raise ConfigError(error)
            socket.send_fds(self._descriptors, [b"\0"], [end.fileno() for end in ends])
            self._on_exit = on_exit
            forked: Forked = await self._request(Fork(skill))
        if forked.error is not None:
            raise OSError(forked.error)
        return forked.pid

    def kill(self, pid: int, unless_begun: int | None) -> None:
        """Through its parent, which knows whether the id is still that child's."""
        if self._pipe is not None:
            self._pipe.send(Kill(pid, unless_begun))

    async def wait_unused(self) -> None:
        while True:
            async with self._turn:
                if not self._children:
                    return
                self._child_ended.clear()
            await self._child_ended.wait()

    async def close(self) -> None:
        self._is_closed = True
        self._stop()
        await asyncio.gather(*self._endings)

    async def _start(self) -> Loaded:
        if self._is_closed:
            raise ConfigError("its module is not loaded any more")
        (ours, control), (self._descriptors, descriptors) = socket.socketpair(), socket.socketpair()
        with control, descriptors:
            passed = control.fileno(), descriptors.fileno()
            # In a session of its own, it outlives a signal to the engine's group, and kills its children.
            self._process = subprocess.Popen(
                [*_PROGRAM, *map(str, passed)],
                stdout=2,
                env=self._environment,
                pass_fds=passed,
                start_new_session=True,
            )
        self._pipe = Pipe(ours, self._receive, self._stop)
        loaded: Loaded = await self._request(self._load)
        return loaded

    async def _request(self, frame: Load | Fork) -> Any:
        self._reply = asyncio.get_running_loop().create_future()
        if self._pipe is not None:
            self._pipe.send(frame)
            if (reply := await self._reply) is not None:
                return reply
        how = describe_exit(await asyncio.shield(self._endings[-1]))
        raise ConfigError(f"the process that imports {', '.join(self._load.modules)} {how}")

    def _receive(self, frame: Loaded | Forked | Exited | Log | None) -> None:
        if isinstance(frame, Log):
            write_log(frame)
        elif isinstance(frame, Exited):
            self._children.pop(frame.pid)(frame)
            self._child_ended.set()
        elif self._reply is not None and not self._reply.done():
            if isinstance(frame, Forked) and frame.error is None:
                self._children[frame.pid] = self._on_exit
            self._reply.set_result(frame)

    def _stop(self) -> None:
        """Also when it has died. The next fork starts another."""
        if self._pipe is None:
            return
        self._pipe.close()
        self._descriptors.close()
        self._pipe = None
        self._endings.append(asyncio.create_task(_reap(self._process)))
        self._receive(None)
        for pid in [*self._children]:
            kill_group(pid)
            self._receive(Exited(pid, "lost its fork server", begun=sys.maxsize))


async def _reap(process: subprocess.Popen[bytes]) -> int:
    patience = asyncio.get_running_loop().call_later(_EXIT_SECONDS, kill_group, process.pid)
    try:
        return await in_thread(process.wait, "wait for a fork server", lambda: kill_group(process.pid))
    finally:
        patience.cancel()
