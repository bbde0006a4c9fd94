"""A backup holds every workspace, so it is for whoever holds the data folder and no member's to ask for."""

import asyncio
from pathlib import Path

from threadwork.app.host import DATABASE_NAME, Host
from threadwork.errors import InvalidError
from threadwork.store import backup
from threadwork.store.sqlite import Sqlite


async def back_up(host: Host, folder: Path, *, with_keys: bool = False) -> backup.Backup:
    """To a new or empty folder, which is then a data folder. The engine works on meanwhile."""
    runtime = host.runtime
    if not isinstance(runtime.db, Sqlite):
        raise InvalidError(
            f"`backup` copies SQLite stores. Back up {runtime.db.name} with pg_dump or your provider's"
            f" snapshots, and after that copy blobs/ and keys/ from {runtime.folder}."
            " After restoring it, run `threadwork restored` before any server starts"
        )
    target = folder / DATABASE_NAME
    made = await asyncio.to_thread(
        backup.back_up, runtime.folder, runtime.db.path, runtime.blobs, target, with_keys=with_keys
    )
    # Runs that were removed meanwhile have left their blobs for it to copy.
    runtime.removal.delete_blobs()
    return made
