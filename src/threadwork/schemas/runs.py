"""Starting, reading and managing runs."""

from operator import attrgetter
from typing import Annotated, Any, Protocol

import msgspec

from threadwork.plan.workflow import Plan
from threadwork.schemas.operations import Cursor, Limit, Version, Wait, Wire, get, post
from threadwork.schemas.views import Page, Resolution, RunView


class RunsApi(Protocol):
    @post("/workflows/{workflow}/runs", "start_run", "NewRun")
    async def start(
        self,
        workflow: str,
        input: dict[str, Any] | None = None,
        *,
        version: Version | None = None,
        message: str | None = None,
        payload: Any = None,
        binding: str = "",
    ) -> RunView:
        """Start a run."""

    @get("/runs", "list_runs", first=("workflow", "status", "code", "retried", "outputs"))
    async def find(
        self,
        *,
        workflow: str | None = None,
        status: str | None = None,
        code: str | None = None,
        retried: bool | None = None,
        limit: Limit = 50,
        cursor: Cursor = None,
        outputs: bool = True,
    ) -> Page[RunView]:
        """List runs, newest first. Large outputs are left out, and marked `output_omitted`."""

    @get("/runs/{run}/journal", "get_journal")
    async def journal(self, run: str) -> list[dict[str, Any]]:
        """A run's records, oldest first."""

    @get("/runs/{run}/plan", "get_plan")
    async def plan(self, run: str) -> Annotated[Plan, Wire(dict[str, Any], dump=msgspec.to_builtins)]:
        """The plan that a run follows."""

    @get("/runs/{run}", "get_run", until=attrgetter("ended_at"))
    async def get(self, run: str, *, wait: Wait = 0, outputs: bool = True) -> RunView:
        """Read a run, or wait for it to end."""

    @post("/runs/{run}/events", "send_event", "RunEvent", status=200)
    async def send(self, run: str, event: str, data: Any = None) -> RunView:
        """Send a run an event."""

    @post("/runs/{run}/cancel", "cancel_run", "Cancellation", status=200)
    async def cancel(self, run: str, *, undo: bool = False) -> RunView:
        """Cancel a run."""

    @post("/runs/{run}/retry", "retry_run", "Retry")
    async def retry(
        self, run: str, *, from_step: str | None = None, version: Version | None = None
    ) -> RunView:
        """Start a run that carries on from one that has ended."""

    @post("/runs/{run}/steps/{step}/resolve", "resolve_step", "StepResolution", status=200)
    async def resolve(
        self, run: str, step: str, outcome: Resolution, output: dict[str, Any] | None = None
    ) -> RunView:
        """Settle an uncertain step."""
