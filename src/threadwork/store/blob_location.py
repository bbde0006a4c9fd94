"""Where a store keeps its blobs. The store remembers it, for the commands that read no configuration."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from threadwork.errors import StoreError, missing_extra
from threadwork.store.blobs import Blobs

if TYPE_CHECKING:
    from threadwork.store.database import Database


class BlobLocation(msgspec.Struct, frozen=True):
    """The `[blobs]` table. Credentials come from the environment, so it holds no secret."""

    url: Annotated[str, msgspec.Meta(pattern=r"^s3://[\w.-]+(/[\w.-]+)*/?$")] | None = None
    endpoint: Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s@?#]+$")] | None = None
    region: str | None = None

    def open(self, data: Path) -> Blobs:
        if self.url is None:
            return Blobs(data / "blobs")
        try:
            from threadwork.store.bucket import BucketBlobs
        except ModuleNotFoundError:
            raise StoreError(missing_extra(f"the bucket at {self.url}", "s3")) from None
        return BucketBlobs(data / "blobs", self.url, self.endpoint, self.region)


def remembered(db: "Database") -> BlobLocation:
    row = db.one("SELECT url, endpoint, region FROM blob_location")
    return BlobLocation() if row is None else BlobLocation(*row)


def forget(db: "Database") -> None:
    db.execute("DELETE FROM blob_location")


def remember(db: "Database", location: BlobLocation) -> None:
    db.execute(
        "INSERT INTO blob_location (id, url, endpoint, region) VALUES (1, ?, ?, ?) ON CONFLICT (id)"
        " DO UPDATE SET url = excluded.url, endpoint = excluded.endpoint, region = excluded.region",
        (location.url, location.endpoint, location.region),
    )
