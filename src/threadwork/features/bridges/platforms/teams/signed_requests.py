"""Webhooks that bear a JSON Web Token, signed with one of the keys that the platform publishes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from joserfc import jws, jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from threadwork.errors import InvalidError, UnauthenticatedError
from threadwork.features.bridges.platforms import base
from threadwork.schemas.bridges import WebRequest

_SKEW_SECONDS = 300
_KEYS_LIFE_MS = 3_600_000
_REFETCH_MS = 10_000
"""Anyone can name an unknown key, and must not make us call the platform each time."""
_REGISTRY = jws.JWSRegistry(algorithms=["RS256"], strict_check_header=False)


class Verifier:
    def __init__(
        self,
        keys: Callable[[], Awaitable[dict[str, Any]]],
        issuer: str,
        audience: str,
        now: Callable[[], int],
    ) -> None:
        self._published, self._issuer, self._audience, self._now = keys, issuer, audience, now
        self._keys: dict[str, Any] = {}
        self._fetched_ms, self._tried_ms, self._fetching = 0, 0, asyncio.Lock()

    async def claims(self, request: WebRequest) -> dict[str, Any]:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        expected = jwt.JWTClaimsRegistry(
            now=self._now() // 1000,
            leeway=_SKEW_SECONDS,
            iss={"essential": True, "value": self._issuer},
            aud={"essential": True, "value": self._audience},
            exp={"essential": True},
        )
        try:
            if scheme.lower() != "bearer":
                raise ValueError(scheme)
            key = await self._key(jws.extract_compact(token.encode(), registry=_REGISTRY).headers()["kid"])
            claims = jwt.decode(token, key, registry=_REGISTRY).claims
            expected.validate(claims)
        except (JoseError, ValueError, LookupError, TypeError, RecursionError):
            raise UnauthenticatedError("the token is missing or wrong") from None
        return claims

    async def _key(self, name: str) -> RSAKey:
        if name not in self._keys or self._is_stale():
            async with self._fetching:
                if self._now() - self._tried_ms >= _REFETCH_MS:
                    self._tried_ms = self._now()
                    if keys := (await self._published()).get("keys"):
                        self._keys, self._fetched_ms = {each["kid"]: each for each in keys}, self._now()
            if self._is_stale():
                raise base.unreachable("the platform's signing keys cannot be fetched")
        return RSAKey.import_key({part: self._keys[name][part] for part in ("kty", "n", "e")})

    def _is_stale(self) -> bool:
        return self._now() - self._fetched_ms >= _KEYS_LIFE_MS


def event_in(request: WebRequest) -> dict[str, Any]:
    try:
        return msgspec.json.decode(request.body, type=dict[str, Any])
    except (ValueError, RecursionError):
        raise InvalidError("the body is not an event") from None
