"""Slack: events come as JSON, and commands and interactions as forms."""

from collections.abc import Sequence
from typing import Any

from threadwork.net.inbound import bodies
from threadwork.net.inbound.requests import HookResponse, Request
from threadwork.net.inbound.scheme import (
    Scheme,
    require_fresh,
    require_match,
    required_header,
    signature,
    unwrapped,
)


class Slack(Scheme):
    def verify(self, request: Request, secrets: Sequence[str], now_ms: int) -> None:
        given = required_header(request, "X-Slack-Signature")
        timestamp = required_header(request, "X-Slack-Request-Timestamp")
        digests = (signature(secret.encode(), f"v0:{timestamp}:", request.body) for secret in secrets)
        require_match((f"v0={digest.hex()}" for digest in digests), [given])
        require_fresh(timestamp, now_ms)

    def probe(self, request: Request, secrets: Sequence[str]) -> HookResponse | None:
        """Slack's look at the certificate of a command's URL."""
        asks = b"&ssl_check=1&" in b"&%b&" % request.body and bodies.is_form(request.headers, request.body)
        return HookResponse(200) if asks else None

    def handshake(self, request: Request) -> HookResponse | None:
        if request.text_field("type") != "url_verification":
            return None
        return HookResponse(200, {"challenge": request.text_field("challenge")})

    def delivery_ids(self, request: Request) -> list[str]:
        payload = unwrapped(request)
        own = isinstance(payload, dict) and (payload.get("event_id") or payload.get("trigger_id"))
        return [str(own)] if own else super().delivery_ids(request)

    def payload(self, request: Request) -> Any:
        """Without `token`, the credential that Slack used before it signed, and still sends."""
        payload = unwrapped(request)
        if not isinstance(payload, dict):
            return payload
        return {name: value for name, value in payload.items() if name != "token"}

    def receipt(self, request: Request, json: dict[str, Any]) -> HookResponse:
        """A command or an interaction needs a 200, and would take a body for a reply to the person."""
        return HookResponse(200) if request.is_form else super().receipt(request, json)
