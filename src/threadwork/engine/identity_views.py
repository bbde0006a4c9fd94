"""What a reset, a departure and the admin log answer. A contract, as `views` is."""

from datetime import datetime

import msgspec

from threadwork.engine.views import MemberView


class Reset(MemberView):
    """With the one new way in, which is given only now."""

    link: str | None = None
    """The path of a sign-in link, to follow the server's address."""
    token: str | None = None


class StrandedItem(msgspec.Struct):
    id: str
    kind: str
    """`workflow`, `approval`, `task` or `subscription`."""
    name: str
    """The workflow's, or a subscription's URL."""
    heirs: list[str]
    """The names of those to whom it may be handed."""
    run: str | None = None
    step: str | None = None


class Stranded(msgspec.Struct):
    """What would stop, or wait for nobody, if a member were removed or given a role."""

    member: str
    role: str | None
    """None is their removal."""
    items: list[StrandedItem]
    hidden: int
    """How many more approvals and tasks are in channels that the caller may not read."""
    last_human_owner: bool
    revision: str
    """For `If-Match`."""


class LogEntry(msgspec.Struct):
    number: int
    at: datetime
    member: str
    member_id: str
    operator: bool
    """Whoever holds the data folder acted in the member's name."""
    issued_by: str | None
    """Who issued the credential that the member used."""
    action: str
    subject: str
    channel: str | None
    details: dict[str, str | int]
