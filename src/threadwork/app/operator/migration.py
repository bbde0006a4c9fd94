"""Moving a store takes every workspace, so it is for the operator."""

from pathlib import Path

from threadwork.errors import ConflictError
from threadwork.runtime.presence import Presence
from threadwork.store import migration_to_postgres
from threadwork.store.database import Database
from threadwork.workspace import key_files


def move_store(folder: Path, database: Path, url: str) -> migration_to_postgres.Moved:
    """The keys and the blobs stay in the data directory."""

    def prepare(source: Database) -> None:
        presence = Presence(folder / "workers", spans_machines=False)
        if not all(map(presence.has_died, source.column("SELECT id FROM workers"))):
            raise ConflictError(f"a process is running workflows on {database}; stop it, and try again")
        for workspace_id, name in source.all("SELECT id, name FROM workspaces"):
            if key_files.signing_key_path(folder / "keys", workspace_id).exists():
                key_files.make_secrets_key(folder / "keys", workspace_id)
            key_files.require(folder / "keys", workspace_id, name)

    return migration_to_postgres.move(database, url, prepare)
