"""What a bridge does, and what the runtime hands it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol, TypeVar

import msgspec

from threadwork.features.bridges.platforms.inbound import Attachment, Inbound
from threadwork.features.bridges.platforms.outgoing import (
    Envelope,
    Outgoing,
    Partial,
    Response,
    Status,
    Upload,
)
from threadwork.net.failures import DeliveryError
from threadwork.schemas.bridges import Conversation, Finding, Ref, WebRequest, WebResponse

T = TypeVar("T")

REJECTED = "rejected"
THROTTLED = "throttled"
REVOKED = "revoked"
QUOTA_SPENT = "quota_spent"
WINDOW_CLOSED = "window_closed"
LOOKBACK_MS = 29 * 86_400_000
"""How far back history is read. It is less than the time for which an event counts once."""


class Context(msgspec.Struct, frozen=True):
    settings: Mapping[str, str]
    """With the secrets' values, and the defaults."""
    webhook_url: str | None
    """None if the server's public address was not given."""
    api_url: str | None
    """Takes the place of the platform's own address."""
    now: Callable[[], int]


class Inbox(Protocol):
    async def receive(self, event: Inbound) -> Response:
        """Returns once the event and what it caused are on disk: acknowledge then. A repeat does nothing.

        It waits for no download. A message with files is stored, and takes effect once they are fetched.
        """

    def connected(self) -> None:
        """The socket is open, and the platform took the credentials."""

    async def heard(self, conversation: Conversation, at_ms: int) -> None:
        """With a window: it opened then, by the platform's clock. Call it before `receive`.

        With a history: all that was said until then has been received.
        """

    def gaps(self) -> dict[Conversation, int]:
        """With a history: each linked conversation, and since when something may have been missed there."""

    def linked_ms(self, conversation: Conversation) -> int:
        """With a history: nothing from before then is to be read from it."""

    async def caught_up(self, at_ms: int) -> None:
        """With one history for all conversations: all that was said anywhere until then has been received."""

    def gap(self, conversation: Conversation) -> int:
        """With `caught_up`: since when something may have been missed there, linked or not."""

    async def moved(self, old: Conversation, new: Conversation) -> None:
        """The platform has given a conversation another id."""

    async def settled(self, key: str, error: DeliveryError | None) -> None:
        """With `receipts`: the message with this `Envelope.key` has arrived, or never will."""


class Bridge(ABC):
    """One bot on one platform. It keeps nothing that a restart may not lose, and never tries a send again.

    A call to the platform ends by itself, and fails with `DeliveryError`. Secrets are scrubbed from its text.
    """

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    async def send(self, message: Outgoing, envelope: Envelope) -> Ref:
        """The text fits the limit. Nothing in it may ping but a span with `mention`."""

    @abstractmethod
    async def check(self) -> list[Finding]:
        """Tries the credentials, and names each scope or option that is missing."""

    @abstractmethod
    async def close(self) -> None: ...

    async def webhook(self, request: WebRequest, inbox: Inbox) -> WebResponse:
        """Verifies first, or raises `UnauthenticatedError`. Raises `InvalidError` for what it cannot read."""
        return WebResponse(404)

    async def listen(self, inbox: Inbox) -> None:  # noqa: B027
        """Runs in one process at a time. It is called again if it raises, and not if it returns."""

    async def edit(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        """It posts nothing. The runtime does, if this is `rejected`."""
        raise AssertionError("this bridge declares no edits")

    async def delete(self, conversation: Conversation, target: Ref) -> None:
        """With `edits`. A message of the bot's."""
        raise AssertionError("this bridge declares no edits")

    async def retract(self, target: Ref, notice: Outgoing, envelope: Envelope) -> None:
        """With `edits`. What it said can then no longer be read."""
        await self.edit(target, notice, envelope)

    async def begin_answer(self, heading: Partial, envelope: Envelope) -> Ref:
        """With `edits`. The message in which an answer will grow. A platform that streams has its own."""
        return await self.send(heading.message, envelope)

    async def extend_answer(self, target: Ref, answer: Partial, envelope: Envelope) -> None:
        await self.edit(target, answer.message, envelope)

    async def end_answer(self, target: Ref, message: Outgoing, envelope: Envelope) -> None:
        """Whatever it showed, and whichever process began it, it then shows this."""
        await self.edit(target, message, envelope)

    async def send_file(self, file: Upload, envelope: Envelope) -> Ref:
        """With `max_file_bytes`."""
        raise AssertionError("this bridge declares no files")

    async def delete_file(self, conversation: Conversation, target: Ref) -> None:
        """What `send_file` has returned, or the message that named a file in its place."""
        await self.delete(conversation, target)

    def download(self, file: Attachment) -> AsyncGenerator[bytes]:
        """The bytes of a file that this bridge has reported. See `transfers.fetch`."""
        raise AssertionError("this bridge reports no files")

    async def react(self, conversation: Conversation, target: Ref, emoji: str) -> None:
        raise AssertionError("this bridge declares no reactions")

    async def show_status(self, conversation: Conversation, thread: Ref, status: Status) -> None:
        raise AssertionError("this bridge declares no status")


def revoked(message: str) -> DeliveryError:
    """The credentials do not hold. The admins are told, and messages wait for new ones."""
    return DeliveryError(REVOKED, message, reach="answered")


def quota_spent(message: str) -> DeliveryError:
    """A short wait does not fix it. The admins are told, and messages wait for more."""
    return DeliveryError(QUOTA_SPENT, message, reach="answered")


def throttled(seconds: float) -> DeliveryError:
    message = "the platform asked to slow down"
    return DeliveryError(THROTTLED, message, reach="answered", retry_after_ms=round(seconds * 1000))


async def past_throttling(call: Callable[[], Awaitable[T]]) -> T:
    """For one of many reads, which would never all pass if each throttling began them anew."""
    while True:
        try:
            return await call()
        except DeliveryError as error:
            if error.reason != THROTTLED:
                raise
            await asyncio.sleep(error.retry_after_ms / 1000)


def unreachable(message: str) -> DeliveryError:
    """A lost connection, a timeout, or a fault of the platform's. It is tried again."""
    return DeliveryError("unreachable", message, reach="unknown")


def window_closed() -> DeliveryError:
    """The message goes again, with `outside_window`."""
    return DeliveryError(
        WINDOW_CLOSED, "the platform takes only a template", reach="answered", permanent=True
    )


def rejected(message: str) -> DeliveryError:
    """The platform will never take this. Plainer forms are tried, and then it becomes a dead letter."""
    return DeliveryError(REJECTED, message, reach="answered", permanent=True)


class GoneError(DeliveryError):
    """The message or file to be changed was deleted there. It is a kind of `rejected`."""

    def __init__(self, message: str = "it was deleted on the platform") -> None:
        super().__init__(REJECTED, message, reach="answered", permanent=True)


@contextmanager
def unless_rejected() -> Iterator[None]:
    try:
        yield
    except DeliveryError as error:
        if error.reason != REJECTED:
            raise
