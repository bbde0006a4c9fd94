"""Posts JSON, over connections that are kept between calls."""

import os

import aiohttp

from threadwork.errors import InvalidError
from threadwork.net.content import encode
from threadwork.schemas.json_values import MAX_BYTES
from threadwork.skills.base import PermanentError, SkillError
from threadwork.skills.endpoints import HttpAddress, HttpResponse

_CONNECT_SECONDS = 30


class Poster:
    def __init__(self) -> None:
        # The step's timeout and the skill's capacity are the limits. A cookie would pass between runs.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post(self, address: HttpAddress, text: str, headers: dict[str, str]) -> HttpResponse:
        """Follows no redirect, which would hand the headers to another service.

        aiohttp's own messages quote the URL, so none is passed on.
        """
        taken = {name.lower() for name, _ in address.headers}
        sent = {name: value for name, value in headers.items() if name.lower() not in taken}
        sent |= dict(address.headers)
        content_type = next((value for name, value in sent.items() if name.lower() == "content-type"), None)
        try:
            body = encode(text, content_type)
        except InvalidError as error:
            raise PermanentError(str(error)) from None
        try:
            async with self._session.post(
                address.url, data=body, headers=sent, allow_redirects=False
            ) as response:
                received = bytearray()
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > MAX_BYTES:
                        raise PermanentError(f"the answer is larger than {MAX_BYTES >> 20} MiB")
                return HttpResponse(
                    response.status,
                    received,
                    response.headers.get("Retry-After"),
                    response.headers.get("Content-Type"),
                )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise SkillError(f"cannot connect to the service: {_why(error)}", delivery="unsent") from None
        except aiohttp.ClientError as error:
            if isinstance(error, aiohttp.InvalidURL):
                raise PermanentError("url is not a valid URL") from None
            message = f"the connection broke before the answer was whole ({type(error).__name__})"
            raise SkillError(message, delivery="unknown") from None

    async def close(self) -> None:
        await self._session.close()


def _why(error: OSError) -> str:
    match error:
        case aiohttp.ClientConnectorDNSError():
            return "its name was not found"
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
    return os.strerror(error.errno) if error.errno else "it does not answer"
