"""Erases the endpoints whose names hold a run's values."""

from threadwork.actions import traits_of
from threadwork.core.records import EffectRequested
from threadwork.net.urls import endpoint_name
from threadwork.runtime.outbox.endpoints import Endpoints
from threadwork.runtime.runs.cache import LiveRun
from threadwork.runtime.runs.journal import Journal


def drop_endpoints(journal: Journal, endpoints: Endpoints, run: LiveRun) -> None:
    """One whose address came from a value is named by it. It stays while others' calls wait for it."""
    for record, _, _ in journal.read(run.chain):
        if not isinstance(record, EffectRequested) or record.data is None:
            continue
        work = run.core.node(run.state.steps[record.step]).work
        if traits_of(work).sends_http:
            pieces = record.data["url"]
            blanked = [[origin, text if origin in ("author", "secret") else "*"] for origin, text in pieces]
            if (name := endpoint_name(pieces)) != endpoint_name(blanked):
                endpoints.erase(run.row.workspace, name)
