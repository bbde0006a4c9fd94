"""A client of Temporal that waits out an outage. Every request made through it can safely be repeated."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from temporalio.client import Client
from temporalio.service import RetryConfig, RPCError, TLSConfig
from temporalio.service import RPCStatusCode as Code

from threadwork.errors import ConfigError
from threadwork.skills.base import PermanentError, SkillError
from threadwork.skills.temporal.address import TemporalAddress

T = TypeVar("T")

_PAUSE_SECONDS = 0.5
_PASSING = {
    Code.ABORTED, Code.CANCELLED, Code.DEADLINE_EXCEEDED, Code.INTERNAL, Code.RESOURCE_EXHAUSTED,
    Code.UNAVAILABLE, Code.UNKNOWN,
}  # fmt: skip
_NO_ANSWER = {Code.CANCELLED, Code.DEADLINE_EXCEEDED}
"""How a long poll may end when nothing has happened."""


class RefusedError(SkillError):
    """Temporal answered a request with an error that waiting would not fix."""

    def __init__(self, address: TemporalAddress, error: RPCError, *, may_have_arrived: bool) -> None:
        message = f"Temporal at {address.target} refused: {error.message}"
        super().__init__(message, delivery="unknown" if may_have_arrived else "unsent")
        self.not_found = error.status == Code.NOT_FOUND


def _ignore(text: str) -> None:
    pass


class Connection:
    def __init__(self, address: TemporalAddress) -> None:
        self.address = address
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def request(
        self,
        send: Callable[[Client], Awaitable[T]],
        tell: Callable[[str], None] = _ignore,
        *,
        first: bool = False,
    ) -> T:
        """`tell` hears of an outage and of its end. `first` is the request that would start the work."""
        is_down = False
        while True:
            try:
                answer = await send(await self.client())
            except RPCError as error:
                if error.status not in _PASSING:
                    raise RefusedError(self.address, error, may_have_arrived=not first) from None
                first, trouble = False, None if error.status in _NO_ANSWER else error.message
            except ConfigError as error:
                raise PermanentError(str(error)) from None
            except ConnectionError as error:
                trouble = str(error)
            except asyncio.CancelledError as error:
                # The library raises this for a long poll that the other side gave up.
                if not isinstance(error.__cause__, RPCError):
                    raise
                trouble = None
            else:
                if is_down:
                    tell(f"Temporal at {self.address.target} answers again")
                return answer
            if trouble is not None and not is_down:
                is_down = True
                tell(f"waiting for Temporal at {self.address.target}: {trouble[:200]}")
            await asyncio.sleep(_PAUSE_SECONDS)

    async def client(self) -> Client:
        """Raises `ConnectionError`, or `ConfigError` for a file that cannot be read."""
        async with self._connecting:
            if self._client is None:
                address = self.address
                tls = address.tls and TLSConfig(
                    server_root_ca_cert=_read(address.authority),
                    client_cert=_read(address.certificate),
                    client_private_key=_read(address.key),
                )
                try:
                    self._client = await Client.connect(
                        address.target,
                        namespace=address.namespace,
                        api_key=address.api_key,
                        tls=tls,
                        retry_config=RetryConfig(max_retries=2),
                    )
                except RuntimeError as error:
                    raise ConnectionError(_cause(str(error))) from None
            return self._client


def _cause(text: str) -> str:
    """The library's message is a dump of nested errors. The innermost has the last quoted text."""
    return text.split('"')[-2] if text.count('"') >= 2 else text


def _read(path: Path | None) -> bytes | None:
    try:
        return None if path is None else path.read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
