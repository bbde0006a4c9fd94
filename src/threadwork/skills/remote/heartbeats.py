"""A worker's line to the server of one call: heartbeats go out, and answers come in."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from itertools import count

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from temporalio import activity

from threadwork.errors import StoreError
from threadwork.skills.remote.messages import Answer, Outcome, Question, Status
from threadwork.skills.remote.payloads import Parcels
from threadwork.skills.remote.sealing import unseal
from threadwork.skills.threads import call_soon

_BEATS_PER_TIMEOUT = 4
_PROGRESS_SECONDS = 0.25
_MAX_PROGRESS_CHARACTERS = 4000


class HeartbeatChannel:
    """Lives on the loop that talks to Temporal. Any thread may `ask` and `report`."""

    is_public = True

    def __init__(self, parcels: Parcels, run_id: str) -> None:
        self.loop = asyncio.get_running_loop()
        self.progress: str | None = None
        self.abandoned = False
        self._parcels, self._run_id = parcels, run_id
        self._key: X25519PrivateKey | None = None
        self._numbers = count(1)
        self._open: dict[int, tuple[Question, asyncio.Future[Outcome]]] = {}
        self._changed = asyncio.Event()
        self._progress_is_due = False
        self._ending: Outcome | None = None

    def ask(self, question: Question) -> Future[Outcome]:
        return asyncio.run_coroutine_threadsafe(self._ask(question), self.loop)

    def report(self, text: str) -> None:
        call_soon(self.loop, self._note, text[:_MAX_PROGRESS_CHARACTERS].encode(errors="replace").decode())

    async def _ask(self, question: Question) -> Outcome:
        if self._ending is not None:
            return self._ending
        self._key = self._key or X25519PrivateKey.generate()
        number, answered = next(self._numbers), self.loop.create_future()
        self._open[number] = question, answered
        self._changed.set()
        try:
            outcome: Outcome = await answered
            return outcome
        finally:
            del self._open[number]

    def receive(self, answer: Answer) -> None:
        if answer.number not in self._open:
            self._changed.set()
        elif self._key is not None and not (answered := self._open[answer.number][1]).done():
            answered.set_result(unseal(answer, self._key))

    def _note(self, text: str) -> None:
        self.progress = text
        if not self._progress_is_due:
            self._progress_is_due = True
            self.loop.call_later(_PROGRESS_SECONDS, self._changed.set)

    def fail_questions(self, reason: str) -> None:
        for _, answered in self._open.values():
            if not answered.done():
                answered.set_result(Outcome(error=reason))

    def hang_up(self) -> None:
        """No server follows the execution any more."""
        reason = "the call has ended"
        self._ending = Outcome(error=reason)
        self.fail_questions(reason)

    async def beat(self) -> None:
        """Until it is cancelled."""
        timeout = activity.info().heartbeat_timeout
        assert timeout is not None
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout.total_seconds() / _BEATS_PER_TIMEOUT):
                    await self._changed.wait()
            self._changed.clear()
            self._progress_is_due = False
            questions = {number: question for number, (question, _) in self._open.items()}
            public_key = self._key.public_key().public_bytes_raw() if self._key and questions else b""
            try:
                status = await self._parcels.pack(self._run_id, Status(self.progress, questions, public_key))
            except StoreError as error:
                self.fail_questions(str(error))
            else:
                activity.heartbeat(status)
