"""The `Context` that a skill is given on a worker. All that it knows, it asks of the server."""

import asyncio
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any

import msgspec

from threadwork.schemas.json_values import to_json
from threadwork.skills.base import CallRecord, Context, Report, SkillError
from threadwork.skills.masking import Mask
from threadwork.skills.remote.heartbeats import HeartbeatChannel
from threadwork.skills.remote.messages import Outcome, Question, Request, Topic
from threadwork.skills.secrets import Secrets
from threadwork.skills.threads import call_soon

Read = tuple[Topic, str | None]
"""A question whose answer holds for the whole call."""

PATIENCE_SECONDS = 20
"""For a question that holds up every async skill. It outlasts the takeover of a dead server's calls."""
_MAX_PROGRESS_CHARACTERS = 4000
_RECALL: Read = ("recall", None)


class Asking(CallRecord):
    """Is made on the skills' event loop, and used there and from their threads."""

    def __init__(self, line: HeartbeatChannel) -> None:
        self.secrets = Secrets(lambda name: self.read("secret", name))
        self.reads: set[Read] = set()
        self.gave_up = False
        """No server answered in time, which is no fault of the skill's."""
        self._line, self._loop_thread = line, threading.get_ident()
        self._known: dict[Read, Outcome] = {}

    def context(self, request: Request) -> Context:
        return Context(
            effect_id=request.effect_id,
            attempt=request.attempt,
            idempotency_key=request.idempotency_key,
            run_id=request.run_id,
            input=_Input(self),
            upstream=_Upstream(self),
            secrets=self.secrets.get,
            report=self._report,
            record=self,
            mask=self.secrets.mask,
        )

    async def read_mask(self) -> Mask:
        return Mask(await self._have("mask", None))

    async def read_ahead(self, reads: Iterable[Read]) -> None:
        """`Context` reads without `await`, and so would hold up every async skill while it waits."""
        asked = {read: asyncio.wrap_future(self._ask(*read)) for read in reads}
        self._known.update(zip(asked, await asyncio.gather(*asked.values()), strict=True))

    def read(self, topic: Topic, argument: str | None = None) -> Any:
        read = topic, argument
        self.reads.add(read)
        if read not in self._known:
            self._known[read] = self._ask_blocking(*read)
        return self._known[read].unwrap()

    @property
    def abandoned(self) -> bool:
        return self._line.abandoned

    def recall(self) -> Any:
        return to_json(self.read(*_RECALL))

    async def remember(self, value: Any) -> None:
        memory = to_json(value, "memory")
        await self._have("remember", memory)
        self._known[_RECALL] = Outcome(memory)

    def tokens_left(self) -> int | None:
        left: int | None = self._ask_blocking("tokens_left", None).unwrap()
        return left

    async def reserve_tokens(self, most: int) -> int:
        return int(await self._have("reserve_tokens", most))

    async def spend_tokens(self, input: int, output: int) -> None:
        await self._have("spend_tokens", (input, output))

    async def open_callback(self) -> str:
        return str(await self._have("open_callback", None))

    async def next_report(self, token: str) -> Report:
        # The token would let a reader of Temporal answer the step. The server knows it.
        return msgspec.convert(await self._have("next_report", None), Report)

    def _report(self, text: str) -> None:
        text = self.secrets.scrub(text)[:_MAX_PROGRESS_CHARACTERS]
        call_soon(self._line.loop, self._line.report, text.encode(errors="replace").decode())

    def _ask(self, topic: Topic, argument: Any) -> Future[Outcome]:
        return asyncio.run_coroutine_threadsafe(self._line.ask(Question(topic, argument)), self._line.loop)

    async def _have(self, topic: Topic, argument: Any) -> Any:
        return (await asyncio.wrap_future(self._ask(topic, argument))).unwrap()

    def _ask_blocking(self, topic: Topic, argument: Any) -> Outcome:
        asked = self._ask(topic, argument)
        try:
            return asked.result(PATIENCE_SECONDS if threading.get_ident() == self._loop_thread else None)
        except TimeoutError:
            asked.cancel()
            self.gave_up = True
            raise SkillError("no server answered the worker") from None


class _Input(Mapping[str, Any]):
    def __init__(self, asking: Asking) -> None:
        self._asking = asking

    def __getitem__(self, key: str) -> Any:
        return self._asking.read("input")[key]

    def __iter__(self) -> Iterator[str]:
        yield from self._asking.read("input")

    def __len__(self) -> int:
        return len(self._asking.read("input"))


class _Upstream(Mapping[str, Any]):
    def __init__(self, asking: Asking) -> None:
        self._asking = asking

    def __getitem__(self, step: str) -> Any:
        if not (isinstance(step, str) and (found := self._asking.read("upstream", step))):
            raise KeyError(step)
        return found[0]

    def __iter__(self) -> Iterator[str]:
        yield from self._asking.read("upstream_names")

    def __len__(self) -> int:
        return len(self._asking.read("upstream_names"))
