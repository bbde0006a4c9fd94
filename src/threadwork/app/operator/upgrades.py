"""A store is not migrated under a process of an earlier release, which would go on by the old rules."""

from pathlib import Path

from threadwork.errors import StoreError
from threadwork.runtime.presence import Presence
from threadwork.store.database import Database
from threadwork.store.schema import is_outdated


def require_stopped(db: Database, folder: Path, now_ms: int) -> None:
    if not is_outdated(db):
        return
    presence = Presence(folder / "workers", spans_machines=db.spans_machines)
    workers = db.all("SELECT id, expires_at_ms FROM workers")
    alive = any(
        not presence.has_died(each) and (until > now_ms or not db.spans_machines) for each, until in workers
    )
    # A process of this release may have migrated it meanwhile.
    if alive and is_outdated(db):
        raise StoreError(
            f"a process of an earlier release is running workflows on {db.name}, which this release must"
            " migrate; stop every such process, and try again"
        )
