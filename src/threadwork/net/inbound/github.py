"""GitHub signs the body alone: no time, no delivery id and no event name."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from threadwork.net.inbound.requests import HookResponse, Request
from threadwork.net.inbound.scheme import Scheme, require_match, required_header, signature, unwrapped


class GitHub(Scheme):
    max_body_bytes = 25 * 1024 * 1024

    def verify(self, request: Request, secrets: Sequence[str], now_ms: int) -> None:
        given = required_header(request, "X-Hub-Signature-256")
        digests = (signature(secret.encode(), "", request.body) for secret in secrets)
        require_match((f"sha256={digest.hex()}" for digest in digests), [given])

    def handshake(self, request: Request) -> HookResponse | None:
        return (
            HookResponse(200, {"run_id": None}) if request.headers.get("x-github-event") == "ping" else None
        )

    def delivery_ids(self, request: Request) -> list[str]:
        """A replay under a new id would verify, so the body is an id too."""
        body = f"sha256:{sha256(request.decompressed).hexdigest()}"
        return [own, body] if (own := request.headers.get("x-github-delivery")) else [body]

    def payload(self, request: Request) -> Any:
        return unwrapped(request)
