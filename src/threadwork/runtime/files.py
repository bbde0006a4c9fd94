"""Stores files and reads them, beside the event loop. `workspace/files` says who may."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TypeVar

from threadwork.errors import NotFoundError, StoreError, ThreadworkError
from threadwork.plan.files import FileValue
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.storage import Storage
from threadwork.skills.base import CallFiles, PermanentError, SkillError
from threadwork.skills.files import contents
from threadwork.skills.files.calls import BlobFiles, Registry
from threadwork.skills.threads import in_thread
from threadwork.store.blobs import Blobs
from threadwork.workspace.files.holds import StoredFile
from threadwork.workspace.files.names import checked_name
from threadwork.workspace.files.rows import FileRows

T = TypeVar("T")

_GIVEN_UP = "the file took over a day to store, and was given up"


class FileStore:
    def __init__(self, storage: Storage, blobs: Blobs, max_bytes: int) -> None:
        self.storage, self.blobs, self.max_bytes = storage, blobs, max_bytes
        self.rows = FileRows(storage.db)
        self.on_change: Callable[[], object] = lambda: None
        """Outside a job. A file may now be due for review sooner."""

    async def put(
        self, workspace_id: str, name: str, chunks: AsyncIterable[bytes], *, uploader: str | None = None
    ) -> FileValue:
        """Nothing holds it yet. Raises `InvalidError`, `TooLargeError`, and what `chunks` does."""
        commits, rows = self.storage.commits, self.rows
        file_id = await commits.submit(lambda: rows.begin(workspace_id, name, uploader, commits.now))
        try:
            feed = _Feed(chunks)
            write = partial(contents.write, self.blobs, file_id, feed, self.max_bytes)
            written = await in_thread(write, "file", feed.stop)
            if (file := await commits.submit(lambda: rows.finish(file_id, *written, commits.now))) is None:
                raise StoreError(_GIVEN_UP)
            self.on_change()
            return file
        except BaseException:
            self.give_up(file_id)
            raise

    def give_up(self, file_id: str) -> None:
        """Outside a job. It is deleted now and not in a day, unless something holds it."""
        commits = self.storage.commits

        def job() -> None:
            self.rows.give_up(file_id)
            commits.after_commit(self.on_change)

        with suppress(ThreadworkError):
            commits.post(job)

    async def read(self, file: StoredFile) -> AsyncIterator[bytes]:
        """Raises `StoreError` now, and not at the first chunk, if the bytes cannot be had."""
        chunks = self.blobs.get_stream(file.content, contents.NAME)
        first = await asyncio.to_thread(next, chunks, None)

        async def stream() -> AsyncIterator[bytes]:
            chunk = first
            while chunk is not None:
                yield chunk
                chunk = await asyncio.to_thread(next, chunks, None)

        return stream()

    def for_call(self, run: LiveRun) -> CallFiles:
        return BlobFiles(_RunRegistry(self, run), self.blobs)


class _Feed:
    """Chunks from the event loop, for a thread. Each is asked for when the last is written."""

    def __init__(self, chunks: AsyncIterable[bytes]) -> None:
        self._chunks, self._loop = aiter(chunks), asyncio.get_running_loop()
        self._asked: Future[bytes] = Future()
        self._is_stopped = False

    def __iter__(self) -> Iterator[bytes]:
        while chunk := self._next():
            yield chunk

    def stop(self) -> None:
        self._is_stopped = True
        self._asked.cancel()

    def _next(self) -> bytes:
        self._asked = asyncio.run_coroutine_threadsafe(self._gather(), self._loop)
        if self._is_stopped:
            self._asked.cancel()
        return self._asked.result()

    async def _gather(self) -> bytes:
        parts, size = [], 0
        while size < contents.CHUNK_BYTES and (part := await anext(self._chunks, None)) is not None:
            parts.append(part)
            size += len(part)
        return b"".join(parts)


class _RunRegistry(Registry):
    def __init__(self, store: FileStore, run: LiveRun) -> None:
        self._store, self._commits, self._run = store, store.storage.commits, run
        self._files = store.storage.workspaces.known(run.row.workspace).files

    async def locate(self, file: FileValue) -> str:
        return await self._commits.yielding(self._locate(file))

    async def _locate(self, file: FileValue) -> str:
        try:
            with self._store.storage.runs.reading():
                return self._files.for_run(file, self._run.id).content
        except NotFoundError as error:
            raise PermanentError(str(error)) from None

    async def begin(self, name: str, size: int) -> tuple[str, int]:
        store, workspace = self._store, self._run.row.workspace
        try:
            contents.require_within(store.max_bytes, size)
            name = checked_name(name)
        except ThreadworkError as error:
            raise PermanentError(f"the file {name[:80]!r} cannot be stored: {error}") from None
        file_id = await self._commit(lambda: store.rows.begin(workspace, name, None, self._commits.now))
        return file_id, store.max_bytes

    async def finish(self, file_id: str, size: int, digest: str) -> FileValue:
        store = self._store
        if not await asyncio.to_thread(store.blobs.holds, file_id):
            raise SkillError("the server cannot see the file; servers and workers must share their [blobs]")

        def job() -> FileValue | None:
            if file := store.rows.finish(file_id, size, digest, self._commits.now):
                self._files.give(self._run.id, [file])
            return file

        if (file := await self._commit(job)) is None:
            raise SkillError(_GIVEN_UP)
        return file

    async def _commit(self, work: Callable[[], T]) -> T:
        """The skill has done its work, so this outlasts a failing store, as its result would."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def job() -> None:
            result = work()
            self._commits.after_commit(lambda: None if done.done() else done.set_result(result))
            self._commits.after_commit(self._store.on_change)

        self._commits.post(job)
        return await done
