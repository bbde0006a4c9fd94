"""Leases on tasks. They are PUTs, because a holder that asks twice gets the same."""

from operator import attrgetter
from typing import Annotated, Protocol

import msgspec

from threadwork.engine.leases import MAX_LEASE_SECONDS, Assignment
from threadwork.schemas.operations import Wire, put

Seconds = Annotated[float, msgspec.Meta(ge=0, le=MAX_LEASE_SECONDS)]
Hold = Annotated[float, msgspec.Meta(ge=0)]


class Taken(msgspec.Struct):
    task: Assignment | None


class LeasesApi(Protocol):
    @put("/lease", "take_lease", "Lease")
    async def take(
        self, holder: str, seconds: Seconds, *, wait: Hold = 0
    ) -> Annotated[Assignment | None, Wire(Taken, dump=Taken, load=attrgetter("task"))]:
        """Take your oldest task that no other holder has."""

    @put("/tasks/{task}/lease", "renew_lease", "Lease", status=204)
    async def renew(self, task: str, holder: str, seconds: Seconds, *, wait: Hold = 0) -> None:
        """Renew a lease, or with 0 seconds give it back."""
