"""What this process knows of the store's commits, and so whether what it has cached still holds."""

import os
from collections.abc import Callable, Hashable

from psycopg.pq.abc import PGresult

from threadwork.store.postgres import statements
from threadwork.store.postgres.pipeline import Statement, rows
from threadwork.store.postgres.transaction import Counts


class News:
    def __init__(self) -> None:
        self.writer = os.urandom(12).hex()
        """This process's name in `last_commits`."""
        self.look: Statement = statements.LOOK, (self.writer,)
        self.counts = Counts()
        """Of the other writers, at the last look."""
        self.reconnections = 0
        self.on_change: Callable[[], None] = lambda: None
        """Of either of those."""
        self.on_reconnection: Callable[[], None] = lambda: None
        self._own_epochs = 0
        self._is_ending_epoch = False

    @property
    def foreign_epochs(self) -> int:
        """What was missed while a connection was down is looked for as if another had written it."""
        return self.counts.epochs + self.reconnections

    @property
    def own_state(self) -> Hashable | None:
        """Changes when this process ends an epoch. None while the database may know more of that than it."""
        return None if self._is_ending_epoch else (self._own_epochs, self.reconnections)

    def ending_epoch(self) -> None:
        """A commit of this process that does so is on its way."""
        self._own_epochs += 1
        self._is_ending_epoch = True

    def settled(self) -> None:
        """The outcome of this process's last commit is known."""
        self._is_ending_epoch = False

    def saw(self, look: PGresult, *, is_latest: bool = False) -> Counts:
        counts = Counts(*rows(look)[0])
        # Answers on two connections may pass each other.
        if counts != self.counts and (is_latest or counts.commits > self.counts.commits):
            self.counts = counts
            self.on_change()
        return counts

    def reconnected(self) -> None:
        """Or for another reason, nothing that was read before is to be trusted."""
        self.reconnections += 1
        self.on_reconnection()
        self.on_change()
