"""Short-lived keys for the asymmetric scheme of Standard Webhooks: Ed25519, as `v2a`.

Each is derived from the workspace's key file and its period. So every process signs with the same one, with
nothing to store or to agree on, and a key that leaks tells nothing of the next.
"""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from threadwork.store.sealing import Sealer

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

GRACE_MS = 5 * 60_000
"""How long a key outlasts its period: the age up to which receivers accept a timestamp."""


class PublicKey(NamedTuple):
    raw: bytes
    signs_from_ms: int
    expires_at_ms: int


class RotatingKeys:
    def __init__(self, sealer: Sealer, subscription: str | None, lifetime_ms: int) -> None:
        """A subscription has keys of its own, or any workflow could sign an event for its receiver."""
        self._sealer, self._subscription, self._lifetime_ms = sealer, subscription, lifetime_ms
        self._purpose = "calls" if subscription is None else f"subscription/{subscription}"

    def signature(self, url: str, message_id: str, body: bytes, now_ms: int) -> str:
        from standardwebhooks.webhooks import WebhookAsymmetric

        at = datetime.fromtimestamp(now_ms // 1000, UTC)
        digest = WebhookAsymmetric.signed_content_hash(self._endpoint_id(url), message_id, at, body)
        return WebhookAsymmetric.format_signature(self._key(now_ms // self._lifetime_ms).sign(digest))

    def public(self, now_ms: int) -> list[PublicKey]:
        """The newest first, as libraries want. That is the next, listed a whole lifetime before it signs."""
        lifetime = self._lifetime_ms
        return [
            PublicKey(
                self._key(period).public_key().public_bytes_raw(),
                period * lifetime,
                (period + 1) * lifetime + GRACE_MS,
            )
            for period in reversed(range((now_ms - GRACE_MS) // lifetime, now_ms // lifetime + 2))
        ]

    def _endpoint_id(self, url: str) -> str:
        """A call names its host, so that its receiver cannot pass it on to another. No dot is allowed."""
        return self._subscription or urlsplit(url).netloc.replace(".", "/")

    def _key(self, period: int) -> "Ed25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        seed = self._sealer.derive(f"webhook keys/{self._purpose}/{self._lifetime_ms}/{period}")
        return Ed25519PrivateKey.from_private_bytes(seed)
