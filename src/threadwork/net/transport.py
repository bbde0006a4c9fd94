"""The one seam between the engine and the network. A scenario puts its script here."""

from typing import Protocol

import msgspec

TIMEOUT_SECONDS = 10
MAX_ANSWER_BYTES = 1024 * 1024


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """As it leaves, with its secrets filled in. So it is never stored, and never printed."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes = b""
    timeout_seconds: float | None = TIMEOUT_SECONDS
    """None for a step, which its own `timeout` ends."""
    id: str = ""
    """The effect's or the delivery's. It is the same in every attempt."""
    attempt: int = 1
    step: str = ""
    """The id of the step that calls, as the workflow has it."""

    def __repr__(self) -> str:
        return f"Request({self.id!r})"


class Answer(msgspec.Struct, frozen=True):
    status: int
    headers: dict[str, str] = {}
    """With their names in lower case."""
    text: str = ""


class Transport(Protocol):
    async def send(self, request: Request) -> Answer:
        """Whatever its status. Raises `DeliveryError` if there is no answer."""

    async def close(self) -> None: ...
