"""A backup holds every workspace, so only the operator may make one."""

import asyncio
from pathlib import Path

from threadwork.errors import InvalidError
from threadwork.store import backup
from threadwork.store.blobs import Blobs
from threadwork.store.database import Database
from threadwork.store.sqlite import Sqlite
from threadwork.workflows.removal import Removal


async def back_up(
    folder: Path, db: Database, blobs: Blobs, removal: Removal, target: Path, *, with_keys: bool
) -> backup.Backup:
    if not isinstance(db, Sqlite):
        raise InvalidError(
            f"`backup` copies SQLite stores. Back up {db.name} with pg_dump or your provider's"
            f" snapshots, and after that copy blobs/ from {folder}, and keys/ unless there is a master key."
            " After restoring it, run `threadwork restored` before any server starts"
        )
    made = await asyncio.to_thread(backup.back_up, folder, db.path, blobs, target, with_keys=with_keys)
    # Runs that were removed meanwhile have left their blobs for it to copy.
    removal.delete_blobs()
    return made
