"""Standard Webhooks: the keys, and the headers that sign a request."""

import os
from base64 import b64encode
from datetime import UTC, datetime

from threadwork.net.failures import refusal
from threadwork.net.rotating_keys import RotatingKeys


def signing_key(raw: bytes | None = None) -> str:
    """As receivers' libraries take it. By default a new one."""
    return "whsec_" + b64encode(raw or os.urandom(32)).decode()


def signed_headers(
    keys: str, url: str, message_id: str, body: bytes, now_ms: int, rotating: RotatingKeys | None
) -> dict[str, str]:
    """`keys` may hold several, apart by spaces, while a receiver changes from one to the next."""
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

    at = datetime.fromtimestamp(now_ms // 1000, UTC)
    try:
        signatures = [Webhook(key).sign(message_id, at, body) for key in keys.split()]
    except (ValueError, EmptyWebhookSecretError):
        raise refusal("invalid_key", "the signing key is not whsec_ followed by base64") from None
    if rotating is not None:
        signatures.append(rotating.signature(url, message_id, body, now_ms))
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(now_ms // 1000),
        "webhook-signature": " ".join(signatures),
        "idempotency-key": message_id,
    }
