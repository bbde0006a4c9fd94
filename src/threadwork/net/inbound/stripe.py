"""Stripe. Its secrets begin as those of Standard Webhooks do, and are used as text."""

from collections.abc import Sequence

from threadwork.net.inbound.requests import Request
from threadwork.net.inbound.scheme import Scheme, require_fresh, require_match, required_header, signature


class Stripe(Scheme):
    def verify(self, request: Request, secrets: Sequence[str], now_ms: int) -> None:
        parts = [
            part.strip().partition("=") for part in required_header(request, "Stripe-Signature").split(",")
        ]
        timestamp = next((value for name, _, value in parts if name == "t"), "")
        require_match(
            (signature(secret.encode(), f"{timestamp}.", request.body).hex() for secret in secrets),
            [value for name, _, value in parts if name == "v1"],
        )
        require_fresh(timestamp, now_ms)

    def delivery_ids(self, request: Request) -> list[str]:
        return [own] if (own := request.text_field("id")) else super().delivery_ids(request)
