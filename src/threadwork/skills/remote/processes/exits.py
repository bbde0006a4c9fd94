"""Ending a process, and saying how one ended."""

import os
import signal
from contextlib import suppress


def kill_group(pid: int) -> None:
    """With the programs that it has started."""
    # Either error means that nothing is left to kill: macOS gives the second for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
