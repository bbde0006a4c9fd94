"""Whether a request is from Google Chat, for this app.

The SDK's `verify_token` fetches the certificates anew for each request, and blocks. So they are kept here,
and the SDK checks the signature, the times and the audience against them.
"""

import asyncio
import re

import aiohttp
import msgspec
from google.auth import jwt
from google.auth.exceptions import GoogleAuthError

from threadwork.errors import UnauthenticatedError
from threadwork.features.bridges.platforms import base

_CHAT = "chat@system.gserviceaccount.com"
_GOOGLE = ("https://accounts.google.com", "accounts.google.com")
_SKEW_SECONDS = 60
_FETCH_TIMEOUT = aiohttp.ClientTimeout(total=10)
"""Chat waits 30 seconds for its answer."""
_LONGEST_LIFE_SECONDS = 3600
_REFETCH_MS = 10_000
"""Anyone can name an unknown key, and must not make us call Google each time."""


class Verifier:
    def __init__(self, context: base.Context) -> None:
        mode, project = context.settings["mode"], context.settings["project_number"]
        host, self._now = context.api_url or "https://www.googleapis.com", context.now
        self._is_self_signed = mode == "project_number"
        if self._is_self_signed:
            self._url, self._audiences = f"{host}/service_accounts/v1/metadata/x509/{_CHAT}", [project]
        else:  # Without an address the list is empty, and nothing matches. None would match anything.
            self._url, self._audiences = f"{host}/oauth2/v1/certs", [*filter(None, [context.webhook_url])]
        add_on = f"service-{project}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"
        self._sender = _CHAT if self._is_self_signed else add_on
        self._certificates: dict[str, str] = {}
        self._fresh_until_ms, self._tried_ms, self._fetching = 0, 0, asyncio.Lock()

    async def verify(self, authorization: str) -> None:
        scheme, _, token = authorization.partition(" ")
        try:
            if scheme.lower() == "bearer":
                header = jwt.decode_header(token)  # type: ignore[no-untyped-call]
                certificate = await self._certificate(header["kid"])
                claims = jwt.decode(  # type: ignore[no-untyped-call]
                    token, certificate, audience=self._audiences, clock_skew_in_seconds=_SKEW_SECONDS
                )
                if self._signer(claims) == self._sender:
                    return
        except (GoogleAuthError, ValueError, LookupError, TypeError, RecursionError):
            pass
        raise UnauthenticatedError("the token is missing or wrong")

    def _signer(self, claims: dict[str, object]) -> object:
        """Google gives anyone an ID token for any audience, so there the account decides."""
        if self._is_self_signed:
            return claims["iss"]
        return claims["email"] if claims["iss"] in _GOOGLE and claims["email_verified"] is True else None

    async def _certificate(self, name: str) -> str:
        if name not in self._certificates or self._now() >= self._fresh_until_ms:
            async with self._fetching:
                if abs(self._now() - self._tried_ms) >= _REFETCH_MS:
                    await self._fetch()
            if self._now() >= self._fresh_until_ms:
                raise base.unreachable("Google's certificates cannot be fetched")
        return self._certificates[name]

    async def _fetch(self) -> None:
        try:
            async with aiohttp.request("GET", self._url, timeout=_FETCH_TIMEOUT) as response:
                response.raise_for_status()
                self._certificates = msgspec.json.decode(await response.read(), type=dict[str, str])
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
            return
        finally:
            self._tried_ms = self._now()
        stated = re.search(r"max-age=(\d{1,9})", response.headers.get("Cache-Control", ""))
        seconds = min(int(stated[1]), _LONGEST_LIFE_SECONDS) if stated else _LONGEST_LIFE_SECONDS
        self._fresh_until_ms = self._tried_ms + max(seconds * 1000, _REFETCH_MS)
