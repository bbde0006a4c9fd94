"""A member's uploads and downloads."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator
from os import PathLike

from threadwork.access.access import Access
from threadwork.plan.files import FileValue
from threadwork.runtime.files import FileStore
from threadwork.schemas.files import FilesApi, Source, save, upload_of
from threadwork.skills.files.contents import require_within
from threadwork.workspace.files.holds import StoredFile


class FileService(FilesApi):
    def __init__(self, access: Access, store: FileStore) -> None:
        self._access, self._store = access, store

    async def upload(self, source: Source, *, name: str | None = None) -> FileValue:
        name, size, chunks = await asyncio.to_thread(upload_of, source, name)
        return await self._access.storage.commits.yielding(self.receive(name, chunks, size))

    async def download(self, file: FileValue | str, target: str | PathLike[str]) -> None:
        await save((await self._access.storage.commits.yielding(self.open(file)))[1], target)

    async def receive(self, name: str, chunks: AsyncIterable[bytes], size: int = 0) -> FileValue:
        """A `size` that is announced and too large is refused before any of it is read."""
        access = self._access
        require_within(self._store.max_bytes, size)
        member = access.read(lambda: access.member.id)
        return await self._store.put(access.workspace.id, name, chunks, uploader=member)

    def give_up(self, file: FileValue) -> None:
        """For what `receive` returned. It is deleted now, unless something holds it."""
        self._store.give_up(file["id"])

    async def open(self, file: FileValue | str) -> tuple[FileValue, AsyncIterator[bytes]]:
        access, file_id = self._access, file if isinstance(file, str) else file["id"]

        def find() -> StoredFile:
            return access.workspace.files.for_reader(file_id, None if access.operator else access.member)

        found = access.read(find)
        return found.value, await self._store.read(found)
