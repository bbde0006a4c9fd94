"""The inbox, decisions and replies."""

from operator import attrgetter
from typing import Annotated, Any, Literal, Protocol

import msgspec

from threadwork.schemas.operations import Cursor, Limit, Wait, Wire, get, post
from threadwork.schemas.views import Failure, InboxItem, Page, Verdict


class Answered(msgspec.Struct):
    result: Verdict


class StepTask(msgspec.Struct):
    id: str


_ANSWERED = Wire(Answered, dump=Answered, load=attrgetter("result"))
_DECISION = Wire(
    Literal["approve", "reject"],
    "decision",
    dump=lambda approved: "approve" if approved else "reject",
    load=lambda decision: decision == "approve",
)


class TasksApi(Protocol):
    @get("/inbox", "get_inbox", until=attrgetter("items"))
    async def inbox(self, *, wait: Wait = 0, limit: Limit = 100, cursor: Cursor = None) -> Page[InboxItem]:
        """Your open approvals, tasks and uncertain steps, oldest first."""

    @get("/runs/{run}/steps/{step}/task", "get_step_task")
    async def of_step(
        self, run: str, step: str
    ) -> Annotated[str, Wire(StepTask, dump=StepTask, load=attrgetter("id"))]:
        """The approval or the task that a step asked for."""

    @post("/approvals/{task}", "decide", "NewDecision", status=200)
    async def decide(
        self,
        task: str,
        approved: Annotated[bool, _DECISION],
        *,
        comment: Annotated[str, Wire(str | None, default=None)] = "",
        fields: dict[str, Any] | None = None,
    ) -> Annotated[Verdict, _ANSWERED]:
        """Approve or reject."""

    @post("/tasks/{task}/callback", "call_back", "Callback", status=200)
    async def reply(
        self,
        task: str,
        key: str,
        *,
        output: dict[str, Any] | None = None,
        failure: Failure | None = None,
        work_scope: str | None = None,
    ) -> Annotated[Verdict, _ANSWERED]:
        """Reply to a task."""
