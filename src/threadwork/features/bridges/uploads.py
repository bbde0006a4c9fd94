"""Files that go out: their bytes for a bridge, or words in their place."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryFile

from threadwork.errors import NotFoundError, StoreError
from threadwork.features.bridges.directory import BridgeRecord
from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.outgoing import Outgoing, Upload
from threadwork.features.bridges.platforms.text import Span
from threadwork.net.failures import DeliveryError
from threadwork.plan.files import FileValue
from threadwork.runtime.files import FileStore


def in_words(record: BridgeRecord, file: FileValue) -> Outgoing:
    """The link is for members: it asks them to sign in."""
    text = [Span(f"The file {file['name']} ({file['size']:,} bytes) is in Threadwork")]
    if record.public_url is None:
        return Outgoing([*text, Span(".")])
    link = f"{record.public_url}/files/{file['id']}"
    return Outgoing([*text, Span(": "), Span(link, link=link)])


@asynccontextmanager
async def opened(
    store: FileStore, record: BridgeRecord, file: FileValue, caption: str, destination: str
) -> AsyncIterator[Upload]:
    """A copy on disk, since the SDKs want a length and a file, and a blob may be neither."""
    storage = store.storage
    with TemporaryFile() as copy:
        try:
            with storage.runs.reading():
                stored = storage.workspaces.known(record.workspace).files.for_reader(file["id"], None)
            async for chunk in await store.read(stored):
                await asyncio.to_thread(copy.write, chunk)
        except NotFoundError:
            raise base.rejected("the file is gone") from None
        except StoreError as error:
            raise DeliveryError("unreadable", str(error), reach="unsent") from None
        copy.seek(0)
        yield Upload(file["id"], file["name"], file["media_type"], file["size"], copy, caption, destination)
