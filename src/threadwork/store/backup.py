"""A copy of a store that is in use, laid out as a data directory."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from threadwork.errors import ConflictError, InvalidError, StoreError
from threadwork.store import blob_location
from threadwork.store.blob_lock import keeping_blobs
from threadwork.store.blobs import Blobs
from threadwork.store.restores import Restores
from threadwork.store.sqlite import Sqlite


class Backup(msgspec.Struct):
    path: str
    runs: int
    blobs: int
    size_bytes: int
    keys: str
    """The folder that holds the store's keys."""
    includes_keys: bool


def back_up(folder: Path, database: Path, source: Blobs, target: Path, *, with_keys: bool = False) -> Backup:
    """`target` is the copy's database file. Its folder appears whole and synced, or not at all."""
    folder, destination = folder.resolve(), target.parent.resolve()
    if destination.is_relative_to(folder):
        raise InvalidError(f"{target.parent} is inside the data directory; keep a backup elsewhere")
    try:
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise ConflictError(f"{target.parent} exists already; name a new folder for each backup")
        with _appearing(destination) as partial:
            # A blob is on disk before the commit that names it, so those copied later cover the snapshot.
            with keeping_blobs(folder):
                runs = _copy_database(database, partial / target.name)
                source.copy_to(partial / "blobs")
            if with_keys:
                _copy_files(folder / "keys", partial / "keys")
        blobs = sum(path.is_file() for path in destination.glob("blobs/*/*"))
        size_bytes = sum(path.stat().st_size for path in destination.rglob("*") if path.is_file())
    except OSError as error:
        raise StoreError(f"cannot make a backup in {target.parent}: {error.strerror or error}") from None
    return Backup(str(destination), runs, blobs, size_bytes, str(folder / "keys"), with_keys)


@contextmanager
def _appearing(destination: Path) -> Iterator[Path]:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=destination.parent) as holder:
        partial = Path(holder, "backup")
        partial.mkdir(mode=0o700)
        yield partial
        for path in (*partial.rglob("*"), partial):
            _sync(path)
        partial.rename(destination)
    _sync(destination.parent)


def _copy_database(source: Path, target: Path) -> int:
    """Reads one moment of the store, and keeps no writer waiting. Returns the number of runs."""
    with closing(Sqlite(source)) as db:
        db.all("VACUUM INTO ?", (str(target),))
    with closing(Sqlite(target)) as copy:
        if (verdict := copy.value("PRAGMA quick_check(1)")) != "ok":
            raise StoreError(f"the store at {source} is damaged: {verdict}")
        with copy.transaction():
            Restores(copy).mark()
            blob_location.forget(copy)  # It holds its own blobs, and must not prune the original's.
        copy.all("PRAGMA journal_mode = WAL")
        return int(copy.value("SELECT COUNT(*) FROM runs"))


def _copy_files(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns(".partial-*"))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
