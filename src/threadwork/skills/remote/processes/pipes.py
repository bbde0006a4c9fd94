"""The two ends of a socket that carries frames."""

import asyncio
import logging
import os
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import msgspec

from threadwork.skills.remote.messages import encodable
from threadwork.skills.remote.processes.frames import READ_BYTES, Frame, FrameReader, Log, encode

current_call: ContextVar[int] = ContextVar("call", default=0)


class Pipe:
    """The engine's end. It never blocks, and what is sent in one turn of the loop is written together."""

    def __init__(self, end: socket.socket, receive: Callable[[Any], None], ended: Callable[[], None]) -> None:
        self._socket, self._receive, self._ended = end, receive, ended
        self._loop, self._reader, self._unsent = asyncio.get_running_loop(), FrameReader(), bytearray()
        self._is_open, self._is_full = True, False
        self.is_held = False
        """Nothing is written until `release`."""
        end.setblocking(False)
        self._loop.add_reader(end, self.read)

    def send(self, frame: Frame) -> None:
        line = encode(frame)
        if not self._unsent:
            self._loop.call_soon(self._write)
        self._unsent += line
        self._unsent += b"\n"

    def release(self) -> None:
        self.is_held = False
        self._write()

    def read(self) -> bool:
        """Whether there may be more."""
        if not self._is_open:
            return False
        try:
            chunk = self._socket.recv(READ_BYTES)
            frames = self._reader.feed(chunk)
        except BlockingIOError:
            return False
        except (OSError, msgspec.DecodeError):
            chunk = b""
        if not chunk:
            self.close()
            self._ended()
            return False
        for frame in frames:
            self._receive(frame)
        return True

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
            self._socket.close()

    def _write(self) -> None:
        if self.is_held or not self._is_open:
            return
        try:
            del self._unsent[: self._socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # The reader finds that the other end has gone, after what it wrote last.
            self._unsent.clear()
        if self._is_full != bool(self._unsent):
            self._is_full = not self._is_full
            if self._is_full:
                self._loop.add_writer(self._socket, self._write)
            else:
                self._loop.remove_writer(self._socket)


class BlockingPipe:
    """The end outside the engine, which any thread may write to."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        end.setblocking(True)  # A skill's module may have set a default timeout.
        self._reader, self._lock = FrameReader(), threading.RLock()
        self._unsent: deque[bytes] = deque()

    def read(self) -> list[Any] | None:
        """Waits for some bytes. None once the engine has closed its end."""
        with suppress(OSError):
            if chunk := self.socket.recv(READ_BYTES):
                return self._reader.feed(chunk)
        return None

    def frames(self) -> Iterator[Any]:
        while (frames := self.read()) is not None:
            yield from frames

    def queue(self, frame: Frame) -> None:
        self._unsent.append(encode(frame) + b"\n")

    def flush(self) -> None:
        with self._lock, suppress(OSError):
            if self._unsent:
                self.socket.sendall(b"".join([self._unsent.popleft() for _ in range(len(self._unsent))]))

    def send(self, frame: Frame) -> None:
        self.queue(frame)
        self.flush()


class LogForwarder(logging.Handler):
    """Has the engine write each record, in the format of its own log."""

    def __init__(self, pipe: BlockingPipe) -> None:
        super().__init__()
        self.use(pipe)

    def use(self, pipe: BlockingPipe) -> None:
        self._pipe, self._pid = pipe, os.getpid()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = encodable(self.format(record))
            if os.getpid() == self._pid:
                self._pipe.send(Log(current_call.get(), record.name, record.levelno, message))
            else:  # A skill has forked, and two writers would mix their frames.
                os.write(2, f"{message}\n".encode())
        except Exception:
            self.handleError(record)


def write_log(frame: Log, task: str | None = None) -> None:
    """In the engine. `task` is the name of the task that makes the call."""
    logger = logging.getLogger(frame.logger)
    record = logger.makeRecord(frame.logger, frame.level, "", 0, frame.message, (), None)
    vars(record)["taskName"] = task
    logger.handle(record)
