"""The places that may hold a run's values without naming the run in a column."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from threadwork.actions import call_webhook
from threadwork.core.records import EffectRequested
from threadwork.net.urls import endpoint_name
from threadwork.plan.graph import Call
from threadwork.runtime.outbox.letters import decode_delivery
from threadwork.runtime.outbox.pending import Entry, Pending
from threadwork.runtime.runs.cache import LiveRun
from threadwork.store.database import Database, Row

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime

_PAGE = 200


def drop_deliveries(runtime: "Runtime", workspace: str, run_ids: set[str], events: set[str]) -> None:
    """Dead letters, and what still waits in the outbox."""
    db, now = runtime.db, runtime.commits.now

    for number, stored in _rows(db, "delivery FROM dead_letters WHERE workspace = ? AND", workspace):
        if decode_delivery(stored).is_copy_of(run_ids, events):
            db.execute("DELETE FROM dead_letters WHERE number = ?", (number,))
    for number, endpoint, stored in _rows(db, "endpoint, delivery FROM deliveries WHERE"):
        if (delivery := decode_delivery(stored)).is_copy_of(run_ids, events):
            Pending(db).finish(Entry(number, endpoint, delivery, [], now), now)
            runtime.timers.expect(now)


def drop_endpoints(runtime: "Runtime", run: LiveRun) -> None:
    """One whose address came from a value is named by it. It stays while others' calls wait for it."""
    for record, _, _ in runtime.journal.read(run.chain):
        if not isinstance(record, EffectRequested) or record.data is None:
            continue
        work = run.core.node(run.state.steps[record.step]).work
        if isinstance(work, Call) and work.action == call_webhook.ACTION.signature.name:
            pieces = record.data["url"]
            blanked = [[origin, text if origin in ("author", "secret") else "*"] for origin, text in pieces]
            if (name := endpoint_name(pieces)) != endpoint_name(blanked):
                runtime.db.execute(
                    "DELETE FROM endpoints WHERE workspace = ? AND name = ?"
                    " AND NOT EXISTS (SELECT 1 FROM deliveries WHERE endpoint = endpoints.number)"
                    " AND NOT EXISTS (SELECT 1 FROM held_calls WHERE endpoint = endpoints.number)",
                    (run.row.workspace, name),
                )


def _rows(db: Database, source: str, *parameters: str) -> Iterator[Row]:
    after = 0
    while rows := db.all(
        f"SELECT number, {source} number > ? ORDER BY number LIMIT {_PAGE}", (*parameters, after)
    ):
        after = rows[-1][0]
        yield from rows
