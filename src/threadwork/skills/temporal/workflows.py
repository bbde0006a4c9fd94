"""Starts a Temporal workflow once for each attempt, or joins the one that the attempt started."""

import asyncio
from contextlib import suppress
from typing import Any

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import (
    ApplicationError,
    CancelledError,
    TerminatedError,
    WorkflowAlreadyStartedError,
)

from threadwork.skills.base import Context, PermanentError, SkillError
from threadwork.skills.failures import to_result
from threadwork.skills.temporal.address import TemporalAddress
from threadwork.skills.temporal.connection import Connection, RefusedError

_CANCEL_SECONDS = 5
"""After this long, the engine's sweep of what steps have left behind takes over."""


class Workflows:
    def __init__(self, address: TemporalAddress) -> None:
        self._connection = Connection(address)

    async def run(self, workflow: str, task_queue: str, values: list[Any], context: Context) -> Any:
        record, request = context.record, self._connection.request
        name = f"{context.effect_id}-{context.attempt}"

        async def start(client: Client) -> None:
            with suppress(WorkflowAlreadyStartedError):
                await client.start_workflow(
                    workflow,
                    args=values,
                    id=name,
                    task_queue=task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                )

        if (earlier := record.recall()) != name:
            if earlier is not None:
                await self.cancel(earlier)
            await record.remember(name)
        try:
            await request(start, context.progress, first=earlier != name)
            context.progress(f"Temporal runs {workflow} as {name}")
            result = await request(lambda client: client.get_workflow_handle(name).result(), context.progress)
        except WorkflowFailureError as failure:
            raise _failure(workflow, failure.cause) from None
        except asyncio.CancelledError:
            if record.abandoned:
                with suppress(TimeoutError, SkillError):
                    await asyncio.wait_for(self.cancel(name), _CANCEL_SECONDS)
            raise
        return to_result(result)

    async def cancel(self, name: str) -> None:
        try:
            await self._connection.request(lambda client: client.get_workflow_handle(name).cancel())
        except RefusedError as error:
            if not error.not_found:
                raise


def _failure(workflow: str, error: BaseException) -> Exception:
    if isinstance(error, CancelledError | TerminatedError):
        how = "cancelled" if isinstance(error, CancelledError) else "terminated"
        return PermanentError(f"the Temporal workflow {workflow} was {how}")
    chain = [error]
    while (cause := chain[-1].__cause__) is not None:
        chain.append(cause)
    message = f"the Temporal workflow {workflow} failed: {': '.join(map(str, chain))}"
    is_permanent = any(isinstance(each, ApplicationError) and each.non_retryable for each in chain)
    return PermanentError(message) if is_permanent else SkillError(message)
