"""The fold of a long journal, kept so that waking its run does not fold it all. Any may be lost."""

from functools import cache
from hashlib import sha256
from typing import NamedTuple

import msgspec

from threadwork.core.state import RunState
from threadwork.runtime.runs.journal import Chain
from threadwork.store.database import Database


class Snapshot(NamedTuple):
    length: int = 0
    head: bytes = b""
    state: RunState | None = None
    size_bytes: int = 0


def drop(db: Database, run: int) -> None:
    db.execute("DELETE FROM snapshots WHERE run = ?", (run,))


def save(db: Database, chain: Chain, state: RunState) -> None:
    drop(db, chain.number)
    db.execute(
        "INSERT INTO snapshots (run, length, head, shape, state) VALUES (?, ?, ?, ?, ?)",
        (chain.number, chain.length, chain.head, _shape(), msgspec.json.encode(state)),
    )


def load(db: Database, run: int) -> Snapshot | None:
    row = db.one("SELECT length, head, state, shape FROM snapshots WHERE run = ?", (run,))
    if row is None or row[3] != _shape():
        return None
    return Snapshot(row[0], row[1], msgspec.json.decode(row[2], type=RunState), len(row[2]))


@cache
def _shape() -> str:
    """Changes with the state's fields, so a release never reads another's snapshots wrongly."""
    return sha256(msgspec.json.encode(msgspec.json.schema(RunState))).hexdigest()[:16]
