"""A server's side of an execution: starting or joining it, following it, and stopping it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from temporalio.api.activity.v1 import ActivityExecutionInfo, ActivityExecutionOutcome
from temporalio.api.workflowservice.v1 import DescribeActivityExecutionRequest
from temporalio.client import Client
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, RetryPolicy
from temporalio.exceptions import ActivityAlreadyStartedError

from threadwork.errors import StoreError
from threadwork.skills.base import SkillError
from threadwork.skills.failures import CallLostError
from threadwork.skills.remote.messages import ANSWER, CALL, Answer, Outcome, Question, Request, Status
from threadwork.skills.remote.payloads import Parcels
from threadwork.skills.remote.sealing import seal
from threadwork.skills.temporal.address import TemporalAddress
from threadwork.skills.temporal.connection import Connection, RefusedError
from threadwork.store.blobs import Blobs

_FOR_EVER = timedelta(days=3650)
"""Temporal wants a timeout, and a step's own is kept by the engine."""
_UNPOLLED = "threadwork-unpolled"
_NOTICE_SECONDS = 2
_LONG_POLL = timedelta(seconds=30)
"""Temporal ends a long poll sooner. This is for a connection that has died without a word."""
_DELIVERY: dict[str, Any] = {
    "schedule_to_close_timeout": timedelta(minutes=10),  # Outlasts the longest heartbeat timeout.
    "start_to_close_timeout": timedelta(seconds=10),
    "retry_policy": RetryPolicy(backoff_coefficient=1),
    "id_conflict_policy": ActivityIDConflictPolicy.USE_EXISTING,
}


class Listener(NamedTuple):
    run_id: str
    answer: Callable[[Question], Awaitable[Any]]
    progress: Callable[[str], None]


class Executions:
    def __init__(self, address: TemporalAddress, blobs: Blobs, heartbeat_timeout_seconds: float) -> None:
        self._connection, self._parcels = Connection(address), Parcels(blobs)
        self._heartbeat_timeout = timedelta(seconds=heartbeat_timeout_seconds)

    async def run(self, name: str, queue: str, request: Request, listener: Listener, *, is_new: bool) -> Any:
        """Returns or raises as the skill did, or raises `CallLostError`. Cancelled, it leaves the work be."""
        try:
            parcel = await self._parcels.pack(request.run_id, request)
        except StoreError as error:
            raise SkillError(str(error), delivery="unsent" if is_new else "unknown") from None
        await self._connection.request(
            lambda client: self._start(client, name, queue, parcel), listener.progress, first=is_new
        )
        following = _Following(self._connection, self._parcels, name, listener)
        try:
            ending = await following.until_closed(queue)
            if not ending.HasField("result"):
                raise _failure(ending)
            outcome = await self._parcels.unpack(ending.result.payloads[0], Outcome)
        except StoreError as error:
            raise SkillError(str(error), delivery="unknown") from None
        following.tell(outcome.progress)
        return outcome.unwrap()

    async def stop(self, name: str, listener: Listener) -> None:
        """Returns once the work has stopped, or its worker is lost."""

        async def cancel(client: Client) -> bool:
            # Takes the name if it is free, so that a start which is still on its way is rejected.
            if is_open := await self._start(client, name, _UNPOLLED, None):
                await client.get_activity_handle(name).cancel(reason="its step was cancelled or timed out")
            return is_open

        try:
            is_open = await self._connection.request(cancel, listener.progress)
        except RefusedError:
            # It has closed meanwhile. Any other refusal comes again.
            is_open = await self._connection.request(cancel, listener.progress)
        if is_open:
            with suppress(CallLostError):
                await _Following(self._connection, self._parcels, name, listener).until_closed(nudge=True)

    async def _start(self, client: Client, name: str, queue: str, parcel: object) -> bool:
        """False if the execution has closed already."""
        try:
            await client.start_activity(
                CALL,
                parcel,
                id=name,
                task_queue=queue,
                start_to_close_timeout=_FOR_EVER,
                heartbeat_timeout=self._heartbeat_timeout,
                retry_policy=RetryPolicy(maximum_attempts=1),
                id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
                id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
            )
        except ActivityAlreadyStartedError:
            return False
        return True


class _Following:
    def __init__(self, connection: Connection, parcels: Parcels, name: str, listener: Listener) -> None:
        self._connection, self._parcels, self._name, self._listener = connection, parcels, name, listener
        self._answering: dict[int, asyncio.Task[None]] = {}
        self._progress: str | None = None
        self._worker = ""
        """Its identity, which is also the task queue that only it polls."""

    def tell(self, progress: str | None) -> None:
        if progress not in (None, self._progress):
            assert progress is not None
            self._progress = progress
            self._listener.progress(progress)

    async def until_closed(self, queue: str = "", *, nudge: bool = False) -> ActivityExecutionOutcome:
        asked = DescribeActivityExecutionRequest(
            namespace=self._connection.address.namespace,
            activity_id=self._name,
            include_outcome=True,
            include_heartbeat_details=True,
        )
        notice = asyncio.get_running_loop().call_later(_NOTICE_SECONDS, self._notice_no_worker, queue)
        try:
            while True:
                seen = await self._connection.request(
                    lambda client: client.workflow_service.describe_activity_execution(
                        asked, timeout=_LONG_POLL
                    ),
                    self.tell,
                )
                if seen.HasField("outcome"):
                    return seen.outcome
                if seen.HasField("info"):  # A long poll in which nothing happened ends with nothing.
                    asked.run_id, asked.long_poll_token = seen.run_id, seen.long_poll_token
                    await self._observe(seen.info)
                    if nudge and self._worker:
                        nudge = False
                        await self._deliver(Answer(self._name))
        except RefusedError as error:
            if error.not_found:
                raise CallLostError(crashed=True) from None
            raise
        finally:
            notice.cancel()
            for task in self._answering.values():
                task.cancel()

    def _notice_no_worker(self, queue: str) -> None:
        if queue and not self._worker and self._progress is None:
            self.tell(f"waiting for a worker on the task queue '{queue}'")

    async def _observe(self, info: ActivityExecutionInfo) -> None:
        if info.last_worker_identity and not self._worker:
            self._worker = info.last_worker_identity
            if self._progress is not None:
                self.tell(f"started on {self._worker}")
        if not info.heartbeat_details.payloads:
            return
        status = await self._parcels.unpack(info.heartbeat_details.payloads[0], Status)
        self.tell(status.progress)
        for number in self._answering.keys() - status.questions.keys():
            self._answering.pop(number).cancel()
        for number in status.questions.keys() - self._answering.keys():
            self._answering[number] = asyncio.create_task(self._answer(number, status))

    async def _answer(self, number: int, status: Status) -> None:
        try:
            outcome = Outcome(await self._listener.answer(status.questions[number]))
        except Exception as error:
            outcome = Outcome.failure(error)
        try:
            try:
                await self._deliver(seal(self._name, number, outcome, status.public_key))
            except StoreError as error:
                await self._deliver(seal(self._name, number, Outcome(error=str(error)), status.public_key))
        except RefusedError as error:
            self.tell(str(error))

    async def _deliver(self, answer: Answer) -> None:
        parcel = await self._parcels.pack(self._listener.run_id, answer)
        await self._connection.request(
            lambda client: client.start_activity(
                ANSWER, parcel, id=f"{self._name}#{answer.number}", task_queue=self._worker, **_DELIVERY
            )
        )


def _failure(ending: ActivityExecutionOutcome) -> Exception:
    kind = ending.failure.WhichOneof("failure_info")
    if kind == "timeout_failure_info":
        return CallLostError(crashed=True)
    how = {"canceled_failure_info": "was cancelled", "terminated_failure_info": "was terminated"}
    said = how.get(kind or "", f"failed ({ending.failure.message})")
    return SkillError(f"the execution {said} in Temporal", delivery="unknown")
