"""HTTP behind the egress guard.

The guard sits in the connector's resolver. So the addresses that it checked are those that are dialled, and
a name cannot point elsewhere in between.
"""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from functools import partial
from ipaddress import ip_address

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from threadwork.net.content import decode_loosely
from threadwork.net.failures import DeliveryError, refusal
from threadwork.net.guard import Guard
from threadwork.net.transport import MAX_ANSWER_BYTES, Answer, Request

Resolve = Callable[[str], Awaitable[list[str]]]

_KEEP_ALIVE_SECONDS = 4
"""Many servers close an idle connection after five, and a request sent as they do may or may not arrive."""


async def _resolve_by_system(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(each[4][0]) for each in found]


class Network:
    def __init__(self, guard: Guard, resolve: Resolve = _resolve_by_system) -> None:
        self._guard, self._resolve = guard, resolve
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._look_ups: dict[str, asyncio.Future[list[str]]] = {}

    async def send(self, request: Request) -> Answer:
        url = self._checked(request.url)
        try:
            async with (
                asyncio.timeout(request.timeout_seconds),
                self._session(secure=url.scheme == "https").request(
                    request.method,
                    url,
                    headers=request.headers,
                    data=request.body or None,
                    allow_redirects=False,
                ) as response,
            ):
                return await _read(response)
        except TimeoutError:
            message = f"no answer within {request.timeout_seconds} s"
            raise DeliveryError("timed_out", message, reach="unknown") from None
        except aiohttp.ClientError as error:
            raise _failure(error) from None

    async def close(self) -> None:
        for look_up in self._look_ups.values():
            look_up.cancel()
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _look_up(self, host: str) -> list[str]:
        """One at a time for a name. Each holds a thread, and a name server that hangs would get them all."""
        if (look_up := self._look_ups.get(host)) is None:
            look_up = self._look_ups[host] = asyncio.ensure_future(self._resolve(host))
            look_up.add_done_callback(partial(self._looked_up, host))
        return await asyncio.shield(look_up)

    def _looked_up(self, host: str, look_up: asyncio.Future[list[str]]) -> None:
        del self._look_ups[host]
        if not look_up.cancelled():
            look_up.exception()  # Its callers may all have gone, and asyncio logs an error that nobody read.

    def _checked(self, text: str) -> URL:
        """aiohttp asks no resolver about a host that is written as an address."""
        url = URL(text, encoded=True)
        host = url.raw_host or ""
        if url.scheme not in ("http", "https") or not host or url.port is None:
            raise refusal("invalid_url", "a URL begins with https:// and a host")
        if ":" in host or host.replace(".", "").isdigit():
            try:
                self._guard.check(host, url.port, host, secure=url.scheme == "https")
            except ValueError:
                raise refusal("invalid_url", f"{host} is not an address in its standard form") from None
        return url

    def _session(self, *, secure: bool) -> aiohttp.ClientSession:
        if secure not in self._sessions:
            connector = aiohttp.TCPConnector(
                resolver=_GuardedResolver(self._guard, self._look_up, secure),
                use_dns_cache=False,
                limit=0,  # A shared limit would let one slow endpoint hold up the others.
                keepalive_timeout=_KEEP_ALIVE_SECONDS,
            )
            self._sessions[secure] = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"user-agent": "threadwork"},
                timeout=aiohttp.ClientTimeout(),
                trust_env=False,
                middlewares=[_send_once],
            )
        return self._sessions[secure]


class _GuardedResolver(AbstractResolver):
    def __init__(self, guard: Guard, resolve: Resolve, secure: bool) -> None:
        self._guard, self._resolve, self._secure = guard, resolve, secure

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        """Only the addresses that pass. `localhost` is also ::1 where just 127.0.0.1 is allowed."""
        passed, refusals = [], []
        for address in await self._resolve(host):
            try:
                self._guard.check(host, port, address, secure=self._secure)
            except DeliveryError as error:
                refusals.append(error)
                continue
            family = socket.AF_INET if ip_address(address).version == 4 else socket.AF_INET6
            flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
            passed.append(
                ResolveResult(hostname=host, host=address, port=port, family=family, proto=0, flags=flags)
            )
        if not passed:
            raise refusals[0] if refusals else OSError("the name has no address")
        return passed

    async def close(self) -> None:
        """It holds nothing."""


async def _send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """On its own errors, aiohttp would send a PUT or a DELETE again, which `repeatable: false` forbids."""
    try:
        return await send(request)
    except aiohttp.ClientError as error:
        raise _failure(error) from None


async def _read(response: aiohttp.ClientResponse) -> Answer:
    body = bytearray()
    async for chunk in response.content.iter_chunked(64 * 1024):
        body += chunk
        if len(body) > MAX_ANSWER_BYTES:
            message = f"answered {response.status} with more than {MAX_ANSWER_BYTES >> 20} MiB"
            raise DeliveryError(
                "answer_too_large",
                message,
                reach="answered",
                permanent=response.status < 500 and response.status != 429,
                status=response.status,
            )
    headers: dict[str, str] = {}
    for raw_name, raw_value in response.raw_headers:
        name, value = raw_name.decode(errors="replace").lower(), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return Answer(response.status, headers, decode_loosely(body, headers.get("content-type")))


def _failure(error: aiohttp.ClientError) -> DeliveryError:
    """aiohttp's own messages quote the URL or a part of the answer, and either may hold a secret."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = getattr(error.certificate_error, "verify_message", "it is not valid")
        return DeliveryError("unreachable", f"its certificate was refused: {cause}", reach="unsent")
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return DeliveryError("unreachable", "its name cannot be resolved", reach="unsent")
    if isinstance(error, aiohttp.ClientSSLError):
        return DeliveryError("unreachable", "the TLS handshake failed", reach="unsent")
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = f": {os.strerror(error.errno)}" if error.errno else ""
        return DeliveryError("unreachable", f"cannot connect{cause}", reach="unsent")
    return DeliveryError("answer_lost", f"no whole answer came ({type(error).__name__})", reach="unknown")
