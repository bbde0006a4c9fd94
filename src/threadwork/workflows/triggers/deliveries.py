"""The delivery ids that each binding has taken, so that a sender's retry starts no second run."""

from collections.abc import Collection, Sequence
from hashlib import sha256

import msgspec

from threadwork.runtime.storage import Storage
from threadwork.workflows.bindings import Binding

KEPT_MS = 30 * 86_400_000
NO_RUN = "-"
"""Stands for the run of a delivery that was taken without one."""
_DELIVERIES_PER_CLEARING = 50
_EXPIRED_PER_CLEARING = 500
_REST_MS = 10_000
"""After a clearing that has left none. On PostgreSQL each makes its batch wait for the database."""
_TAKEN = """
    SELECT digest FROM delivery_ids WHERE binding = ? AND digest IN (SELECT value FROM json_each(?))
"""


class Deliveries:
    def __init__(self, storage: Storage) -> None:
        self._db, self._commits = storage.db, storage.commits
        self._new: set[tuple[int | None, str]] = set()
        """The ids that `look_ahead` found no row for."""
        self._new_in_batch = self._taken = self._cleared_at_ms = 0

    def look_ahead(self, binding_id: int | None, own: Sequence[str], waiting: Collection[str]) -> None:
        """In a job. One query answers for its ids, and for those that wait for the same batch."""
        if self._new_in_batch != self._commits.batch.number:
            self._new_in_batch, self._new = self._commits.batch.number, set()
        if len(waiting) > len(own) and not self._new.issuperset((binding_id, each) for each in own):
            digests = {_digest(each): each for each in waiting}
            for digest in self._db.column(_TAKEN, (binding_id, msgspec.json.encode([*digests]).decode())):
                del digests[digest]
            self._new.update((binding_id, each) for each in digests.values())

    def taken_by(self, binding_id: int | None, delivery_ids: Sequence[str], now_ms: int) -> str | None:
        """The run that took any of them."""
        is_known = self._new_in_batch == self._commits.batch.number and self._db.in_transaction
        for delivery_id in delivery_ids:
            if is_known and (binding_id, delivery_id) in self._new:
                continue
            if run := self._db.value(
                "SELECT run FROM delivery_ids WHERE binding = ? AND digest = ? AND at_ms >= ?",
                (binding_id, _digest(delivery_id), now_ms - KEPT_MS),
            ):
                return str(run)
        return None

    def take(self, binding: Binding, delivery_id: str, run: str, now_ms: int) -> None:
        """New ids clear expired ones away, so the table needs no other care."""
        self._new.discard((binding.id, delivery_id))
        self._db.defer(
            "INSERT INTO delivery_ids (binding, digest, run, at_ms) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (binding, digest) DO UPDATE SET run = excluded.run, at_ms = excluded.at_ms",
            (binding.id, _digest(delivery_id), run, now_ms),
        )
        self._taken += 1
        if self._taken % _DELIVERIES_PER_CLEARING != 1 or abs(now_ms - self._cleared_at_ms) < _REST_MS:
            return
        # Two statements: as one, with a row value in `IN`, SQLite scans the whole table.
        expired = self._db.all(
            "SELECT binding, digest FROM delivery_ids WHERE at_ms < ?"
            f" ORDER BY at_ms LIMIT {_EXPIRED_PER_CLEARING}",
            (now_ms - KEPT_MS,),
        )
        if len(expired) < _EXPIRED_PER_CLEARING:
            self._cleared_at_ms = now_ms
        self._db.execute_many("DELETE FROM delivery_ids WHERE binding = ? AND digest = ?", expired)

    def shelve(self, binding: Binding, now_ms: int) -> None:
        """Before a binding is removed."""
        self._db.execute("DELETE FROM shelved_delivery_ids WHERE at_ms < ?", (now_ms - KEPT_MS,))
        self._db.execute(
            "INSERT INTO shelved_delivery_ids (workflow, binding, digest, run, at_ms)"
            " SELECT workflow, name, digest, run, at_ms FROM delivery_ids JOIN bindings ON id = binding"
            " WHERE binding = ?",
            (binding.id,),
        )

    def unshelve(self, binding_id: int, workflow: int, name: str) -> None:
        """After one is made."""
        self._db.execute(
            "INSERT INTO delivery_ids (binding, digest, run, at_ms)"
            " SELECT CAST(? AS BIGINT), digest, run, at_ms FROM shelved_delivery_ids"
            " WHERE workflow = ? AND binding = ?",
            (binding_id, workflow, name),
        )
        self._db.execute(
            "DELETE FROM shelved_delivery_ids WHERE workflow = ? AND binding = ?", (workflow, name)
        )


def _digest(delivery_id: str) -> str:
    return sha256(delivery_id.encode(errors="surrogatepass")).hexdigest()
