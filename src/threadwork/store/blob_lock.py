"""Keeps blobs from being deleted while a backup copies them, whichever processes do the two."""

import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path


def keeping_blobs(folder: Path) -> AbstractContextManager[None]:
    """Waits for a running deletion."""
    return _locked(folder, fcntl.LOCK_SH)


def deleting_blobs(folder: Path) -> AbstractContextManager[None]:
    """Never waits: raises `BlockingIOError`."""
    return _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    with (folder / "blobs.lock").open("a") as lock:
        fcntl.flock(lock, operation)
        yield
