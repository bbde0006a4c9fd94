"""What a reset and the admin log answer. A contract, as `views` is."""

from datetime import datetime

import msgspec

from threadwork.engine.views import MemberView


class Reset(MemberView):
    """With the one new way in, which is given only now."""

    link: str | None = None
    """The path of a sign-in link, to follow the server's address."""
    token: str | None = None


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
