"""What a provider's file says: how it signs, what names a delivery, and which answers it needs."""

import hmac
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from threadwork.errors import UnauthenticatedError
from threadwork.net.inbound import bodies
from threadwork.net.inbound.requests import HookResponse, Request

TOLERANCE_SECONDS = 300
_MAX_TIMESTAMP_DIGITS = 16


class Scheme(ABC):
    max_body_bytes: ClassVar[int] = 100_000

    @abstractmethod
    def verify(self, request: Request, secrets: Sequence[str], now_ms: int) -> None:
        """Raises `UnauthenticatedError` unless one of the secrets fits. No message quotes the request."""

    def can_use(self, secret: str) -> bool:
        return True

    def probe(self, request: Request, secrets: Sequence[str]) -> HookResponse | None:
        """The answer to a handshake that need not be signed. It is asked for before `verify`."""
        return None

    def handshake(self, request: Request) -> HookResponse | None:
        """The answer to a verified request that is no delivery."""
        return None

    def delivery_ids(self, request: Request) -> list[str]:
        """A request is a duplicate if any of them was taken. With none, it is always new."""
        if bodies.is_cloud_event(request.headers):
            return [f"{request.text_field('source')} {request.text_field('id')}"]
        return [key] if (key := request.headers.get("idempotency-key")) else []

    def payload(self, request: Request) -> Any:
        return request.content

    def receipt(self, request: Request, json: dict[str, Any]) -> HookResponse:
        return HookResponse(202, json)


def required_header(request: Request, name: str) -> str:
    if not (value := request.headers.get(name.lower())):
        raise UnauthenticatedError(f"the header {name} is missing")
    return value


def signature(key: bytes, prefix: str, body: bytes) -> bytes:
    mac = hmac.new(key, prefix.encode("latin-1"), "sha256")
    mac.update(body)
    return mac.digest()


def require_match(expected: Iterable[str], given: Sequence[str]) -> None:
    offered = [each.encode() for each in given]
    if not any(hmac.compare_digest(ours.encode(), theirs) for ours in expected for theirs in offered):
        raise UnauthenticatedError("the signature does not match: the secret is another, or the body changed")


def require_fresh(timestamp: str, now_ms: int) -> None:
    """After the signature, so that this cause is given only where a clock or a replay is to blame."""
    if not (timestamp.isascii() and timestamp.isdigit() and len(timestamp) <= _MAX_TIMESTAMP_DIGITS):
        raise UnauthenticatedError("the signed timestamp is not a number of seconds")
    if abs(age := now_ms // 1000 - int(timestamp)) > TOLERANCE_SECONDS:
        side = "old" if age > 0 else "ahead"
        raise UnauthenticatedError(f"the signed timestamp is over {TOLERANCE_SECONDS // 60} minutes {side}")


def unwrapped(request: Request) -> Any:
    """In a form, GitHub and Slack put their JSON in the field `payload`."""
    if request.is_form and (text := request.text_field("payload")):
        return bodies.parse_json(text, "the form's payload")
    return request.content
