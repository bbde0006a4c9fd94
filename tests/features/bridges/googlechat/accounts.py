"""Google's side of the tokens: it signs those of events, and grants those of a service account."""

import json
import time
from datetime import UTC, datetime
from functools import cache

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from joserfc import jwt
from joserfc.jwk import RSAKey

CHAT, PROJECT = "chat@system.gserviceaccount.com", "1234567890"
ADD_ON = f"service-{PROJECT}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"
MAX_AGE_SECONDS = 600


@cache
def rsa_key(name):
    return RSAKey.generate_key(2048)


def certificate(name):
    key, subject = rsa_key(name).private_key, x509.Name.from_rfc4514_string(f"CN={name}")
    span = datetime(2020, 1, 1, tzinfo=UTC), datetime(2120, 1, 1, tzinfo=UTC)
    built = x509.CertificateBuilder(subject, subject, key.public_key(), 1, *span).sign(key, hashes.SHA256())
    return built.public_bytes(serialization.Encoding.PEM).decode()


class Accounts:
    def __init__(self, fake):
        self._fake, self._mode = fake, fake.settings.get("mode", "addon")
        self.signing_key, self.fetches, self.grants, self.is_down = "first", 0, 0, False
        self.key_id, self.access_token = "one", "access-token-1"

    def routes(self):
        own = f"/service_accounts/v1/metadata/x509/{CHAT}"
        path = own if self._mode == "project_number" else "/oauth2/v1/certs"
        return [web.get(path, self._certificates), web.post("/token", self._grant)]

    def key_file(self):
        key = {"private_key_id": self.key_id, "private_key": rsa_key("second").as_pem(private=True).decode()}
        return json.dumps(key | {"client_email": "bot@example.test", "token_uri": f"{self._fake.url}/other"})

    def token(self, *, signer=None, kid=None, mode=None, **changes):
        """A claim that is changed to None is left out. The SDK reads the real clock."""
        mode, now = mode or self._mode, int(time.time())
        claims = {"iss": CHAT, "aud": PROJECT}
        if mode != "project_number":
            claims = {"iss": "https://accounts.google.com", "aud": self._fake.webhook_url}
            claims |= {"email": ADD_ON if mode == "addon" else CHAT, "email_verified": True}
        claims |= {"iat": now, "exp": now + 3600} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        header = {"alg": "RS256", "kid": kid or self.signing_key}
        return jwt.encode(header, claims, rsa_key(signer or self.signing_key))

    async def _certificates(self, _):
        self.fetches += 1
        if self.is_down:
            return web.Response(status=503)
        headers = {"Cache-Control": f"public, max-age={MAX_AGE_SECONDS}, must-revalidate"}
        return web.json_response({self.signing_key: certificate(self.signing_key)}, headers=headers)

    async def _grant(self, request):
        self.grants += 1
        if self.is_down:
            return web.Response(status=502, text="<html>Bad gateway</html>")
        form = await request.post()
        token = jwt.decode(form["assertion"], rsa_key("second"))
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        assert token.claims["scope"] == "https://www.googleapis.com/auth/chat.bot"
        if self._fake.revoked or token.header["kid"] != self.key_id:
            return web.json_response(
                {"error": "invalid_grant", "error_description": "no such key"}, status=400
            )
        return web.json_response({"access_token": self.access_token, "expires_in": 3599})
