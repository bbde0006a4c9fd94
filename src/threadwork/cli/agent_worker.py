"""One copy of a command-line agent: it takes a task, keeps its lease, runs the command, and answers."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from threadwork.cli import output
from threadwork.cli.exits import UsageError
from threadwork.client.problems import ServerError
from threadwork.core.retries import backoff_ms
from threadwork.errors import (
    ClosedError,
    ConflictError,
    InvalidError,
    NotFoundError,
    RateLimitedError,
    StoreError,
    ThreadworkError,
)
from threadwork.schemas.leases import Assignment
from threadwork.schemas.views import Failure
from threadwork.service.session import Session
from threadwork.skills.base import PermanentError
from threadwork.skills.programs.processes import run_process

T = TypeVar("T")

_POLL_SECONDS = 30
_PAUSE_SECONDS = 0.25
"""Between the requests to a server that does not hold them, and at first to one that does not answer."""
_FIRST_RETRY_MS, _LONGEST_RETRY_MS = 250, 2000
_RELEASE_SECONDS = 2
_RENEWALS_PER_LEASE = 4
_TRUSTED_PART = 0.9
"""Of a lease. The rest is for the command to be gone before another copy may take its task."""
_SHOWN_CHARACTERS = 2000
_TASK_IS_GONE = (ClosedError, ConflictError, NotFoundError)


class AgentWorker:
    def __init__(
        self,
        session: Session,
        argv: Sequence[str],
        lease_seconds: int,
        corrections: int,
        env: Mapping[str, str],
    ) -> None:
        self._session, self._argv, self._env = session, argv, env
        self._lease_seconds, self._corrections = lease_seconds, corrections
        self._holder = os.urandom(12).hex()
        self._now = asyncio.get_running_loop().time
        self._asked_at = 0.0
        """When the request was sent that last gave or renewed the lease."""

    async def work(self, *, once: bool) -> None:
        while True:
            task = await _patiently(self._take)
            if task is None:
                await asyncio.sleep(self._asked_at + _PAUSE_SECONDS - self._now())
                continue
            output.note(f"{task.id}: took '{task.step}' of {task.workflow}")
            try:
                news = await self._work_on(task)
            except _TASK_IS_GONE as error:
                news = f"stopped: {error}"
            except TimeoutError:
                output.note(f"{task.id}: stopped: its lease could not be renewed")
                continue
            except BaseException:
                await self._release(task)
                raise
            output.note(f"{task.id}: {news}")
            if once:
                return

    async def _take(self) -> Assignment | None:
        self._asked_at = self._now()
        return await self._session.leases.take(self._holder, self._lease_seconds, wait=_POLL_SECONDS)

    async def _work_on(self, task: Assignment) -> str:
        corrections: list[dict[str, str]] = []
        reply = partial(self._session.tasks.reply, task.id, self._holder)
        while True:
            stdin = msgspec.json.encode(msgspec.structs.asdict(task) | {"corrections": corrections})
            printed = await self._run_under_lease(task, stdin + b"\n")
            if isinstance(printed, Failure):
                failure = printed
                break
            try:
                await _patiently(partial(reply, output=_parse(printed)))
            except InvalidError as error:
                if len(corrections) == self._corrections:
                    failure = Failure("invalid_output", f"the answer does not fit the task: {error}")
                    break
                output.note(f"{task.id}: asking again: {error}")
                corrections.append({"printed": printed[:_SHOWN_CHARACTERS], "problem": str(error)})
            else:
                return "answered"
        await _patiently(partial(reply, failure=failure))
        return f"failed: {failure.message}"

    async def _run_under_lease(self, task: Assignment, stdin: bytes) -> str | Failure:
        """Raises what ends the lease, once the command's process group is gone."""
        running, keeping = asyncio.create_task(self._run(stdin)), asyncio.create_task(self._keep(task))
        try:
            await asyncio.wait([running, keeping], return_when=asyncio.FIRST_COMPLETED)
            return running.result() if running.done() else keeping.result()
        finally:
            running.cancel()
            keeping.cancel()
            await asyncio.gather(running, keeping, return_exceptions=True)

    async def _run(self, stdin: bytes) -> str | Failure:
        try:
            finished = await run_process(self._argv, self._env, Path.cwd(), stdin)
        except OSError as error:
            raise UsageError(f"cannot run {self._argv[0]}: {error.strerror}") from None
        except PermanentError as error:
            return Failure("command_failed", str(error))
        if (status := finished.status) == 0:
            return finished.stdout.decode("utf-8-sig", errors="replace")
        ending = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
        said = finished.stderr.decode(errors="replace").strip()[-_SHOWN_CHARACTERS:]
        return Failure("command_failed", f"{self._argv[0]} {ending}{said and f': {said}'}")

    async def _keep(self, task: Assignment) -> Any:
        """Ends only by raising. A renewal is held by the server, so that a cancellation is heard at once."""
        seconds = self._lease_seconds

        async def renew(wait: float) -> None:
            asked_at = self._now()
            await self._session.leases.renew(task.id, self._holder, seconds, wait=wait)
            self._asked_at = asked_at

        # The first is not held, or a row of short commands would never hear that one was granted.
        wait = 0.0
        while True:
            async with asyncio.timeout_at(self._asked_at + seconds * _TRUSTED_PART):
                await _patiently(partial(renew, wait))
            await asyncio.sleep(self._asked_at + _PAUSE_SECONDS - self._now())
            wait = min(seconds / _RENEWALS_PER_LEASE, _POLL_SECONDS)

    async def _release(self, task: Assignment) -> None:
        with suppress(ThreadworkError, TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                await self._session.leases.renew(task.id, self._holder, 0)


def _parse(printed: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(printed, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidError(f"the command did not print one JSON object ({error})") from None


async def _patiently(request: Callable[[], Awaitable[T]]) -> T:
    """For as long as the server is away or busy. Each request here may be sent twice."""
    failures = 0
    while True:
        try:
            return await request()
        except (ServerError, StoreError, RateLimitedError) as error:
            failures += 1
            if failures == 1:
                output.note((f"Trying again: {error}", "yellow"))
            await asyncio.sleep(backoff_ms(failures, _FIRST_RETRY_MS, _LONGEST_RETRY_MS) / 1000)
