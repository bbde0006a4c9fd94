"""Files on their way from a platform's storage, which its SDK would read into memory whole."""

from collections.abc import AsyncGenerator
from http import HTTPStatus

import aiohttp
from yarl import URL

from threadwork.features.bridges.platforms import base

TRANSFER_SECONDS = 900
TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=TRANSFER_SECONDS, sock_connect=20, sock_read=120)
_NOT_YET = (HTTPStatus.ACCEPTED, HTTPStatus.TOO_MANY_REQUESTS)


async def fetch(
    url: str | URL, token: str | None = None, *, proxy: str | None = None, may_be_a_page: bool = True
) -> AsyncGenerator[bytes]:
    """The token does not follow a redirect to another host. No error quotes the address."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        async with aiohttp.request(
            "GET", url, headers=headers, proxy=proxy, timeout=TRANSFER_TIMEOUT
        ) as response:
            if response.status != HTTPStatus.OK:
                passes = response.status in _NOT_YET or response.status >= HTTPStatus.INTERNAL_SERVER_ERROR
                raise (base.unreachable if passes else base.rejected)(f"its host answered {response.status}")
            if response.content_type == "text/html" and not may_be_a_page:
                raise base.rejected("its host answered with a sign-in page")
            async for chunk in response.content.iter_any():
                yield chunk
    except (aiohttp.ClientError, TimeoutError) as error:
        raise base.unreachable(f"the download failed ({type(error).__name__})") from None
