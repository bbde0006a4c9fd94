"""The admin log, as a session reads and adds to it."""

from threadwork.access.access import Access, cursor_number, page_size
from threadwork.schemas.admin_log import LogEntry
from threadwork.schemas.views import Page, instant
from threadwork.workspace.admin_log import Change

_CLOSED = "(closed)"


class AdminLogService:
    def __init__(self, access: Access) -> None:
        self._access, self._workspace = access, access.workspace

    async def list(self, *, limit: int = 100, cursor: str | None = None) -> Page[LogEntry]:
        """Newest first."""
        size, before = page_size(limit), cursor_number(cursor)

        def read() -> Page[LogEntry]:
            self._access.require_admin("read the admin log")
            found = [*self._workspace.admin_log.latest(size + 1, before).items()]
            following = str(found[size - 1][0]) if found[size:] else None
            return Page([self._entry(*each) for each in found[:size]], following)

        return self._access.read(read)

    def _entry(self, number: int, change: Change) -> LogEntry:
        members, subject, details, place = self._workspace.members, change.subject, change.details, None
        if change.channel is not None:
            channel = self._workspace.channels.get(change.channel)
            place = channel.name
            if not self._access.can_read(channel):
                place = _CLOSED
                if change.action.startswith(("channel.", "bridge.", "task.")):
                    subject, details = _CLOSED, {}
        return LogEntry(
            number=number,
            at=instant(change.at_ms),
            member=members.get(change.by.member).name,
            member_id=change.by.member,
            operator=change.by.operator,
            issued_by=members.issuer_name(change.by.issued_by),
            action=change.action,
            subject=subject,
            channel=place,
            details=details,
        )
