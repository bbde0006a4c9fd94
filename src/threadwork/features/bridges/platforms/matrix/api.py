"""Calls to the homeserver, and what its errors mean for a delivery."""

import re
from collections.abc import AsyncGenerator, Container
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
from yarl import URL

from threadwork.features.bridges.platforms import base
from threadwork.features.bridges.platforms.base import Context
from threadwork.features.bridges.platforms.outgoing import Upload
from threadwork.features.bridges.platforms.transfers import TRANSFER_TIMEOUT, fetch
from threadwork.net.failures import DeliveryError
from threadwork.net.retries import retry_after_ms

POLL_MS = 30_000
NOT_FOUND, FORBIDDEN = "M_NOT_FOUND", "M_FORBIDDEN"

_TIMEOUT = aiohttp.ClientTimeout(total=POLL_MS / 1000 + 30)
_REFUSED_ACCOUNT = ("M_CONSENT_NOT_GIVEN", "M_USER_DEACTIVATED", "M_USER_SUSPENDED")
_DEFAULT_PAUSE_MS = 5000
_MEDIA = re.compile(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", re.ASCII)


class Api:
    def __init__(self, context: Context) -> None:
        self._token, self._now = context.settings["access_token"], context.now
        if not re.fullmatch(r"[!-~]+", self._token):
            raise base.revoked("the access token holds a character that no token has")
        self._base = str(URL(str(context.api_url))).rstrip("/")
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {self._token}"}, timeout=_TIMEOUT
        )
        self._user = ""

    async def call(
        self, method: str, *path: str, body: object = None, unless: Container[str] = (), **query: str | int
    ) -> Any:
        """Returns None for the error codes in `unless`."""
        return await self._request(method, ("client", "v3", *path), unless, json=body, params=query)

    async def user(self) -> str:
        """The bot's id."""
        self._user = self._user or (await self.call("GET", "account", "whoami"))["user_id"]
        return self._user

    async def post(self, room: str, kind: str, transaction: str, content: dict[str, Any]) -> str:
        """Returns the event's id. A transaction that is repeated gives that of its first."""
        sent = await self.call("PUT", "rooms", room, "send", kind, transaction, body=content)
        return str(sent["event_id"])

    async def own_relations(self, room: str, event: str, kind: str) -> list[dict[str, Any]]:
        """The bot's events that relate so to this one, oldest first."""
        path, query, found = ("client", "v1", "rooms", room, "relations", event, kind), {"dir": "f"}, []
        while page := await self._request("GET", path, (NOT_FOUND,), params=query):
            found += [each for each in page["chunk"] if each["sender"] == await self.user()]
            if not page["chunk"] or "next_batch" not in page:
                break
            query["from"] = page["next_batch"]
        return found

    async def upload(self, file: Upload) -> str:
        """Returns its address."""
        limit = (await self._request("GET", ("client", "v1", "media", "config"))).get("m.upload.size")
        if limit is not None and file.size > limit:  # It would hang up, and say nothing.
            raise base.rejected(f"the homeserver takes files of at most {limit:,} bytes")
        stored = await self._request(
            "POST",
            ("media", "v3", "upload"),
            data=file.content,
            params={"filename": file.name},
            headers={"Content-Type": file.media_type},
            timeout=TRANSFER_TIMEOUT,
        )
        return str(stored["content_uri"])

    def download(self, address: str) -> AsyncGenerator[bytes]:
        """Always through the homeserver, since the sender chose the address."""
        if (media := _MEDIA.fullmatch(address)) is None:
            raise base.rejected("its address is not one of Matrix's")
        return fetch(self._url(("client", "v1", "media", "download", *media.groups())), self._token)

    async def close(self) -> None:
        await self._session.close()

    def _url(self, path: tuple[str, ...]) -> URL:
        return URL("/".join([self._base, "_matrix", *(quote(part, safe="") for part in path)]), encoded=True)

    async def _request(
        self, method: str, path: tuple[str, ...], unless: Container[str] = (), **options: Any
    ) -> Any:
        try:
            async with self._session.request(method, self._url(path), **options) as response:
                body = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise base.unreachable(f"no answer from the homeserver ({type(error).__name__})") from None
        try:
            answer = msgspec.json.decode(body)
        except msgspec.DecodeError:
            answer = None
        if response.status == HTTPStatus.OK and answer is not None:
            return answer
        error_body = answer if isinstance(answer, dict) else {}
        if error_body.get("errcode") in unless:
            return None
        raise self._failure(response, error_body)

    def _failure(self, response: aiohttp.ClientResponse, body: dict[str, Any]) -> DeliveryError:
        status, code = response.status, body.get("errcode")
        text = f"the homeserver answered {code}: {str(body.get('error'))[:300]}"
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            asked_ms = retry_after_ms(response.headers.get("Retry-After", ""), self._now())
            return base.throttled((asked_ms or body.get("retry_after_ms") or _DEFAULT_PAUSE_MS) / 1000)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return base.rejected("it is too large for the homeserver")
        if code is None:
            return base.unreachable(f"the answer ({status}) is not a Matrix homeserver's; see --api-url")
        if status == HTTPStatus.UNAUTHORIZED or code in _REFUSED_ACCOUNT:
            return base.revoked(text)
        return base.unreachable(text) if status >= HTTPStatus.INTERNAL_SERVER_ERROR else base.rejected(text)
