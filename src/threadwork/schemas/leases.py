"""Leases on tasks. They are PUTs, because a holder that asks twice gets the same."""

from operator import attrgetter
from typing import Annotated, Any, Protocol

import msgspec

from threadwork.plan.types import Field
from threadwork.schemas.operations import Wire, put

MAX_LEASE_SECONDS = 3600


class Said(msgspec.Struct):
    id: str
    author: str
    """The name of the member who spoke, or who owns the workflow that did."""
    text: str


class Brief(msgspec.Struct):
    text: str
    author: str
    channel: str
    thread: list[Said]
    """The latest messages before this one in its thread, oldest first."""
    fields: dict[str, Field] | None
    """What the answer may hold. None takes any object."""
    schema: dict[str, Any]
    """The same, as a JSON Schema."""


class Assignment(Brief):
    id: str
    """Of the task."""
    run: str
    step: str
    workflow: str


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
