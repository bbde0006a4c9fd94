"""The connections that read, and the snapshots on them. Other code may run while one waits for an answer."""

from collections.abc import Callable, Hashable
from itertools import count

from psycopg.pq.abc import PGresult

from threadwork.errors import StoreError
from threadwork.store.database import Database, QueryCache
from threadwork.store.postgres import statements
from threadwork.store.postgres.address import PostgresUrl
from threadwork.store.postgres.connection import Connection
from threadwork.store.postgres.news import News
from threadwork.store.postgres.pipeline import Statement, Wait, block

MOST_AT_ONCE = 5
"""One who cannot wait in line gets a connection even so."""


class Snapshot:
    """One moment of the store. It may be older than what others have cached since, so it has its own view."""

    def __init__(self, connection: Connection, cached: QueryCache, epoch: int) -> None:
        self.connection, self.cached, self.epoch = connection, cached, epoch


class Line:
    """Of those who wait for a connection. Without an event loop nobody can."""

    def wait(self) -> Connection | None:
        """None, at once, for one who cannot wait."""
        return None

    def hand_on(self, connection: Connection) -> bool:
        """Whether someone has taken it."""
        return False


class Readers:
    def __init__(self, db: Database, address: PostgresUrl, news: News) -> None:
        self._db, self._address, self._news = db, address, news
        self.wait: Wait = block
        self.line = Line()
        self.committed_epoch: Callable[[], int] = lambda: 0
        self.private_epoch = count(-2, -1).__next__
        """One that no cache has, nor will anyone else."""
        self._cache: tuple[Hashable, QueryCache] = None, QueryCache(db)
        """Shared by the snapshots that have the same rows in the cached tables."""
        self._idle: list[Connection] = []
        self._busy: set[Connection] = set()
        self._has_lost_one = self._is_closed = False
        self._give_back(self._take())

    def ask(self, *batch: Statement) -> list[PGresult]:
        """Outside any transaction."""
        connection = self._take()
        try:
            return connection.afresh(*batch)
        finally:
            self._give_back(connection)

    def begin(self) -> Snapshot:
        connection, news = self._take(), self._news
        try:
            own = news.own_state
            epochs = news.saw(connection.afresh((statements.BEGIN_READING, ()), news.look)[-1]).epochs
        except BaseException:
            self._give_back(connection)
            raise
        if own is None or own != news.own_state or epochs != news.counts.epochs:
            # It is older than the present epoch, or may be on either side of a commit that ends one.
            return Snapshot(connection, QueryCache(self._db), self.private_epoch())
        if self._cache[0] != (own, epochs):
            self._cache = (own, epochs), QueryCache(self._db)
        return Snapshot(connection, self._cache[1], self.committed_epoch())

    def end(self, snapshot: Snapshot) -> None:
        try:
            snapshot.connection.abandon()
        finally:
            self._give_back(snapshot.connection)

    def close(self) -> None:
        self._is_closed = True
        for connection in (*self._idle, *self._busy):
            connection.close()

    def _take(self) -> Connection:
        connection = (len(self._busy) >= MOST_AT_ONCE and self.line.wait()) or self._spare()
        while not connection.is_open:
            try:
                connection.open()
            except BaseException as error:
                has_open = any(each.is_open for each in (*self._busy, *self._idle))
                if not (isinstance(error, StoreError) and has_open):
                    self._give_back(connection)
                    raise
                # The database has no room for one more, so those that are open must do.
                self._put_by(connection)
                if (given := self._spare() if self._idle[-1].is_open else self.line.wait()) is None:
                    self._has_lost_one = True
                    raise
                connection = given
        if self._has_lost_one:  # Whoever failed for it counts on the news, to try again.
            self._has_lost_one = False
            self._news.reconnected()
        return connection

    def _spare(self) -> Connection:
        if self._idle:
            connection = self._idle.pop()
        else:
            connection = Connection(self._address, lambda *what: self.wait(*what), self._news.reconnected)
            if self._is_closed:
                connection.close()
        self._busy.add(connection)
        return connection

    def _give_back(self, connection: Connection) -> None:
        self._has_lost_one |= not connection.is_open
        if len(self._busy) > MOST_AT_ONCE or not self.line.hand_on(connection):
            self._put_by(connection)

    def _put_by(self, connection: Connection) -> None:
        """Those that are open are taken first."""
        self._busy.remove(connection)
        self._idle.insert(len(self._idle) if connection.is_open else 0, connection)
