"""The built-in skill behind `publish`. The steps that publish to one queue share a connection."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from threadwork.actions.publish import ENDPOINT, SKILL, Publication
from threadwork.errors import did_you_mean
from threadwork.features.brokers.adapters.base import JSON
from threadwork.features.brokers.adapters.connection import BrokerError, Connection
from threadwork.features.brokers.adapters.settings import QueueSettings
from threadwork.net.failures import DeliveryError, refusal
from threadwork.net.retries import rejection
from threadwork.net.transport import Request
from threadwork.skills.base import Context, PermanentError, Skill

if TYPE_CHECKING:
    from threadwork.app.wiring import Runtime


class PublishSkill(Skill):
    name = SKILL
    capacity = 512

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._connections: dict[str, asyncio.Task[Connection]] = {}

    async def call(self, arguments: dict[str, Any], context: Context) -> dict[str, Any]:
        if not isinstance(publication := arguments.get("publication"), Publication):
            raise PermanentError("use the action publish")
        body = msgspec.json.encode(publication.data)
        if self._runtime.queues.offline:
            await self._hand_to_transport(publication, body, context)
        else:
            await self.publish(publication, body, context.effect_id)
        runtime = self._runtime
        runtime.commits.post(partial(runtime.outbound.step_calls.published, context.run_id, publication.step))
        return {"id": context.effect_id}

    async def close(self) -> None:
        openings, self._connections = [*self._connections.values()], {}
        for opening in openings:
            opening.cancel()
        for opened in await asyncio.gather(*openings, return_exceptions=True):
            if isinstance(opened, Connection):
                await opened.close()

    async def publish(self, publication: Publication, body: bytes, effect_id: str) -> None:
        name, settings = publication.queue, self._settings(publication, len(body))
        if name not in self._connections:
            self._connections[name] = asyncio.create_task(self._open(publication, settings))
        opening = self._connections[name]
        try:
            connection = await asyncio.shield(opening)
        except BrokerError as error:
            self._forget(name, opening)
            raise DeliveryError("unreachable", f"the queue '{name}': {error}", reach="unsent") from None
        try:
            await connection.publish(effect_id, body)
        except BrokerError as error:
            if self._forget(name, opening):
                await connection.close()
            raise DeliveryError("unconfirmed", f"the queue '{name}': {error}", reach="unknown") from None

    def _settings(self, publication: Publication, size: int) -> QueueSettings:
        with self._runtime.reading():
            known = self._runtime.queues.of(publication.workspace)
        name = publication.queue
        if (settings := known.get(name)) is None:
            hint = did_you_mean(name[:80], known)
            raise refusal("unknown_queue", f"the configuration has no queue {name[:80]!r}{hint}")
        if size > (limit := settings.max_message_bytes):
            raise refusal("too_large", f"the data has {size:,} bytes, and max_message_bytes is {limit:,}")
        return settings

    async def _open(self, publication: Publication, settings: QueueSettings) -> Connection:
        with self._runtime.reading():
            connection = Connection(settings, self._runtime.secrets.look_up(publication.workspace))
        try:
            await connection.open_to_write()
        except BaseException:
            await connection.close()
            raise
        return connection

    def _forget(self, name: str, opening: asyncio.Task[Connection]) -> bool:
        """False if another step has already found it broken."""
        if is_current := self._connections.get(name) is opening:
            del self._connections[name]
        return is_current

    async def _hand_to_transport(self, publication: Publication, body: bytes, context: Context) -> None:
        """In a scenario, which scripts and checks it like the request of a `call_webhook`."""
        runtime = self._runtime
        with runtime.reading():
            run = runtime.runs.find(context.run_id)
            step = run.core.node(run.state.steps[publication.step]).id
        request = Request(
            method="POST",
            url=ENDPOINT + publication.queue,
            headers={"content-type": JSON},
            body=body,
            id=context.effect_id,
            attempt=context.attempt,
            step=step,
        )
        answer = await runtime.outbound.send(request)
        if not 200 <= answer.status < 300:
            raise rejection(answer, runtime.clock.now())
