"""Runs one program in a process group of its own, and leaves nothing of that group behind."""

import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from threadwork.schemas.json_values import MAX_BYTES
from threadwork.skills.base import PermanentError
from threadwork.skills.threads import in_thread

_STDERR_BYTES = 1024 * 1024
_CHUNK_BYTES = 1024 * 1024  # The most that a pipe holds, so one read empties it.
_VANISH_SECONDS = 1.0

# Its input ends when this process does, even by SIGKILL. The script is constant, and sees only a number.
_WATCHDOG = ("/bin/sh", "-c", 'read group || exit; read nothing; kill -s KILL -- "-$group"')


class Finished(NamedTuple):
    status: int
    """Negative for the signal that ended it."""
    stdout: bytearray
    stderr: bytearray
    """Its end, if it was long."""


async def run_process(argv: Sequence[str], env: Mapping[str, str], cwd: Path, stdin: bytes) -> Finished:
    """Raises `OSError` if the program cannot start, and `PermanentError` if it prints too much."""
    wake, woken = socket.socketpair()

    def stop() -> None:
        with suppress(OSError):
            wake.send(b"\0")

    def work() -> Finished:
        with wake, woken, _process_group(argv, env, cwd) as process:

            def wait() -> None:
                process.wait()
                stop()

            threading.Thread(target=wait, name=f"wait for {argv[0]}", daemon=True).start()
            stdout, stderr = _exchange(process, stdin, woken)
        return Finished(process.returncode, stdout, stderr)

    return await in_thread(work, f"command {argv[0]}", stop)


@contextmanager
def _process_group(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path
) -> Iterator[subprocess.Popen[bytes]]:
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    # A session, and not only a group: a prompt on the terminal then fails, where it would hang.
    with (
        subprocess.Popen(
            _WATCHDOG, bufsize=0, stdin=pipe, stdout=nowhere, stderr=nowhere, env={}, start_new_session=True
        ) as watchdog,
        subprocess.Popen(
            argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
        ) as process,
    ):
        try:
            assert watchdog.stdin is not None
            watchdog.stdin.write(b"%d\n" % process.pid)
            yield process
        finally:
            _kill_group(process)
            watchdog.kill()


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    # Either error means that nothing is left to kill: macOS gives the second for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        # The others are init's to reap. In a container whose init does not, they stay as zombies.
        deadline = time.monotonic() + _VANISH_SECONDS
        while time.monotonic() < deadline:
            with suppress(ChildProcessError):
                os.waitpid(-process.pid, os.WNOHANG)  # This process may itself be init.
            os.killpg(process.pid, signal.SIGKILL)
            time.sleep(0.002)


def _exchange(
    process: subprocess.Popen[bytes], stdin: bytes, woken: socket.socket
) -> tuple[bytearray, bytearray]:
    """Feeds and reads the pipes until woken. Their end is no signal: a stray child can hold them open."""
    assert process.stdin is not None and process.stdout is not None and process.stderr is not None
    unsent, stdout, stderr = memoryview(stdin), bytearray(), bytearray()
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(woken, selectors.EVENT_READ)
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        rounds_left: int | None = None
        while rounds_left != 0:
            for key, _ in selector.select(None if rounds_left is None else 0):
                if key.fileobj is woken:
                    selector.unregister(woken)
                    rounds_left = 2  # This round, and one more for what was written last.
                elif key.fileobj is process.stdin:
                    unsent = _feed(key.fd, unsent)
                    if not unsent:
                        selector.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(key.fd, _CHUNK_BYTES):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            del stderr[:-_STDERR_BYTES]
            if len(stdout) > MAX_BYTES:
                raise PermanentError(f"the command printed more than {MAX_BYTES >> 20} MiB")
            if rounds_left is not None:
                rounds_left -= 1
    return stdout, stderr


def _feed(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent) :]
    except BrokenPipeError:
        return memoryview(b"")  # A program need not read its input.
