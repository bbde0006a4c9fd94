"""Gives an agent one task and follows it, through the official SDK.

The step remembers `{"message": ID}` before it sends, and `{"task": ID}` once the agent has answered.
Each goes with the attempt that it belongs to.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2
from a2a import types
from a2a.client import Client, ClientConfig, create_client
from a2a.client.errors import A2AClientError
from a2a.helpers.proto_helpers import get_message_text, new_data_part, new_text_part
from a2a.types import TaskState
from a2a.utils import errors
from google.protobuf.json_format import ParseError

from threadwork.skills.a2a.outcomes import (
    AT_WORK,
    NEEDS_SOMEONE,
    needs_history,
    output_of_message,
    output_of_task,
)
from threadwork.skills.base import Context, PermanentError, SkillError
from threadwork.skills.endpoints import HttpAddress, refusal

_REQUEST_SECONDS = 30
_CANCEL_SECONDS = 5
_FIRST_POLL_SECONDS, _LAST_POLL_SECONDS = 0.05, 2.0
_MESSAGES_READ = 100
_TASKS_SEARCHED = 100
"""The most that the protocol lets one page hold. The latest come first."""


class Agent:
    def __init__(self, address: HttpAddress) -> None:
        self._url = address.url
        # An agent that makes no task holds the request until it has its answer.
        timeout = httpx2.Timeout(_REQUEST_SECONDS, read=None)
        self._http = httpx2.AsyncClient(headers=address.headers, timeout=timeout)
        if address.headers and address.url.lower().startswith("https:"):
            self._http.event_hooks = {"request": [_require_tls]}
        self._client: Client | None = None

    async def work(self, content: str | dict[str, Any], context: Context) -> dict[str, Any]:
        record = context.record
        try:
            outcome = await self._begin(content, context)
            if isinstance(outcome, types.Task):
                outcome = await self._follow(outcome, context)
                if outcome.status.state in NEEDS_SOMEONE:
                    with suppress(PermanentError, SkillError):
                        await self.cancel({"task": outcome.id})
        except asyncio.CancelledError:
            # If this fails, the engine tries once more when the step has ended.
            if record.abandoned and (memory := record.recall()):
                with suppress(PermanentError, SkillError):
                    await self.cancel(memory)
            raise
        if isinstance(outcome, types.Message):
            return output_of_message(outcome)
        return output_of_task(outcome)

    async def cancel(self, memory: dict[str, Any]) -> None:
        with _explained(), suppress(errors.TaskNotCancelableError, errors.TaskNotFoundError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                client = await self._connect()
                task = await _find(client, memory)
                if task is not None and task.status.state in AT_WORK | NEEDS_SOMEONE:
                    await client.cancel_task(types.CancelTaskRequest(id=task.id))

    async def close(self) -> None:
        await self._http.aclose()

    async def _connect(self) -> Client:
        if self._client is None:
            config = ClientConfig(
                streaming=False,
                polling=True,
                httpx_client=self._http,
                supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
            )
            self._client = await create_client(self._url, config)
        return self._client

    async def _begin(self, content: str | dict[str, Any], context: Context) -> types.Task | types.Message:
        record, memory = context.record, context.record.recall()
        with _explained():
            client = await self._connect()
            task = await _find(client, memory) if memory else None
        # A retry carries on with a task that it had only lost sight of, and replaces one that failed.
        if memory and task is not None:
            hopeful = task.status.state in AT_WORK | {TaskState.TASK_STATE_COMPLETED}
            if hopeful or memory["attempt"] == context.attempt:
                await record.remember({"task": task.id, "attempt": context.attempt})
                return task
        part = new_text_part(content) if isinstance(content, str) else new_data_part(content)
        message_id = f"{context.effect_id}-{context.attempt}"
        message = types.Message(message_id=message_id, role=types.Role.ROLE_USER, parts=[part])
        await record.remember({"message": message_id, "attempt": context.attempt})
        with _explained(sending=True):
            [answer] = [each async for each in client.send_message(types.SendMessageRequest(message=message))]
        if not answer.HasField("task"):
            return answer.message
        await record.remember({"task": answer.task.id, "attempt": context.attempt})
        return answer.task

    async def _follow(self, task: types.Task, context: Context) -> types.Task:
        """Polls, which every agent supports. One that is out of reach is asked until the step times out."""
        client, delay = await self._connect(), _FIRST_POLL_SECONDS
        is_brief = needs_history(task)  # The answer to a message may leave the history out.
        while task.status.state in AT_WORK or is_brief:
            context.progress(get_message_text(task.status.message) or "the agent is working")
            await asyncio.sleep(delay)
            delay = min(delay * 1.5, _LAST_POLL_SECONDS)
            found: types.Task | None = task
            with suppress(SkillError), _explained():
                async with asyncio.timeout(_REQUEST_SECONDS):
                    found, is_brief = await _find(client, {"task": task.id}), False
            if found is None:
                raise SkillError("the agent no longer knows the task", delivery="unknown")
            task = found
        return task


async def _require_tls(request: httpx2.Request) -> None:
    """An agent behind a proxy often names its plain address in its card."""
    if request.url.scheme != "https":
        raise PermanentError(
            "the agent's card names an http:// address, where the headers would go unencrypted"
        )


async def _find(client: Client, memory: dict[str, Any]) -> types.Task | None:
    if "task" in memory:
        with suppress(errors.TaskNotFoundError):
            task = await client.get_task(types.GetTaskRequest(id=memory["task"], history_length=0))
            if needs_history(task):
                # With no length, some agents give all of it and others none.
                task = await client.get_task(types.GetTaskRequest(id=task.id, history_length=_MESSAGES_READ))
            return task
        return None
    # The message was sent, or about to be, and its answer was lost. Not every agent lists its tasks.
    with suppress(errors.UnsupportedOperationError, errors.MethodNotFoundError, NotImplementedError):
        listed = await client.list_tasks(
            types.ListTasksRequest(page_size=_TASKS_SEARCHED, history_length=_MESSAGES_READ)
        )
        for task in listed.tasks:
            if any(message.message_id == memory["message"] for message in task.history):
                return await _find(client, {"task": task.id})
    return None


@contextmanager
def _explained(*, sending: bool = False) -> Iterator[None]:
    """The SDK's messages about HTTP quote the URL, so they are not passed on."""
    try:
        yield
    except (A2AClientError, TimeoutError) as error:
        cause = error.__cause__
        if isinstance(cause, httpx2.HTTPStatusError):
            status, headers = cause.response.status_code, cause.response.headers
            raise refusal(status, f"the agent answered {status}", headers.get("Retry-After")) from None
        arrived = sending and not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
        message = f"the agent gave no proper answer ({type(cause or error).__name__})"
        raise SkillError(message, delivery="unknown" if arrived else "unsent") from None
    except errors.InternalError as error:
        raise SkillError(f"the agent failed: {error}") from None
    except errors.A2AError as error:
        raise PermanentError(f"the agent refused: {error}") from None
    except (ParseError, ValueError) as error:
        raise PermanentError(f"the agent does not speak A2A over JSON-RPC or HTTP+JSON: {error}") from None
