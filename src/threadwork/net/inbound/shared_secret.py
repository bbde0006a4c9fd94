"""A hook with no `verify` key: the secret itself, as buzz takes it, or else a Standard Webhooks signature."""

import hmac
from collections.abc import Sequence
from hashlib import sha256
from urllib.parse import unquote_to_bytes

from threadwork.errors import UnauthenticatedError
from threadwork.net.inbound.requests import Request
from threadwork.net.inbound.standard import Standard


class SharedSecret(Standard):
    def verify(self, request: Request, secrets: Sequence[str], now_ms: int) -> None:
        if given := _given(request):
            # Digests are compared, so that not even the secret's length shows in the time.
            theirs = sha256(given).digest()
            if not any(hmac.compare_digest(sha256(ours.encode()).digest(), theirs) for ours in secrets):
                raise UnauthenticatedError("the secret does not match")
        elif "webhook-signature" in request.headers:
            super().verify(request, secrets, now_ms)
        else:
            raise UnauthenticatedError(
                "send the secret in the header X-Webhook-Secret, or sign the request with Standard Webhooks"
            )

    def can_use(self, secret: str) -> bool:
        return True


def _given(request: Request) -> bytes:
    """A `+` in the query stays one, as it does in a base64 secret that was pasted there."""
    if header := request.headers.get("x-webhook-secret"):
        return header.encode("latin-1")
    pairs = (pair.partition(b"=") for pair in request.query.split(b"&"))
    return next((unquote_to_bytes(value) for name, _, value in pairs if name == b"secret"), b"")
