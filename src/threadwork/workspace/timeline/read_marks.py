"""How far each member has read each channel, and the threads in it that they have yet to open."""

from collections.abc import Collection

from threadwork.schemas import events
from threadwork.store.database import Database

SHOWN_KINDS = (events.MESSAGE, events.DIFF, events.TOPIC, events.RUN_STARTED, events.APPROVAL_REQUESTED)

_OWN_IN_A_ROW = 200
"""A member who has written this many since anyone else did has nothing unread, and no more are looked at."""
_SHOWN = f"events.kind IN ({', '.join(map(str, SHOWN_KINDS))})"
_NEWS = f"{_SHOWN} AND (events.run IS NOT NULL OR events.author IS NULL OR events.author <> ?)"
"""What a reader would see, and has not written themselves."""
_MARK = "SELECT number FROM read_marks WHERE member = ? AND channel = ? AND thread = ?"


class ReadMarks:
    """Of one member in one channel."""

    def __init__(self, db: Database, member: str, channel: str) -> None:
        self._db, self._member, self._key = db, member, (member, channel)

    @property
    def position(self) -> int | None:
        """None if they have never opened it."""
        number: int | None = self._db.value(_MARK, (*self._key, ""))
        return number

    def has_news(self) -> bool:
        return bool(self.news(1) or self.waiting_threads(1))

    def news(self, limit: int) -> list[tuple[str, str | None]]:
        """The id and the root of each unread event past the channel's mark, newest first."""
        channel, position = self._key[1], self.position or 0
        own = self._db.column(
            "SELECT CASE WHEN author = ? AND run IS NULL THEN 1 ELSE 0 END FROM events"
            f" WHERE channel = ? AND number > ? AND {_SHOWN} ORDER BY number DESC LIMIT ?",
            (self._member, channel, position, _OWN_IN_A_ROW),
        )
        if all(own):
            return []
        return self._db.all(
            f"SELECT id, root FROM events WHERE channel = ? AND number > ? AND {_NEWS} AND NOT EXISTS"
            " (SELECT 1 FROM read_marks WHERE member = ? AND read_marks.channel = events.channel"
            " AND thread = coalesce(events.root, events.id) AND read_marks.number >= events.number)"
            " ORDER BY number DESC LIMIT ?",
            (channel, position, self._member, self._member, limit),
        )

    def waiting_threads(self, limit: int) -> list[str]:
        """The roots of those with replies that are unread, though the channel was opened since."""
        return self._db.column(
            "SELECT thread FROM read_marks JOIN events AS roots ON roots.id = thread"
            " WHERE member = ? AND read_marks.channel = ? AND EXISTS (SELECT 1 FROM events"
            f" WHERE events.root = thread AND events.number > read_marks.number AND {_NEWS})"
            " ORDER BY roots.number DESC LIMIT ?",
            (*self._key, self._member, limit),
        )

    def read_thread(self, root: str, number: int) -> None:
        self._move(root, number)

    def read_channel(self, number: int, but_threads: Collection[str]) -> None:
        """These threads keep the mark that they have, and so stay unread."""
        position = self.position or 0
        marked = self._db.all(
            "SELECT thread, number FROM read_marks WHERE member = ? AND channel = ? AND thread <> ''",
            self._key,
        )
        self._db.execute_many(
            "DELETE FROM read_marks WHERE member = ? AND channel = ? AND thread = ?",
            [(*self._key, root) for root, at in marked if root not in but_threads and at <= number],
        )
        for root in set(but_threads).difference(root for root, _ in marked):
            self._move(root, position)
        self._move("", number)

    def _move(self, thread: str, number: int) -> None:
        self._db.execute(
            "INSERT INTO read_marks (member, channel, thread, number) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (member, channel, thread) DO UPDATE SET number = excluded.number"
            " WHERE read_marks.number < excluded.number",
            (*self._key, thread, number),
        )
