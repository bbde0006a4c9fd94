"""What a folder of workflows last published, so that a server can tell which files have changed."""

from typing import NamedTuple

import msgspec

from threadwork.access.access import Access

_DEFAULT_BINDING = (
    "bindings JOIN workflows ON workflows.id = bindings.workflow AND bindings.name = ''"
    " AND workspace = ? AND name_key = ?"
)


class ServedFile(NamedTuple):
    file: str
    digest: str
    version: int
    children: dict[str, int]


class ServedFiles:
    """For the operator. A name is a workflow's `name_key`."""

    def __init__(self, access: Access) -> None:
        self._commits, self._db = access.storage.commits, access.storage.db
        self._workspace = access.workspace.id

    def get(self, name: str) -> ServedFile | None:
        row = self._db.one(
            "SELECT file, digest, version, children FROM served_files WHERE workspace = ? AND name_key = ?",
            (self._workspace, name),
        )
        return None if row is None else ServedFile(row[0], row[1], row[2], msgspec.json.decode(row[3]))

    async def put(self, name: str, file: ServedFile) -> None:
        await self._commits.submit(
            lambda: self._db.execute(
                "INSERT INTO served_files (workspace, name_key, file, digest, version, children)"
                " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (workspace, name_key) DO UPDATE SET"
                " file = excluded.file,"
                " digest = excluded.digest, version = excluded.version, children = excluded.children",
                (
                    self._workspace,
                    name,
                    file.file,
                    file.digest,
                    file.version,
                    msgspec.json.encode(file.children).decode(),
                ),
            )
        )

    def active_version(self, name: str) -> int | None:
        number: int | None = self._db.value(
            f"SELECT number FROM {_DEFAULT_BINDING} JOIN versions ON versions.id = bindings.version",
            (self._workspace, name),
        )
        return number

    def has_canary(self, name: str) -> bool:
        sql = f"SELECT 1 FROM {_DEFAULT_BINDING} WHERE canary_version IS NOT NULL"
        return self._db.one(sql, (self._workspace, name)) is not None

    def superseded_version(self, name: str, text: str) -> int | None:
        """The version with this text that was once active, if one with another text has taken its place."""
        number: int | None = self._db.value(
            f"SELECT MAX(old.number) FROM {_DEFAULT_BINDING}"
            " JOIN versions AS active ON active.id = bindings.version"
            " JOIN binding_revisions ON binding = bindings.id"
            " JOIN versions AS old ON old.id = binding_revisions.version"
            " WHERE old.source = ? AND active.source <> old.source",
            (self._workspace, name, text),
        )
        return number
