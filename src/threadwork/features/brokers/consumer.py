"""Reads each queue for as long as a server runs: pull, commit, and only then acknowledge.

It is connected only while there is somewhere for messages to go, so that it holds none back from others.
It hands back nothing that it has pulled, because brokers drop a message that is delivered too often.
Its pauses are in real time, as the broker's are.
"""

import asyncio
import random
import time
from contextlib import nullcontext, suppress
from functools import partial

from msgspec.structs import replace

from threadwork.core.retries import backoff_ms
from threadwork.errors import ConfigError, NotFoundError, StoreError, did_you_mean
from threadwork.features.brokers.adapters.base import MAX_BATCH, MAX_PUSHED_BATCH, Message
from threadwork.features.brokers.adapters.connection import BrokerError, Connection
from threadwork.features.brokers.intake import Intake
from threadwork.features.brokers.queues import Queues, State
from threadwork.runtime.commits import log
from threadwork.runtime.secrets import SecretStore
from threadwork.runtime.storage import Storage

PATROL_SECONDS = 10
_STOP_SECONDS = 3
LOOK_SECONDS = 0.2
LINGER_SECONDS = 10
"""How long a connection is kept while runs are backed up. Leaving a Kafka group disturbs all its members."""
FIRST_PAUSE_MS = 100
LONGEST_PAUSE_MS = 30_000
_FAILURES_BEFORE_TELLING = 3
_QUIET_SECONDS = 3600


class Consumer:
    def __init__(
        self, storage: Storage, secrets: SecretStore, intake: Intake, queues: Queues, name: str
    ) -> None:
        self._commits, self._reading, self._secrets = storage.commits, storage.runs.reading, secrets
        self._intake, self._queues, self._name, self._settings = intake, queues, name, queues.settings[name]
        self._workspace = queues.workspace_of(self._settings)
        self._shown: tuple[State, str | None] | None = None
        self._failures = 0
        self._quiet_until: dict[str, float] = {}
        self._stopping = self._has_read = False
        self._taking = asyncio.Lock()
        self.task = asyncio.create_task(self._commits.yielding(self._run()), name=f"queue {name}")

    async def stop(self) -> None:
        """A batch that is being committed is acknowledged first, or those without an id would be in doubt."""
        async with self._taking:
            self.abort()

    def abort(self) -> None:
        self._stopping = True  # A client may swallow the cancellation.
        self.task.cancel()

    async def _run(self) -> None:
        while not self._stopping:
            try:
                if self._room():
                    await self._read()
                else:
                    await asyncio.sleep(LOOK_SECONDS)
            except (BrokerError, StoreError) as error:
                await self._failed(str(error))
            except Exception:
                log.exception("the engine failed at reading the queue '%s'", self._name)
                await self._failed("the engine failed; the server's log says why")

    async def _read(self) -> None:
        with self._reading():
            connection = Connection(self._settings, self._secrets.look_up(self._workspace))
        try:
            await connection.open_to_read()
            if self._settings.is_pushed and not await self._become_reader():
                return
            if self._has_read and connection.is_afresh:
                self._report_loss(
                    "the broker has forgotten its reader, as after a restart without persistence,"
                    " and what it held is gone"
                )
            self._has_read = True
            room, more_waits = 0, False
            while not self._stopping and self._intake.runnable(self._workspace, self._name):
                if self._stands_by():
                    return
                # Counting costs a look at every live run, so it waits until the last count is used up.
                if not (room := room or await self._wait_for_room()):
                    return
                wanted = min(room, MAX_PUSHED_BATCH if self._settings.is_pushed else MAX_BATCH)
                # A stop waits for a pull that is likely to bring messages, and not for one that may idle.
                async with self._taking if more_waits else nullcontext():
                    messages = await connection.pull(wanted)
                    if lost := connection.take_loss():
                        self._report_loss(lost)
                    if messages and not self._stopping:
                        async with nullcontext() if more_waits else self._taking:
                            if not await self._settle(connection, messages):
                                return
                room, more_waits = max(room - len(messages), 0), len(messages) >= max(wanted, 2)
                self._failures = 0
                self._show("reading")
        finally:
            await connection.close()

    async def _become_reader(self) -> bool:
        job = partial(
            self._queues.record_alone, self._workspace, self._name, self._settings.kind, "reading", None
        )
        self._shown = None
        return await self._commits.submit(job, workspace=self._workspace)

    def _stands_by(self) -> bool:
        if not self._settings.is_pushed:
            return False
        with self._reading():
            return self._queues.is_read_elsewhere(self._workspace, self._name)

    async def _settle(self, connection: Connection, messages: list[Message]) -> bool:
        """False if they must stay with the broker."""
        if self._settings.is_pushed and messages[0].redelivered:
            # Or a server that dies after each commit would never free a place in the broker's queue.
            with self._reading():
                known = self._intake.count_taken(self._workspace, self._name, messages)
            await connection.acknowledge(messages[:known])
            messages = messages[known:]
        if is_stored := await self._store(messages):
            await connection.acknowledge(messages)
        return is_stored

    async def _store(self, messages: list[Message]) -> bool:
        """Keeps them for as long as the store fails."""
        while not self._stopping:
            try:
                return await self._take(messages)
            except StoreError as error:
                await self._failed(str(error))
            # A commit whose answer was lost may have been made.
            messages = [replace(each, redelivered=True) for each in messages]
        return False

    async def _take(self, messages: list[Message]) -> bool:
        """A message that the engine fails at becomes a dead letter, and holds up no other."""

        def take() -> bool:
            # Another server may have taken over since the pull, and been sent the same messages.
            if self._settings.is_pushed and self._queues.is_read_elsewhere(self._workspace, self._name):
                return False
            return self._intake.take(self._workspace, self._name, messages, self._settings.max_message_bytes)

        try:
            return await self._commits.submit(take, workspace=self._workspace)
        except StoreError:
            raise
        except Exception:
            if len(messages) > 1:
                taken = [await self._take([each]) for each in messages]
                return all(taken)
            if messages[0].fault:
                raise
            log.exception("the engine failed at a message of the queue '%s'", self._name)
            return await self._take(
                [replace(messages[0], fault="the engine failed; the server's log says why")]
            )

    def _room(self) -> int:
        """For how many more messages. If none, the queue's state says why."""
        if not (bindings := self._intake.runnable(self._workspace, self._name)) or self._stands_by():
            self._show("idle")
            return 0
        if not self._settings.readable:
            raise BrokerError("an SNS topic cannot be read; subscribe an SQS queue to it, and listen to that")
        with self._reading():
            room = self._settings.max_pending_runs - self._intake.pending_runs(bindings)
        if room <= 0:
            self._show("backed_up")
        return max(room, 0)

    async def _wait_for_room(self) -> int:
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                while not (room := self._room()):
                    await asyncio.sleep(LOOK_SECONDS)
                return room
        if self._settings.is_pushed and self._shown == ("backed_up", None):
            self._report_loss(
                f"it is not read while {self._settings.max_pending_runs:,} runs are pending, which is its"
                " max_pending_runs, and the broker keeps few messages or none"
            )
        return 0

    async def _failed(self, cause: str) -> None:
        if self._stopping:
            return
        self._failures += 1
        if self._failures == 1:
            log.warning("the queue '%s' cannot be read: %s; trying again", self._name, cause)
        self._show("broken", cause)
        if self._failures >= _FAILURES_BEFORE_TELLING:
            text = (
                f"The queue '{self._name}' cannot be read: {cause}."
                " The server keeps trying, and `threadwork queues` shows how it stands."
            )
            self._tell("broken", text)
        pause = backoff_ms(self._failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS) / 1000
        await asyncio.sleep(pause * random.uniform(0.8, 1))

    def _report_loss(self, cause: str) -> None:
        log.warning("the queue '%s' may have lost messages: %s", self._name, cause)
        self._tell("loss", f"The queue '{self._name}' may have lost messages: {cause}.")

    def _tell(self, subject: str, text: str) -> None:
        if time.monotonic() >= self._quiet_until.get(subject, 0):
            self._quiet_until[subject] = time.monotonic() + _QUIET_SECONDS
            self._commits.post(partial(self._intake.tell, self._workspace, self._name, text))

    def _show(self, state: State, cause: str | None = None) -> None:
        if self._shown != (state, cause):
            self._shown = state, cause
            record = self._queues.record_alone if self._settings.is_pushed else self._queues.record
            self._commits.post(
                partial(record, self._workspace, self._name, self._settings.kind, state, cause)
            )


class Consumers:
    def __init__(self, storage: Storage, secrets: SecretStore, intake: Intake, queues: Queues) -> None:
        self._storage, self._secrets, self._intake, self._queues = storage, secrets, intake, queues
        self._consumers: list[Consumer] = []
        self._patrol: asyncio.Task[None] | None = None

    def begin_reading(self) -> None:
        """Raises `ConfigError` for a queue whose workspace does not exist."""
        for name in self._queues.settings:
            try:
                self._consumers.append(
                    Consumer(self._storage, self._secrets, self._intake, self._queues, name)
                )
            except NotFoundError as error:
                raise ConfigError(f"queues.{name}.workspace: {error}") from None
        self._patrol = asyncio.create_task(self._storage.commits.yielding(self._look_for_unserved()))

    async def stop_reading(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                await asyncio.gather(*(consumer.stop() for consumer in self._consumers))
        if self._consumers:
            await asyncio.wait([consumer.task for consumer in self._consumers], timeout=_STOP_SECONDS)

    def abort(self) -> None:
        for consumer in self._consumers:
            consumer.abort()
        if self._patrol is not None:
            self._patrol.cancel()

    async def _look_for_unserved(self) -> None:
        """A workflow that listens to a queue which no server has would otherwise wait in silence."""
        told: set[tuple[str, str]] = set()
        while True:
            await asyncio.sleep(PATROL_SECONDS)
            with suppress(StoreError), self._storage.runs.reading():
                for workspace in self._intake.workspaces():
                    served = self._queues.served(workspace)
                    for queue in self._intake.listeners(workspace).keys() - served:
                        if (workspace, queue) not in told:
                            told.add((workspace, queue))
                            text = (
                                f"A workflow of yours listens to the queue '{queue}', which no server's"
                                f" configuration has{did_you_mean(queue, served) or '.'}"
                            )
                            self._storage.commits.post(partial(self._intake.tell, workspace, queue, text))
