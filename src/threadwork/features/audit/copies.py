"""The places that may hold a run's values without naming the run in a column."""

from typing import TYPE_CHECKING

from threadwork.actions import call_webhook
from threadwork.core.records import EffectRequested
from threadwork.net.urls import endpoint_name
from threadwork.plan.graph import Call
from threadwork.runtime.runs.cache import LiveRun

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


def drop_deliveries(runtime: "Runtime", workspace: str, run_ids: set[str], events: set[str]) -> None:
    """Dead letters, and what still waits in the outbox."""
    runtime.outbox.erase(workspace, lambda delivery: delivery.is_copy_of(run_ids, events))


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
                runtime.endpoints.erase(run.row.workspace, name)
