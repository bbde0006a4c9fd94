"""The built-in skill behind `publish`. The steps that publish to one queue share a connection."""

import asyncio
from functools import partial
from typing import Any

import msgspec

from threadwork.actions.publish import ENDPOINT, SKILL, Publication
from threadwork.core.records import EffectRequested
from threadwork.errors import StoreError, did_you_mean
from threadwork.features.brokers.adapters.base import JSON
from threadwork.features.brokers.adapters.connection import BrokerError, Connection
from threadwork.features.brokers.adapters.settings import QueueSettings
from threadwork.features.brokers.queues import Queues
from threadwork.net.client import HttpClient
from threadwork.net.failures import DeliveryError, refusal
from threadwork.net.retries import rejection
from threadwork.net.transport import Request
from threadwork.runtime.outbox.letters import Delivery
from threadwork.runtime.outbox.open_calls import OpenCalls
from threadwork.runtime.outbox.outbox import Sender
from threadwork.runtime.outbox.step_letters import StepLetters
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage
from threadwork.skills.base import Context, PermanentError, Skill


class PublishSkill(Skill):
    name = SKILL
    capacity = 512

    def __init__(
        self, storage: Storage, secrets: SecretStore, http: HttpClient, queues: Queues, open_calls: OpenCalls
    ) -> None:
        self._commits, self._runs, self._secrets = storage.commits, storage.runs, secrets
        self._http, self._queues, self._open_calls = http, queues, open_calls
        self._connections: dict[str, asyncio.Task[Connection]] = {}

    async def call(self, arguments: dict[str, Any], context: Context) -> dict[str, Any]:
        if not isinstance(publication := arguments.get("publication"), Publication):
            raise PermanentError("use the action publish")
        body = msgspec.json.encode(publication.data)
        if self._http.offline:
            await self._hand_to_transport(publication, body, context)
        else:
            await self.publish(publication, body, context.effect_id)
        self._commits.post(partial(self._open_calls.published, context.run_id, publication.step))
        return {"id": context.effect_id}

    async def close(self) -> None:
        openings, self._connections = [*self._connections.values()], {}
        for opening in openings:
            opening.cancel()
        for opened in await asyncio.gather(*openings, return_exceptions=True):
            if isinstance(opened, Connection):
                await opened.close()

    async def publish(self, publication: Publication, body: bytes, effect_id: str) -> None:
        name = publication.queue
        settings = await self._commits.patiently(partial(self._settings, publication, len(body)))
        if name not in self._connections:
            self._connections[name] = asyncio.create_task(
                self._commits.patiently(partial(self._open, publication, settings))
            )
        opening = self._connections[name]
        try:
            connection = await asyncio.shield(opening)
        except BrokerError as error:
            self._forget(name, opening)
            raise DeliveryError("unreachable", f"the queue '{name}': {error}", reach="unsent") from None
        except StoreError:
            self._forget(name, opening)  # Or every later step would meet the same error.
            raise
        try:
            await connection.publish(effect_id, body)
        except BrokerError as error:
            if self._forget(name, opening):
                await connection.close()
            raise DeliveryError("unconfirmed", f"the queue '{name}': {error}", reach="unknown") from None

    async def _settings(self, publication: Publication, size: int) -> QueueSettings:
        with self._runs.reading():
            known = self._queues.of(publication.workspace)
        name = publication.queue
        if (settings := known.get(name)) is None:
            hint = did_you_mean(name[:80], known)
            raise refusal("unknown_queue", f"the configuration has no queue {name[:80]!r}{hint}")
        if settings.wildcard:
            raise refusal("unknown_queue", f"'{name}' can only be read: {settings.wildcard!r} has a wildcard")
        if size > (limit := settings.max_message_bytes):
            raise refusal("too_large", f"the data has {size:,} bytes, and max_message_bytes is {limit:,}")
        return settings

    async def _open(self, publication: Publication, settings: QueueSettings) -> Connection:
        with self._runs.reading():
            connection = Connection(settings, self._secrets.look_up(publication.workspace))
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
        with self._runs.reading():
            run = self._runs.find(context.run_id)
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
        answer = await self._http.send(request)
        if not 200 <= answer.status < 300:
            raise rejection(answer, self._commits.clock.now())


class Republisher(Sender):
    """Replays the dead letter of a `publish` whose run went on without it, and so cannot be retried."""

    kind = "publish"

    def __init__(self, storage: Storage, http: HttpClient, letters: StepLetters, skill: PublishSkill) -> None:
        self._runs, self._journal = storage.runs, storage.journal
        self._http, self._letters, self._skill = http, letters, skill

    def takes_over(self, step_letter: Delivery) -> bool:
        return step_letter.endpoint.startswith(ENDPOINT)

    async def send(self, delivery: Delivery, attempt: int) -> None:
        """The data is the journal's, because the letter's has its secrets masked."""
        if self._http.offline:
            raise refusal("unknown_queue", "this process reaches no broker")
        with self._runs.reading():
            run, step = self._letters.step_of(delivery)
            arguments = next(
                record.data
                for record, _, _ in self._journal.read(run.chain)
                if isinstance(record, EffectRequested) and record.step == step.number and record.data
            )
        publication = Publication(delivery.workspace, step.number, arguments["queue"], arguments.get("data"))
        await self._skill.publish(publication, msgspec.json.encode(publication.data), delivery.id)
