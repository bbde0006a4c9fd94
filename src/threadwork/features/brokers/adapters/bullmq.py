"""BullMQ on Redis, through its makers' Python package, which runs the Lua scripts of the Node library.

The package's `Worker` reconnects by itself and fails a job that stalls twice, so this calls what it calls.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from uuid import uuid4

import msgspec
from bullmq import Job, Queue, UnrecoverableError
from bullmq.job_scheduler import JobScheduler
from redis.exceptions import RedisError, ResponseError

from threadwork.features.brokers.adapters.base import (
    EFFECT_HEADER,
    WAIT_SECONDS,
    Message,
    Reader,
    Writer,
    text_headers,
)
from threadwork.features.brokers.adapters.bullmq_schedules import next_time_ms
from threadwork.features.brokers.adapters.redis import connect
from threadwork.features.brokers.adapters.settings import BullSettings

_MAX_STALLS = 1 << 30
"""A job stalls here only when a server dies, which is no fault of the job's."""
_STALLED = "job stalled more than allowable limit"
"""What another worker of the queue notes on such a job."""
_KEEP_BYTES = "surrogateescape"
_NOT_ENDED = (TypeError, UnrecoverableError, ResponseError)
"""A job was removed, its lock has run out, it has children left, or Redis cannot read how long to keep it.
It may come again, but alone."""


class _Reader(Reader):
    def __init__(self, queue: Queue, settings: BullSettings) -> None:
        self._queue, self._token = queue, uuid4().hex
        self._lock_ms = settings.redeliver_seconds * 1000
        self._schedulers = JobScheduler(queue, next_time_ms)

    async def pull(self, limit: int) -> list[Message]:
        backend = self._queue.backend
        await backend.moveStalledJobsToWait(_MAX_STALLS, self._lock_ms // 2)  # Redis does it no more often.
        messages = []
        for _ in range(limit):
            fields, job_id, *_ = await backend.moveToActive(self._token, {"lockDuration": self._lock_ms})
            if not fields:
                break
            job = self._job(job_id, fields)
            fault = await self._schedule_next(job) if job.repeatJobKey else ""
            if job.deferredFailure in (None, _STALLED):
                messages.append(_message(job, fields, fault))
            else:  # A child has failed, and was to fail its parent.
                job.opts["attempts"] = 0  # It is not tried again, and the package fails on one that is text.
                with suppress(*_NOT_ENDED):
                    await job.moveToFailed(UnrecoverableError(job.deferredFailure), self._token)
        if not messages:
            await backend.waitForJob(WAIT_SECONDS)
        return messages

    async def acknowledge(self, messages: Sequence[Message]) -> None:
        for message in messages:
            with suppress(*_NOT_ENDED):
                await message.receipt.moveToCompleted(None, self._token)

    def _job(self, job_id: str, fields: dict[str, str]) -> Job:
        """Of only what it takes to end it: the package fails on numbers and options that Node's allows."""
        needed = {name: fields[name] for name in ("name", "rjk", "defa") if name in fields}
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            return Job.fromJSON(self._queue, needed | {"opts": fields.get("opts", "{}")}, job_id)
        return Job.fromJSON(self._queue, needed, job_id)

    async def _schedule_next(self, job: Job) -> str:
        """It is for the worker that takes a scheduler's job to add the next. Returns why it could not."""
        try:
            await self._schedulers.upsertJobScheduler(
                job.repeatJobKey, job.opts.get("repeat"), job.name, None, job.opts, False, job.id
            )
        except RedisError:
            raise
        except Exception as error:  # Such as a pattern, or a time zone.
            return f"its scheduler has stopped, because the next time cannot be worked out: {error}"
        return ""


def _message(job: Job, fields: dict[str, str], fault: str) -> Message:
    headers = text_headers([("bullmq-id", job.id), ("bullmq-name", job.name)])
    # With the time, because the id of a job that was removed is free again.
    identity = job.opts.get(EFFECT_HEADER) or f"{headers['bullmq-id']}/{fields.get('timestamp')}"
    data = fields.get("data", "")  # It is left as text, for the intake to read within its limits.
    return Message(str(identity), data.encode(errors=_KEEP_BYTES), headers, job, fault=fault)


async def reader(settings: BullSettings, stack: AsyncExitStack) -> _Reader:
    return _Reader(await _open(settings, stack), settings)


async def writer(settings: BullSettings, stack: AsyncExitStack) -> Writer:
    queue = await _open(settings, stack)

    async def publish(effect_id: str, body: bytes) -> None:
        options = {"jobId": effect_id, EFFECT_HEADER: effect_id}
        await queue.add(settings.job_name, msgspec.json.decode(body), options)

    return publish


async def _open(settings: BullSettings, stack: AsyncExitStack) -> Queue:
    client = await connect(settings, stack, decode_responses=True, encoding_errors=_KEEP_BYTES)
    return Queue(settings.queue, {"connection": client, "prefix": settings.prefix})
