"""Of the fake: tokens in both directions, and the faults of a send."""

import json
from functools import cache
from itertools import count

from aiohttp import web
from features.bridges.fakes import Fake, until
from joserfc import jwt
from joserfc.jwk import RSAKey


@cache
def rsa_key(name):
    return RSAKey.generate_key(2048, {"kid": name})


def refusal(kind, message, **more):
    return kind(text=json.dumps({"error": {"message": message}}), content_type="application/json", **more)


class Issuer(Fake):
    claims = interval_ms = None

    def __init__(self, clock, settings):
        super().__init__(clock, settings)
        self.numbers, self.forms, self.last = count(1000), {}, None
        self.signing_key, self.key_fetches = "first", 0
        self.access_token, self._free_at = "access-token-1", {}

    def event(self, account, text):
        """A message at `home`, as the webhook gets it."""
        raise NotImplementedError

    def token(self, *, signer=None, kid=None, **claims):
        header = {"alg": "RS256", "kid": kid or self.signing_key}
        claims = self.claims | {"exp": self.clock.now() // 1000 + 3600} | claims
        return jwt.encode(header, claims, rsa_key(signer or self.signing_key))

    async def post(self, event, token):
        headers = {"Authorization": f"Bearer {token}"}
        async with self.http.post(self.webhook_url, json=event, headers=headers) as response:
            return response.status, await response.read()

    async def deliver(self, event):
        self.last = event
        status, body = await self.post(event, self.token())
        assert status == 200, body
        return json.loads(body or "null")

    async def forge(self, account, text):
        return (await self.post(self.event(account, text), self.token(signer="second")))[0]

    async def form_of(self, account):
        return await until(lambda: self.forms.get(account))

    def authorise(self, request):
        if self.revoked or request.headers.get("Authorization") != f"Bearer {self.access_token}":
            raise refusal(web.HTTPUnauthorized, "invalid credentials")

    def require(self, holds, description):
        if not holds:
            self.violations.append(description)
            raise refusal(web.HTTPBadRequest, description)

    def admit(self, request, conversation):
        fault, now = self.next_fault(), self.clock.now()
        if fault == "drop":
            request.transport.abort()
            raise web.HTTPInternalServerError
        if fault == "refuse":
            raise refusal(web.HTTPBadRequest, "bad syntax")
        self.require(now >= self._free_at.get(conversation, 0), f"too many messages to {conversation}")
        self._free_at[conversation] = now + (3000 if fault == "throttle" else self.interval_ms)
        if fault == "throttle":
            raise refusal(web.HTTPTooManyRequests, "slow down", headers={"Retry-After": "3"})

    def revise(self, message, seen):
        found = [each for each in self.posted if each.id == message]
        if not found:
            raise refusal(web.HTTPNotFound, "no such message")
        vars(found[0]).update(seen)
